#include "ulpine/passes/sharding/local_ops.h"

#include "ulpine/hlo/combiner.h"
#include "ulpine/hlo/sharding_annotation.h"
#include "ulpine/passes/expr.h"
#include "ulpine/passes/helpers.h"
#include "ulpine/passes/sharding/rules.h"

namespace ulpine::spmd {
namespace {

Instruction* take_leaves(Builder& b, const Shape& shape, Instructions::const_iterator& next) {
  if (!shape.is_tuple()) return *next++;
  Instructions elements;
  for (const Shape& element : shape.elements()) elements.push_back(take_leaves(b, element, next));
  return b.tuple(std::move(elements));
}

Instructions local_operands(Builder& b, const LocalOp& local) {
  Instructions leaves, operands;
  for (const Shard& operand : local.operands) leaves.push_back(operand.value);
  auto next = leaves.cbegin();
  for (const Instruction* operand : local.op.operands) {
    operands.push_back(take_leaves(b, operand->shape, next));
  }
  return operands;
}

Shape local_result_shape(const Shape& shape, std::vector<Tiling>::const_iterator& next) {
  if (!shape.is_tuple()) return (next++)->shard_shape(shape);
  std::vector<Shape> elements;
  for (const Shape& element : shape.elements()) {
    elements.push_back(local_result_shape(element, next));
  }
  return Shape::tuple(std::move(elements));
}

Shape local_result_shape(const LocalOp& local) {
  auto next = local.results.begin();
  return local_result_shape(local.op.shape, next);
}

// Two ops spell out sizes of their operand, which shrink where it is split.
Attributes local_attributes(const LocalOp& local) {
  Attributes attributes = local.op.attributes;
  Dims* sizes = local.op.is(Op::slice)    ? &std::get<SliceAttrs>(attributes).limits
                : local.op.is(Op::gather) ? &std::get<IndexingAttrs>(attributes).slice_sizes
                                          : nullptr;
  for (int64_t dim = 0; sizes != nullptr && dim < std::ssize(*sizes); ++dim) {
    (*sizes)[dim] = std::min((*sizes)[dim], local.operands[0].value->shape.dim(dim));
  }
  return attributes;
}

Instruction* clone_locally(Builder& b, const LocalOp& local, Shape shape, Instructions operands) {
  Instruction model = local.op;
  model.attributes = local_attributes(local);
  model.annotations.erase("sharding");
  return b.clone(model, std::move(shape), std::move(operands));
}

std::vector<Shard> as_results(Builder& b, const LocalOp& local, Instruction* value) {
  const std::vector<Shape> shapes = local.op.shape.leaves();
  std::vector<Shard> shards;
  for (Instruction* leaf : leaves_of(b, value)) {
    shards.push_back({leaf, shapes[shards.size()].dims(), local.results[shards.size()]});
  }
  return shards;
}

// Combines partial results, unless they are a sum that is wanted as it is.
Shard combine_partial(ShardBuilder& b, const LocalOp& local, Instruction* partial, Op combiner) {
  Shard shard = {partial, local.op.shape.dims(), local.results[0]};
  if (combiner != Op::add || local.wanted.unreduced != local.reduced) {
    return b.combine(std::move(shard), local.reduced, combiner, local.wanted);
  }
  shard.tiling.unreduced = local.reduced;
  return shard;
}

// The operand in `type`, with `fill` for its padding along `dims`.
Instruction* padded_with(ShardBuilder& b, Shard operand, const Dims& dims, Instruction* fill) {
  for (const int64_t dim : dims) {
    if (operand.sizes[dim] % operand.tiling.dims[dim].count() == 0) continue;
    operand.value = b.convert(operand.value, fill->type());
    operand.value = b.fill_padding(operand, dim, fill);
  }
  return operand.value;
}

// Partial sums stay in the accumulator's type until they are all added.
Shard contract_in_parts(ShardBuilder& b, const LocalOp& local) {
  const Instruction& op = local.op;
  const ElementType wide = accumulator_type(op);
  Instructions operands;
  for (const Shard& operand : local.operands) {
    // Padding along a dimension that is kept does no harm, whatever it holds.
    const Dims dims = dims_between(0, std::ssize(operand.sizes));
    operands.push_back(padded_with(b, operand, dims, b.scalar(wide, 0)));
  }
  Instruction* partial =
      clone_locally(b, local, local_result_shape(local).with_type(wide), operands);
  Shard total = combine_partial(b, local, partial, Op::add);
  total.value = b.convert(total.value, op.type());
  return total;
}

// The initial value takes part once, at the end, unless more often makes no difference.
Shard reduce_in_parts(ShardBuilder& b, const LocalOp& local, Op combiner) {
  const ElementType type = local.op.type();
  const bool rounds = type.is_float() && is_sum_or_product(*local.op.called[0]);
  const ElementType wide = rounds ? compute_type(type) : type;
  Instruction* initial = b.convert(local.operands[1].value, wide);
  Instruction* neutral = initial;
  if (combiner == Op::add || combiner == Op::xor_) neutral = b.scalar(wide, -0.0);
  if (combiner == Op::multiply) neutral = b.scalar(wide, 1);

  const Dims& dims = local.op.dims();
  Instruction* terms = b.convert(padded_with(b, local.operands[0], dims, neutral), wide);
  Shard total = combine_partial(b, local, b.reduce(combiner, terms, neutral, dims), combiner);
  if (!total.tiling.unreduced.is_whole()) {
    initial = b.select(b.is_first_piece(total.tiling.unreduced), initial, neutral);
  }
  initial = b.broadcast(initial, total.value->shape.dims());
  total.value = b.convert(b.binary(combiner, initial, total.value), type);
  return total;
}

// For an argmax and the like: each device picks from its shard, and then from all the picks.
std::vector<Shard> select_in_parts(ShardBuilder& b, const LocalOp& local) {
  const size_t count = local.results.size();
  Instructions operands = local_operands(b, local);
  for (size_t i = 0; i < count; ++i) {
    operands[i] = padded_with(b, local.operands[i], local.op.dims(), operands[count + i]);
  }
  const std::vector<Shard> picks =
      as_results(b, local, clone_locally(b, local, local_result_shape(local), operands));
  for (size_t i = 0; i < count; ++i) operands[i] = b.stack(picks[i], local.reduced);
  return as_results(b, local, b.add(Op::reduce, operands, DimsAttrs{{0}}, local.op.called));
}

// A gather's indices as positions in this device's shard, and whether they fall inside it.
struct LocalIndices {
  Instruction* indices;
  Instruction* are_inside;  // Has no index vector dimension.
};

LocalIndices localize_indices(ShardBuilder& b, const LocalOp& local) {
  const auto& attrs = local.op.attrs<IndexingAttrs>();
  const Shard& table = local.operands[0];
  const int64_t axis = attrs.index_vector_dim;
  Instruction* indices = b.convert(local.operands[1].value, S64, {.saturate = true});
  if (axis == indices->shape.rank()) {
    indices = b.reshape(indices, joined(indices->shape.dims(), Dims{1}));
  }
  const Dims batch = pick(indices->shape.dims(), other_dims(indices->shape.rank(), Dims{axis}));
  Expr are_inside(b, b.full(Shape(PRED, batch), 1));
  Instructions components;
  Dims starts(indices->shape.rank()), limits = indices->shape.dims();
  for (const int64_t dim : attrs.index_map) {
    limits[axis] = starts[axis] + 1;
    Expr index(b, b.slice(indices, starts, limits));
    ++starts[axis];
    if (contains(attrs.collapsed_dims, dim) && !table.tiling.dims[dim].is_whole()) {
      const int64_t size = table.value->shape.dim(dim);
      const Expr first(b, b.offset(table.tiling.dims[dim], size, S64));
      index = min(max(index, 0), table.sizes[dim] - 1) - first.broadcast(index.shape().dims());
      are_inside = are_inside & ((index >= 0) & (index < size)).reshape(batch);
    }
    components.push_back(index.op());
  }
  return {b.concatenate(components, axis), are_inside.op()};
}

// Exactly one device has each row. The others offer zero bits, so an `or` keeps NaNs and -0.
Shard look_up_in_parts(ShardBuilder& b, const LocalOp& local) {
  const auto [indices, are_inside] = localize_indices(b, local);
  const Shape shape = local_result_shape(local);
  const ElementType type = shape.type();
  const Expr found(b, clone_locally(b, local, shape, {local.operands[0].value, indices}));
  const Dims batch_dims = other_dims(shape.rank(), local.op.attrs<IndexingAttrs>().window_dims);
  const Expr own =
      select(Expr(b, are_inside).broadcast(shape.dims(), batch_dims),
             found.bitcast(type.is_float() ? integer_type(type.storage_bits(), false) : type), 0);
  Shard rows = combine_partial(b, local, own.op(), Op::or_);
  rows.value = b.bitcast_convert(rows.value, type);
  return rows;
}

// Runs the op on one device, and sends its results to the others.
Instruction* run_on_one_device(ShardBuilder& b, const LocalOp& local, int64_t device) {
  const Instruction& op = local.op;
  Instruction* arguments = b.tuple(local_operands(b, local));
  Computation* run = build_computation(
      b.module(), "on_one_device", {arguments->shape}, [&](Builder& body, const Instructions& p) {
        return clone_locally(body, local, op.shape, elements_of(body, p[0]));
      });
  Computation* skip =
      build_computation(b.module(), "on_other_devices", {arguments->shape},
                        [&](Builder& body, const Instructions&) { return zeros(body, op.shape); });
  const Expr is_chosen = equal(Expr(b, b.add(Op::partition_id, Instructions{})), device);
  Instructions leaves =
      leaves_of(b, b.add(Op::conditional, {is_chosen.op(), arguments, arguments}, {}, {run, skip}));
  const CollectiveAttrs from_device = {
      .groups = {joined(Dims{device}, other_dims(b.devices(), Dims{device}))}, .channel_id = 1};
  for (Instruction*& leaf : leaves) {
    if (leaf->shape.is_array()) leaf = b.add(Op::collective_broadcast, {leaf}, from_device);
  }
  return from_leaves(b, op.shape, leaves);
}

// The device on which a custom-call or an rng has been told to run.
std::optional<int64_t> only_device(const Instruction& op) {
  const std::string* text = op.annotations.find("sharding");
  if (text == nullptr || !(op.is(Op::custom_call) || op.is(Op::rng))) return std::nullopt;
  for (const std::optional<Sharding>& sharding : parse_shardings(*text)) {
    if (sharding && sharding->is_on_device()) return sharding->devices()[0];
  }
  return std::nullopt;
}

Instruction* compute_own_part(ShardBuilder& b, const LocalOp& local) {
  const Instruction& op = local.op;
  if (enters_manual_region(op) || leaves_manual_region(op)) {
    // Arrays with no elements have no factors to tell their local shape.
    return op.shape.size() > 0 ? local.operands[0].value : zeros(b, local_result_shape(local));
  }
  if (const std::optional<int64_t> device = only_device(op)) {
    return run_on_one_device(b, local, *device);
  }
  const Shape shape = local_result_shape(local);
  if (op.is(Op::iota) && !local.results[0].dims[op.index()].is_whole()) {
    return b.convert(b.positions(shape.dims(), op.index(), local.results[0].dims[op.index()]),
                     op.type());
  }
  return clone_locally(b, local, shape, local_operands(b, local));
}

}  // namespace

std::vector<Shard> compute_locally(ShardBuilder& b, const LocalOp& local) {
  if (local.reduced.is_whole()) return as_results(b, local, compute_own_part(b, local));
  if (local.op.is(Op::gather)) return {look_up_in_parts(b, local)};
  if (!local.op.is(Op::reduce)) return {contract_in_parts(b, local)};
  const std::optional<Op> combiner = combining_op(*local.op.called[0]);
  return combiner ? std::vector{reduce_in_parts(b, local, *combiner)} : select_in_parts(b, local);
}

Instruction* from_leaves(Builder& b, const Shape& shape, const Instructions& leaves) {
  auto next = leaves.begin();
  return take_leaves(b, shape, next);
}

}  // namespace ulpine::spmd
