#include "ulpine/passes/canonicalize.h"

#include <array>

#include "ulpine/hlo/placement_hint.h"
#include "ulpine/hlo/rewrite.h"
#include "ulpine/passes/helpers.h"

namespace ulpine {
namespace {

Dims major_to_minor(const Shape& shape) {
  return {shape.layout().minor_to_major.rbegin(), shape.layout().minor_to_major.rend()};
}

Instruction* expand_bitcast(Builder& b, Instruction& op) {
  if (!op.is(Op::bitcast)) return nullptr;
  Instruction* memory = b.transpose(op.operand(0), major_to_minor(op.operand(0)->shape));
  const int64_t ratio = op.type().storage_bits() / memory->type().storage_bits();
  if (ratio > 1) memory = b.reshape(memory, {op.shape.size(), ratio});
  const Dims order = major_to_minor(op.shape);
  memory = b.reshape(b.bitcast_convert(memory, op.type()), pick(op.shape.dims(), order));
  // The copy carries the layout, for a bitcast that reads this one.
  return b.add(Op::copy, op.shape, {b.transpose(memory, sorting_permutation(order))});
}

bool is_plain_layout(const Shape& shape) {
  if (shape.is_array()) return shape.layout().is_row_major() && shape.layout().annotations.empty();
  return std::ranges::all_of(shape.elements(), is_plain_layout);
}

// The operands of `op` as a value of its shape, or null if they do not make one.
Instruction* pass_operands_through(Builder& b, const Instruction& op) {
  if (op.operands.size() == 1 && op.operand(0)->shape == op.shape) return op.operand(0);
  if (!op.shape.is_tuple()) return nullptr;
  if (op.shape.elements().empty()) return b.tuple({});
  const bool fits = std::ranges::equal(op.operands, op.shape.elements(), {}, &Instruction::shape);
  return fits ? b.tuple(op.operands) : nullptr;
}

bool runs_on_one_device(const Module& module) {
  return std::ranges::all_of(std::array{"num_partitions", "replica_count"}, [&](const char* name) {
    const std::string* count = module.annotations.find(name);
    return !count || *count == "1";
  });
}

Instruction* remove_lone_collective(Builder& b, const Instruction& op) {
  if (op.is(Op::partition_id) || op.is(Op::replica_id)) return zeros(b, op.shape);
  if (kind_of(op.op) != OpKind::collective) return nullptr;
  const std::vector<Dims>& groups = op.attrs<CollectiveAttrs>().groups;
  const bool has_peers = std::ranges::any_of(
      groups, [](const Dims& group) { return contains(group, 0) && std::ranges::max(group) > 0; });
  Instruction* result = has_peers ? nullptr : pass_operands_through(b, op);
  if (!result) {
    throw Unsupported(op.location, "{} needs several devices, but the program is for one", op.op);
  }
  const bool receives =
      !op.is(Op::collective_permute) || std::ranges::count(groups, Dims{0, 0}) > 0;
  return receives ? result : zeros(b, op.shape);
}

Instruction* sort_broadcast_dims(Builder& b, const Instruction& op) {
  if (std::ranges::is_sorted(op.dims())) return nullptr;
  const Dims order = sorting_permutation(op.dims());
  return b.broadcast(b.transpose(op.operand(0), order), op.shape.dims(), pick(op.dims(), order));
}

bool is_empty_array(const Instruction* op) { return op->shape.is_array() && op->shape.size() == 0; }

bool has_only_empty_arrays(const Shape& shape) {
  if (shape.is_array()) return shape.size() == 0;
  return !shape.elements().empty() && std::ranges::all_of(shape.elements(), has_only_empty_arrays);
}

// A gather or scatter whose index vectors have no entries gets a dimension of size 1 to index.
Instruction* index_a_unit_dim(Builder& b, const Instruction& op, int64_t array_count) {
  Instructions operands = op.operands;
  const Dims sizes = op.operand(0)->shape.dims();
  for (int64_t i = 0; i < array_count; ++i) {
    operands[i] = b.reshape(operands[i], joined(sizes, Dims{1}));
  }
  IndexingAttrs attrs = op.attrs<IndexingAttrs>();
  attrs.index_map = {std::ssize(sizes)};
  attrs.collapsed_dims.push_back(std::ssize(sizes));
  Dims index_sizes = operands[array_count]->shape.dims();
  index_sizes[attrs.index_vector_dim] = 1;
  operands[array_count] = b.full(Shape(S32, index_sizes), 0);
  if (op.is(Op::gather)) {
    attrs.slice_sizes.push_back(1);
    return b.add(Op::gather, operands, attrs);
  }
  Instructions results = elements_of(b, b.add(Op::scatter, operands, attrs, op.called));
  for (Instruction*& result : results) result = b.reshape(result, sizes);
  return tuple_unless_single(b, results);
}

// For an op that has an empty operand, and a result that is not empty.
Instruction* avoid_empty_operand(Builder& b, const Instruction& op) {
  const int64_t half = std::ssize(op.operands) / 2;
  if (op.is(Op::concatenate)) {
    Instructions parts = op.operands;
    std::erase_if(parts, is_empty_array);
    return parts.size() == 1 ? parts[0] : b.concatenate(parts, op.dims()[0]);
  }
  if (op.is(Op::pad)) return b.broadcast(op.operand(1), op.shape.dims());
  if (op.is(Op::dynamic_update_slice)) return op.operand(0);
  if (op.is(Op::reduce) || op.is(Op::reduce_window)) {
    Instructions results(op.operands.begin() + half, op.operands.end());
    const Dims sizes = op.shape.leaves()[0].dims();
    for (Instruction*& result : results) result = b.broadcast(result, sizes);
    return tuple_unless_single(b, results);
  }
  if (op.is(Op::scatter)) {
    if (!is_empty_array(op.operands.back())) return index_a_unit_dim(b, op, half);
    return tuple_unless_single(b, Instructions(op.operands.begin(), op.operands.begin() + half));
  }
  if (op.is(Op::gather) && !is_empty_array(op.operand(0))) return index_a_unit_dim(b, op, 1);
  const bool gives_zeros =
      op.is(Op::gather) || op.is(Op::dot) || op.is(Op::convolution) || op.is(Op::fft);
  return gives_zeros ? zeros(b, op.shape) : nullptr;
}

}  // namespace

bool normalize_layouts(Module& module) {
  bool changed = rewrite(module, expand_bitcast);
  for (Computation* computation : module.computations()) {
    for (Instruction* op : computation->instructions()) {
      if (is_plain_layout(op->shape) && op->control_predecessors.empty()) continue;
      op->shape = map_arrays(op->shape, [](const Shape& s) { return s.with_dims(s.dims()); });
      op->control_predecessors.clear();
      changed = true;
    }
    changed |= remove_dead_code(*computation);
  }
  return changed;
}

bool remove_annotation_ops(Module& module) {
  const bool one_device = runs_on_one_device(module);
  return rewrite(module, [&](Builder& b, Instruction& op) -> Instruction* {
    if (op.is(Op::copy) || op.is(Op::domain) || op.is(Op::add_dependency)) return op.operand(0);
    if (op.is(Op::broadcast)) return sort_broadcast_dims(b, op);
    if (op.is(Op::get_dimension_size)) {
      return b.scalar(op.type(), static_cast<double>(op.operand(0)->shape.dim(op.dims()[0])));
    }
    if (is_placement_hint(op)) return pass_operands_through(b, op);
    return one_device ? remove_lone_collective(b, op) : nullptr;
  });
}

bool remove_barriers(Module& module) {
  return rewrite(module, [](Builder&, Instruction& op) {
    return op.is(Op::opt_barrier) ? op.operand(0) : nullptr;
  });
}

bool remove_empty_arrays(Module& module) {
  return rewrite(module, [](Builder& b, Instruction& op) -> Instruction* {
    if (op.is(Op::parameter) || op.is(Op::constant) || op.is(Op::tuple)) return nullptr;
    if (has_only_empty_arrays(op.shape) && !op.has_side_effect()) return zeros(b, op.shape);
    return std::ranges::any_of(op.operands, is_empty_array) ? avoid_empty_operand(b, op) : nullptr;
  });
}

}  // namespace ulpine
