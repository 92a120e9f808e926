#include "ulpine/kernel/promote.h"

#include <algorithm>
#include <bit>
#include <map>
#include <optional>

namespace ulpine::kernel {
namespace {

// More would only be spilled again.
constexpr size_t kMostCellsInBuffer = 8;

int64_t bytes_of(Scalar scalar) { return bits_of(scalar) / 8; }

bool is_plain_access(const Node& node) {
  return node.opcode == Opcode::load || node.opcode == Opcode::store;
}

struct FixedAddress {
  size_t buffer;
  int64_t offset;
};

// The bytes of a buffer that one access touches, or that one variable holds.
struct Cell {
  int64_t begin, end;
  Scalar scalar;
  NodeId variable = kNoNode;

  // The variable's bits, as lanes of `lane`.
  Type type_as(Scalar lane) const {
    return {lane, static_cast<int>(std::bit_ceil<uint64_t>(end - begin) / bytes_of(lane))};
  }
  Type type() const { return type_as(scalar); }
};

// Joins the accesses that overlap. Gives none if a result would not fit a register, or an access
// would not be whole lanes of it.
std::vector<Cell> join_into_cells(const std::multimap<int64_t, Cell>& accesses,
                                  const Machine& machine) {
  std::vector<Cell> cells;
  for (const auto& [begin, access] : accesses) {
    Cell& cell =
        cells.empty() || cells.back().end <= begin ? cells.emplace_back(access) : cells.back();
    cell.end = std::max(cell.end, access.end);
    const auto rank = [](Scalar scalar) { return std::pair(bits_of(scalar), !is_float(scalar)); };
    cell.scalar = std::ranges::min(cell.scalar, access.scalar, {}, rank);
    if (cell.end - cell.begin > machine.vector_bits / 8 || cells.size() > kMostCellsInBuffer ||
        (begin - cell.begin) % bytes_of(access.scalar) != 0) {
      return {};
    }
  }
  return cells;
}

// Finds the addresses that are constants, and from them the cells of each buffer.
class AccessStudy {
 public:
  AccessStudy(const std::vector<Node>& nodes, std::span<const BufferFacts> buffers)
      : nodes_(nodes), buffers_(buffers), uses_(buffers.size()) {
    for (const Node& node : nodes_) addresses_.push_back(study(node));
  }

  const std::optional<FixedAddress>& address(NodeId pointer) const { return addresses_[pointer]; }

  std::vector<Cell> cells_of(size_t buffer, const Machine& machine) const {
    const Use& use = uses_[buffer];
    if (!use.is_written || use.needs_memory) return {};
    return join_into_cells(use.accesses, machine);
  }

 private:
  struct Use {
    std::multimap<int64_t, Cell> accesses;  // By offset.
    bool is_written = false, needs_memory = false;
  };

  std::optional<FixedAddress> study(const Node& node) {
    if (node.opcode == Opcode::buffer) return FixedAddress{node.data[0], 0};
    for (size_t i = 0; i < node.operands.size(); ++i) {
      if (node.operands[i] == kNoNode || !addresses_[node.operands[i]]) continue;
      const FixedAddress address = *addresses_[node.operands[i]];
      if (node.opcode == Opcode::offset && operand(node, 1).opcode == Opcode::constant) {
        const auto distance = static_cast<int64_t>(operand(node, 1).data[0]);
        return FixedAddress{address.buffer, address.offset + distance};
      }
      if (i == 0 && is_plain_access(node)) {
        study_access(node, address);
      } else {
        uses_[address.buffer].needs_memory = true;
      }
    }
    return std::nullopt;
  }

  void study_access(const Node& access, FixedAddress address) {
    const bool stores = access.opcode == Opcode::store;
    const Node* value = stores ? &operand(access, 1) : &access;
    // Floats are stored as their bits, but should stay in the registers that compute on them.
    if (value->opcode == Opcode::bitcast && operand(*value, 0).type.lanes == value->type.lanes) {
      value = &operand(*value, 0);
    }
    const Scalar scalar = value->type.scalar;
    const int64_t end = address.offset + static_cast<int64_t>(access.data[0]) * bytes_of(scalar);
    Use& use = uses_[address.buffer];
    use.is_written |= stores;
    use.needs_memory |= scalar == Scalar::boolean || scalar == Scalar::pointer;
    // Such an access never runs, and must not be made to.
    use.needs_memory |= address.offset < 0 || end > buffers_[address.buffer].bytes;
    use.accesses.emplace(address.offset, Cell{address.offset, end, scalar});
  }

  const Node& operand(const Node& node, int i) const { return nodes_[node.operands[i]]; }

  const std::vector<Node>& nodes_;
  std::span<const BufferFacts> buffers_;
  std::vector<Use> uses_;
  std::vector<std::optional<FixedAddress>> addresses_;  // By node.
};

class Promotion {
 public:
  Promotion(const Kernel& kernel, std::span<const BufferFacts> buffers, const Machine& machine)
      : study_(kernel.nodes, buffers) {
    for (size_t buffer = 0; buffer < buffers.size(); ++buffer) {
      for (Cell& cell : cells_.emplace_back(study_.cells_of(buffer, machine))) {
        cell.variable = emit({Opcode::variable, cell.type()});
        write(cell,
              buffers[buffer].is_private ? zero(cell.type()) : access(Opcode::load, buffer, cell));
      }
    }
    for (const Node& node : kernel.nodes) copies_.push_back(copy(node));
    for (size_t buffer = 0; buffer < buffers.size(); ++buffer) {
      if (buffers[buffer].is_private) continue;
      for (const Cell& cell : cells_[buffer]) access(Opcode::store, buffer, cell);
    }
  }

  std::vector<Node> nodes() && { return std::move(result_); }

 private:
  NodeId copy(Node node) {
    const auto address = is_plain_access(node) ? study_.address(node.operands[0]) : std::nullopt;
    for (NodeId& id : node.operands) id = id == kNoNode ? kNoNode : copies_[id];
    if (!address || cells_[address->buffer].empty()) return emit(std::move(node));

    const Cell& cell =
        *std::ranges::upper_bound(cells_[address->buffer], address->offset, {}, &Cell::end);
    const Type type = node.opcode == Opcode::load ? node.type : result_[node.operands[1]].type;
    const int first = static_cast<int>((address->offset - cell.begin) / bytes_of(type.scalar));
    const int count = static_cast<int>(node.data[0]);
    const NodeId held = read(cell, type.scalar);
    if (node.opcode == Opcode::load) return insert_lanes(zero(type), 0, held, first, count);
    return write(cell, insert_lanes(held, first, node.operands[1], 0, count));
  }

  // `target`, with `count` lanes from `to` on replaced by those of `source` from `from` on.
  NodeId insert_lanes(NodeId target, int to, NodeId source, int from, int count) {
    const Type type = result_[target].type;
    if (count == type.lanes && result_[source].type == type) return source;
    std::vector<uint64_t> moved, mixed;
    for (int lane = 0; lane < type.lanes; ++lane) {
      const bool is_new = lane >= to && lane < to + count;
      moved.push_back(is_new ? lane - to + from : from);
      mixed.push_back(is_new ? type.lanes + lane : lane);
    }
    const NodeId lanes = emit({Opcode::shuffle, type, {source, kNoNode, kNoNode}, moved});
    if (count == type.lanes) return lanes;
    return emit({Opcode::shuffle, type, {target, lanes, kNoNode}, mixed});
  }

  // Loads a cell from its buffer, or stores it there.
  NodeId access(Opcode opcode, size_t buffer, const Cell& cell) {
    const NodeId start =
        emit({.opcode = Opcode::buffer, .type = {Scalar::pointer}, .data = {buffer}});
    const NodeId distance = constant({Scalar::i64}, cell.begin);
    const NodeId pointer = emit({Opcode::offset, {Scalar::pointer}, {start, distance, kNoNode}});
    const auto count = static_cast<uint64_t>((cell.end - cell.begin) / bytes_of(cell.scalar));
    if (opcode == Opcode::load)
      return emit({opcode, cell.type(), {pointer, kNoNode, kNoNode}, {count}});
    return emit({opcode, {}, {pointer, read(cell, cell.scalar), kNoNode}, {count}});
  }

  NodeId read(const Cell& cell, Scalar lane) {
    const NodeId value = emit({Opcode::read, cell.type(), {cell.variable, kNoNode, kNoNode}});
    return as(cell.type_as(lane), value);
  }

  NodeId write(const Cell& cell, NodeId value) {
    return emit({Opcode::write, {}, {cell.variable, as(cell.type(), value), kNoNode}});
  }

  NodeId as(Type type, NodeId value) {
    if (result_[value].type == type) return value;
    return emit({Opcode::bitcast, type, {value, kNoNode, kNoNode}});
  }

  NodeId constant(Type type, uint64_t bits) {
    return emit({.opcode = Opcode::constant, .type = type, .data = {bits}});
  }
  NodeId zero(Type type) { return constant(type, 0); }

  NodeId emit(Node node) {
    result_.push_back(std::move(node));
    return static_cast<NodeId>(result_.size() - 1);
  }

  AccessStudy study_;
  std::vector<std::vector<Cell>> cells_;  // By buffer.
  std::vector<NodeId> copies_;            // By node.
  std::vector<Node> result_;
};

}  // namespace

Kernel promote_buffers(const Kernel& kernel, std::span<const BufferFacts> buffers,
                       const Machine& machine) {
  return {.nodes = Promotion(kernel, buffers, machine).nodes(),
          .scratch_bytes = kernel.scratch_bytes};
}

}  // namespace ulpine::kernel
