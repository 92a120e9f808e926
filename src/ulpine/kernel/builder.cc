#include "ulpine/kernel/builder.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "ulpine/kernel/dead_nodes.h"
#include "ulpine/kernel/fold.h"
#include "ulpine/support/integers.h"

namespace ulpine::kernel {
namespace {

constexpr Type kPointerType = {Scalar::pointer};
constexpr Type kIndexType = {Scalar::i64};

uint64_t active_lanes(int count, int lanes) { return count == 0 ? lanes : count; }

// Whether a node must stay where it is, unless its builder knows that it reads fixed memory.
bool is_ordered(Opcode opcode) { return opcode >= Opcode::load && opcode <= Opcode::close; }

}  // namespace

Variable::Variable(Value initial)
    : slot_(initial.builder().effect({Opcode::variable, initial.type()})) {
  set(initial);
}

Value Variable::get() const {
  return slot_.builder().effect({Opcode::read, slot_.type(), {slot_.id(), kNoNode, kNoNode}});
}

void Variable::set(Value value) const {
  const NodeId written = splat(value, slot_.lanes()).id();
  slot_.builder().effect({Opcode::write, {}, {slot_.id(), written, kNoNode}});
}

size_t Builder::NodeHash::operator()(const Node& node) const {
  uint64_t hash = static_cast<uint64_t>(node.opcode) << 32 |
                  static_cast<uint64_t>(node.type.scalar) << 16 | node.type.lanes;
  const auto mix = [&](uint64_t word) { hash = (hash ^ word ^ hash >> 29) * 0x9e3779b97f4a7c15; };
  std::ranges::for_each(node.operands, mix);
  std::ranges::for_each(node.data, mix);
  return hash;
}

Builder::Builder(const Machine& machine) : machine_(machine), open_(1) {}

Value Builder::create(Node node, int depth) {
  const auto id = static_cast<NodeId>(nodes_.size());
  nodes_.push_back(std::move(node));
  depths_.push_back(depth);
  open_[depth].nodes.push_back(id);
  return {this, id};
}

Value Builder::effect(Node node) {
  return create(std::move(node), static_cast<int>(open_.size()) - 1);
}

Value Builder::pure(Node node) {
  if (const Value folded = fold(*this, node); folded.defined()) return folded;
  if (const auto found = shared_.find(node); found != shared_.end()) return {this, found->second};
  int depth = 0;
  for (const NodeId operand : node.operands) {
    if (operand != kNoNode) depth = std::max({depth, depths_[operand], open_.back().outermost});
  }
  const Value value = create(node, depth);
  shared_.emplace(std::move(node), value.id());
  open_[depth].defined.push_back(value.id());
  return value;
}

Value Builder::buffer(int64_t number) {
  return pure(
      {.opcode = Opcode::buffer, .type = kPointerType, .data = {static_cast<uint64_t>(number)}});
}

Value Builder::begin() { return pure({Opcode::begin, kIndexType}); }
Value Builder::end() { return pure({Opcode::end, kIndexType}); }

Value Builder::scratch(int64_t bytes) {
  const auto start = static_cast<uint64_t>(scratch_bytes_);
  scratch_bytes_ += round_up(bytes, 64);
  return pure({.opcode = Opcode::scratch, .type = kPointerType, .data = {start}});
}

Value Builder::constant(Scalar scalar, Number value) {
  return constant_bits(scalar, {value.bits_as(scalar)});
}

Value Builder::constant_bits(Scalar scalar, std::vector<uint64_t> lanes) {
  const Type type = {scalar, static_cast<int>(lanes.size())};
  for (uint64_t& lane : lanes) lane &= low_bits(bits_of(scalar));
  if (std::ranges::count(lanes, lanes[0]) == type.lanes) lanes.resize(1);
  return pure({.opcode = Opcode::constant, .type = type, .data = std::move(lanes)});
}

Value Builder::iota(Type type) {
  std::vector<uint64_t> lanes(type.lanes);
  std::iota(lanes.begin(), lanes.end(), 0);
  return constant_bits(type.scalar, std::move(lanes));
}

Value Builder::table(std::span<const std::byte> data) {
  std::vector<uint64_t> words(ceil_div(std::ssize(data), 8));
  std::memcpy(words.data(), data.data(), data.size());
  return pure({.opcode = Opcode::table, .type = kPointerType, .data = std::move(words)});
}

Value Builder::load(Type type, Value pointer, Memory memory, int count) {
  Node node = {
      Opcode::load, type, {pointer.id(), kNoNode, kNoNode}, {active_lanes(count, type.lanes)}};
  return memory == Memory::fixed ? pure(std::move(node)) : effect(std::move(node));
}

Value Builder::gather(Scalar scalar, Value pointer, Value indices, Memory memory, int count) {
  Node node = {Opcode::gather,
               {scalar, indices.lanes()},
               {pointer.id(), indices.id(), kNoNode},
               {active_lanes(count, indices.lanes())}};
  return memory == Memory::fixed ? pure(std::move(node)) : effect(std::move(node));
}

void Builder::store(Value pointer, Value value, int count) {
  effect({Opcode::store,
          {},
          {pointer.id(), value.id(), kNoNode},
          {active_lanes(count, value.lanes())}});
}

void Builder::scatter(Value pointer, Value indices, Value value, int count) {
  const NodeId stored = splat(value, indices.lanes()).id();
  effect({Opcode::scatter,
          {},
          {pointer.id(), indices.id(), stored},
          {active_lanes(count, indices.lanes())}});
}

void Builder::prefetch(Value pointer) {
  pure({Opcode::prefetch, {}, {pointer.id(), kNoNode, kNoNode}});
}

Value Builder::invoke(Value pointer) {
  return effect({Opcode::invoke, {Scalar::boolean}, {pointer.id(), kNoNode, kNoNode}});
}

Value Builder::open(Node opener) {
  const int depth = static_cast<int>(open_.size());
  open_.push_back({.outermost = opener.opcode == Opcode::branch ? depth : open_.back().outermost});
  return effect(std::move(opener));
}

void Builder::forget(const Region& region) {
  for (const NodeId id : region.defined) shared_.erase(nodes_[id]);
}

// A region's nodes join its parent's only now, so whatever was hoisted meanwhile precedes them.
void Builder::close() {
  effect({Opcode::close});
  const Region region = std::move(open_.back());
  open_.pop_back();
  forget(region);
  std::vector<NodeId>& parent = open_.back().nodes;
  parent.insert(parent.end(), region.nodes.begin(), region.nodes.end());
}

void Builder::start_otherwise() {
  forget(open_.back());
  open_.back().defined.clear();
  effect({Opcode::otherwise});
}

void Builder::loop(Value first, Value last, const std::function<void(Value)>& body) {
  body(open({Opcode::loop, kIndexType, {first.id(), last.id(), kNoNode}}));
  close();
}

void Builder::loop(int64_t count, const std::function<void(Value)>& body) {
  if (count == 1) body(index(0));
  if (count > 1) loop(index(0), index(count), body);
}

void Builder::loop_while(const std::function<Value()>& condition, const Body& body) {
  open({Opcode::repeat});
  effect({Opcode::exit_if, {}, {(~condition()).id(), kNoNode, kNoNode}});
  body();
  close();
}

void Builder::branch(Value condition, const Body& then, const Body& otherwise,
                     Likelihood likelihood) {
  if (const auto known = condition.constant_bits()) {
    if (const Body& taken = *known != 0 ? then : otherwise) taken();
    return;
  }
  open({Opcode::branch,
        {},
        {condition.id(), kNoNode, kNoNode},
        {static_cast<uint64_t>(likelihood)}});
  then();
  if (otherwise) {
    start_otherwise();
    otherwise();
  }
  close();
}

void Builder::before_loop(Value counter, const Body& body) {
  const auto first = open_.begin() + depths_[counter.id()];
  std::vector<Region> suspended(std::make_move_iterator(first),
                                std::make_move_iterator(open_.end()));
  open_.erase(first, open_.end());
  for (const Region& region : suspended) forget(region);
  body();
  for (Region& region : suspended) {
    for (const NodeId id : region.defined) shared_.emplace(nodes_[id], id);
    open_.push_back(std::move(region));
  }
}

void Builder::dry_run(const Body& body) {
  const int64_t scratch_bytes = scratch_bytes_;
  open_.push_back({.outermost = static_cast<int>(open_.size())});
  body();
  forget(open_.back());
  open_.pop_back();
  scratch_bytes_ = scratch_bytes;
}

void Builder::inline_kernel(const Kernel& kernel, std::span<const Value> buffers, Value begin,
                            Value end) {
  const Value memory = scratch(kernel.scratch_bytes);
  // A loop that turns once is only its body, in which the counter then folds into addresses.
  std::vector<bool> is_unrolled;
  const auto turns_once = [&](const Node& node) {
    if (node.opcode != Opcode::loop) return false;
    const auto first = Value(this, node.operands[0]).constant_bits();
    return first && Value(this, node.operands[1]).constant_bits() == *first + 1;
  };
  const auto copy = [&](Node node) -> Value {
    if (node.opcode == Opcode::buffer) return buffers[node.data[0]];
    if (node.opcode == Opcode::begin) return begin;
    if (node.opcode == Opcode::end) return end;
    if (node.opcode == Opcode::scratch) return offset(memory, node.data[0]);
    if (opens_region(node.opcode)) {
      is_unrolled.push_back(turns_once(node));
      return is_unrolled.back() ? Value(this, node.operands[0]) : open(std::move(node));
    }
    if (node.opcode == Opcode::otherwise) return start_otherwise(), Value();
    if (node.opcode == Opcode::close) {
      if (!is_unrolled.back()) close();
      return is_unrolled.pop_back(), Value();
    }
    return is_ordered(node.opcode) ? effect(std::move(node)) : pure(std::move(node));
  };
  std::vector<NodeId> copies;
  for (Node node : kernel.nodes) {
    for (NodeId& operand : node.operands) {
      if (operand != kNoNode) operand = copies[operand];
    }
    copies.push_back(copy(std::move(node)).id());
  }
}

Kernel Builder::finish() const {
  return {.nodes = live_nodes(nodes_, open_[0].nodes), .scratch_bytes = scratch_bytes_};
}

}  // namespace ulpine::kernel
