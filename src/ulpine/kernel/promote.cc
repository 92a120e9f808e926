#include "ulpine/kernel/promote.h"

#include <algorithm>
#include <map>
#include <optional>

namespace ulpine::kernel {
namespace {

// More would only be spilled again.
constexpr size_t kMostCellsInBuffer = 8;

int64_t bytes_of(Type type) { return type.lanes * bits_of(type.scalar) / 8; }

// A part of a buffer that every access covers exactly or not at all.
struct Cell {
  Type type;
  NodeId variable = kNoNode;
};

struct BufferUse {
  std::map<int64_t, Cell> cells;  // By offset.
  bool is_written = false;
  bool needs_memory = false;

  bool is_promotable() const {
    const auto overlap = [](const auto& cell, const auto& next) {
      return cell.first + bytes_of(cell.second.type) > next.first;
    };
    return is_written && !needs_memory && cells.size() <= kMostCellsInBuffer &&
           std::ranges::adjacent_find(cells, overlap) == cells.end();
  }
};

class Promotion {
 public:
  Promotion(const Kernel& kernel, const std::vector<bool>& is_private)
      : nodes_(kernel.nodes), is_private_(is_private), uses_(is_private.size()) {}

  std::vector<Node> run() && {
    for (const Node& node : nodes_) addresses_.push_back(study(node));
    for (BufferUse& use : uses_) {
      if (!use.is_promotable()) use.cells.clear();
    }
    for_each_cell([&](Address address, Cell& cell) { declare(address, cell); });
    for (const Node& node : nodes_) copies_.push_back(copy(node));
    for_each_cell([&](Address address, Cell& cell) { write_back(address, cell); });
    return std::move(result_);
  }

 private:
  struct Address {
    size_t buffer;
    int64_t offset;
  };

  // Notes how `node` uses addresses, and returns the one that it is.
  std::optional<Address> study(const Node& node) {
    if (node.opcode == Opcode::buffer) return Address{node.data[0], 0};
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (node.operands[i] == kNoNode || !addresses_[node.operands[i]]) continue;
      const Address address = *addresses_[node.operands[i]];
      if (node.opcode == Opcode::offset && operand(node, 1).opcode == Opcode::constant) {
        const auto distance = static_cast<int64_t>(operand(node, 1).data[0]);
        return Address{address.buffer, address.offset + distance};
      }
      if (i == 0 && is_access(node)) {
        study_access(node, address);
      } else {
        uses_[address.buffer].needs_memory = true;
      }
    }
    return std::nullopt;
  }

  void study_access(const Node& access, Address address) {
    const bool stores = access.opcode == Opcode::store;
    const Node& value = stores ? operand(access, 1) : access;
    BufferUse& use = uses_[address.buffer];
    Cell& cell = use.cells.try_emplace(address.offset, Cell{value.type}).first->second;
    use.is_written |= stores;
    use.needs_memory |= access.data[0] != static_cast<uint64_t>(value.type.lanes) ||
                        bytes_of(value.type) != bytes_of(cell.type);
    // Floats are stored as their bits, but should stay in the registers that compute on them.
    const Type source = value.opcode == Opcode::bitcast ? operand(value, 0).type : value.type;
    if (is_float(source.scalar)) cell.type = source;
  }

  void declare(Address address, Cell& cell) {
    cell.variable = emit({Opcode::variable, cell.type});
    const NodeId initial = is_private_[address.buffer]
                               ? emit({.opcode = Opcode::constant, .type = cell.type, .data = {0}})
                               : access(Opcode::load, cell.type, address, kNoNode);
    emit({Opcode::write, {}, {cell.variable, initial, kNoNode}});
  }

  void write_back(Address address, const Cell& cell) {
    if (!is_private_[address.buffer]) access(Opcode::store, cell.type, address, read(cell));
  }

  NodeId copy(Node node) {
    const Cell* cell = is_access(node) ? cell_at(node.operands[0]) : nullptr;
    for (NodeId& id : node.operands) id = id == kNoNode ? kNoNode : copies_[id];
    if (cell == nullptr) return emit(std::move(node));
    if (node.opcode == Opcode::load) return as(node.type, read(*cell));
    return emit({Opcode::write, {}, {cell->variable, as(cell->type, node.operands[1]), kNoNode}});
  }

  const Cell* cell_at(NodeId pointer) const {
    const std::optional<Address>& address = addresses_[pointer];
    if (!address || uses_[address->buffer].cells.empty()) return nullptr;
    return &uses_[address->buffer].cells.at(address->offset);
  }

  template <typename Visitor>
  void for_each_cell(const Visitor& visit) {
    for (size_t buffer = 0; buffer < uses_.size(); ++buffer) {
      for (auto& [offset, cell] : uses_[buffer].cells) visit({buffer, offset}, cell);
    }
  }

  NodeId access(Opcode opcode, Type type, Address address, NodeId stored) {
    const NodeId start =
        emit({.opcode = Opcode::buffer, .type = {Scalar::pointer}, .data = {address.buffer}});
    const NodeId distance = emit({.opcode = Opcode::constant,
                                  .type = {Scalar::i64},
                                  .data = {static_cast<uint64_t>(address.offset)}});
    const NodeId pointer = emit({Opcode::offset, {Scalar::pointer}, {start, distance, kNoNode}});
    return emit({opcode,
                 opcode == Opcode::load ? type : Type{},
                 {pointer, stored, kNoNode},
                 {static_cast<uint64_t>(type.lanes)}});
  }

  NodeId read(const Cell& cell) {
    return emit({Opcode::read, cell.type, {cell.variable, kNoNode, kNoNode}});
  }

  NodeId as(Type type, NodeId value) {
    if (result_[value].type == type) return value;
    return emit({Opcode::bitcast, type, {value, kNoNode, kNoNode}});
  }

  NodeId emit(Node node) {
    result_.push_back(std::move(node));
    return static_cast<NodeId>(result_.size() - 1);
  }

  const Node& operand(const Node& node, int i) const { return nodes_[node.operands[i]]; }
  static bool is_access(const Node& node) {
    return node.opcode == Opcode::load || node.opcode == Opcode::store;
  }

  const std::vector<Node>& nodes_;
  const std::vector<bool>& is_private_;
  std::vector<BufferUse> uses_;
  std::vector<std::optional<Address>> addresses_;  // By node.
  std::vector<NodeId> copies_;                     // By node.
  std::vector<Node> result_;
};

}  // namespace

Kernel promote_buffers(const Kernel& kernel, const std::vector<bool>& is_private) {
  return {.nodes = Promotion(kernel, is_private).run(), .scratch_bytes = kernel.scratch_bytes};
}

}  // namespace ulpine::kernel
