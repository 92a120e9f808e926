// Rules for ops that only move elements. Each rule reads the same elements by a shorter way.
#include "ulpine/passes/helpers.h"
#include "ulpine/passes/simplify.h"
#include "ulpine/types/codes.h"

namespace ulpine {
namespace {

// The numbers of the dimensions whose size is not 1.
Dims long_dims(const Shape& shape) {
  Dims dims = dims_between(0, shape.rank());
  std::erase_if(dims, [&](int64_t dim) { return shape.dim(dim) == 1; });
  return dims;
}

Dims long_sizes(const Shape& shape) { return pick(shape.dims(), long_dims(shape)); }

Instruction* simplify_broadcast(Builder& b, const Instruction& op) {
  Instruction* x = op.operand(0);
  if (x->shape == op.shape) return x;
  if (!x->is(Op::broadcast)) return nullptr;
  return b.broadcast(x->operand(0), op.shape.dims(), pick(op.dims(), x->dims()));
}

// A reshape that only adds dimensions of size 1 becomes a broadcast, so that elementwise ops move
// before it, and it then cancels against the reshape that removes them.
Instruction* simplify_reshape(Builder& b, const Instruction& op) {
  Instruction* x = op.operand(0);
  if (x->shape == op.shape) return x;
  if (x->is(Op::constant)) return b.constant(x->literal().reinterpret(op.shape));
  if (x->is(Op::reshape) ||
      (x->is(Op::broadcast) && x->operand(0)->shape.size() == op.shape.size())) {
    return b.reshape(x->operand(0), op.shape.dims());
  }
  if (long_sizes(x->shape) != long_sizes(op.shape)) return nullptr;
  const Dims from = long_dims(x->shape), to = long_dims(op.shape);
  if (std::ssize(from) == x->shape.rank()) return b.broadcast(x, op.shape.dims(), to);
  if (!x->is(Op::broadcast)) return nullptr;
  Instruction* source = x->operand(0);
  Dims dims = pick(x->dims(), long_dims(source->shape));
  for (int64_t& dim : dims) dim = to[position_in(from, dim)];
  return b.broadcast(b.reshape(source, long_sizes(source->shape)), op.shape.dims(), dims);
}

Instruction* simplify_transpose(Builder& b, const Instruction& op) {
  Instruction* x = op.operand(0);
  if (x->is(Op::transpose)) return b.transpose(x->operand(0), pick(x->dims(), op.dims()));
  if (std::ranges::is_sorted(pick(op.dims(), long_dims(op.shape))))
    return b.reshape(x, op.shape.dims());
  if (!x->is(Op::broadcast)) return nullptr;
  const Dims dims = pick(sorting_permutation(op.dims()), x->dims());
  return std::ranges::is_sorted(dims) ? b.broadcast(x->operand(0), op.shape.dims(), dims) : nullptr;
}

// A slice that lies within one part of a concatenate reads that part.
Instruction* slice_of_concatenate(Builder& b, SliceAttrs slice, const Instruction& concatenate) {
  // Searching more parts for each of as many slices would take quadratic time.
  if (concatenate.operands.size() > 64) return nullptr;
  const int64_t dim = concatenate.dims()[0];
  for (Instruction* part : concatenate.operands) {
    if (slice.starts[dim] < 0) break;
    const int64_t size = part->shape.dim(dim);
    if (slice.limits[dim] <= size) return b.slice(part, slice.starts, slice.limits, slice.strides);
    slice.starts[dim] -= size;
    slice.limits[dim] -= size;
  }
  return nullptr;
}

Instruction* simplify_slice(Builder& b, const Instruction& op) {
  Instruction* x = op.operand(0);
  if (x->shape == op.shape) return x;
  SliceAttrs slice = op.attrs<SliceAttrs>();
  if (x->is(Op::concatenate)) return slice_of_concatenate(b, std::move(slice), *x);
  if (x->is(Op::broadcast)) {
    const Dims& dims = x->dims();
    return b.broadcast(b.slice(x->operand(0), pick(slice.starts, dims), pick(slice.limits, dims),
                               pick(slice.strides, dims)),
                       op.shape.dims(), dims);
  }
  if (!x->is(Op::slice)) return nullptr;
  const auto& inner = x->attrs<SliceAttrs>();
  for (int64_t dim = 0; dim < op.shape.rank(); ++dim) {
    slice.starts[dim] = inner.starts[dim] + slice.starts[dim] * inner.strides[dim];
    // A stride that is never taken may be large enough to overflow.
    slice.strides[dim] = op.shape.dim(dim) > 1 ? slice.strides[dim] * inner.strides[dim] : 1;
    slice.limits[dim] = slice.starts[dim] + (op.shape.dim(dim) - 1) * slice.strides[dim] + 1;
  }
  return b.slice(x->operand(0), slice.starts, slice.limits, slice.strides);
}

// A u64 past the largest s64 is out of range like that value, so saturating keeps its meaning.
int64_t index_value(ElementType type, uint64_t code) {
  return static_cast<int64_t>(convert_code(type, S64, code, {.saturate = true}));
}

Instruction* simplify_dynamic_slice(Builder& b, const Instruction& op) {
  Instruction* x = op.operand(0);
  Dims starts, limits;
  for (int64_t dim = 0; dim < op.shape.rank(); ++dim) {
    const int64_t room = x->shape.dim(dim) - op.shape.dim(dim);
    Instruction* start = op.operand(dim + 1);
    const std::optional<uint64_t> code = room == 0 ? 0 : splat_code(start);
    if (!code) return nullptr;
    starts.push_back(std::clamp<int64_t>(index_value(start->type(), *code), 0, room));
    limits.push_back(starts.back() + op.shape.dim(dim));
  }
  return b.slice(x, starts, limits);
}

Instruction* simplify_reverse(Builder& b, const Instruction& op) {
  Instruction* x = op.operand(0);
  if (product(pick(op.shape.dims(), op.dims())) == 1) return x;
  if (!x->is(Op::reverse)) return nullptr;
  Dims dims = dims_between(0, op.shape.rank());
  std::erase_if(dims, [&](int64_t d) { return contains(op.dims(), d) == contains(x->dims(), d); });
  return b.reverse(x->operand(0), dims);
}

Instruction* simplify_pad(Builder&, const Instruction& op) {
  const auto& padding = op.attrs<PadAttrs>();
  const Dims none(op.shape.rank(), 0);
  return padding == PadAttrs{none, none, none} ? op.operand(0) : nullptr;
}

Instruction* simplify_bitcast_convert(Builder&, const Instruction& op) {
  Instruction* x = op.operand(0);
  if (x->is(Op::bitcast_convert) && x->operand(0)->shape == op.shape) return x->operand(0);
  return x->shape == op.shape ? x : nullptr;
}

bool has_one_index_vector(const IndexingAttrs& attrs, const Shape& indices) {
  return attrs.operand_batching_dims.empty() && indices.size() == std::ssize(attrs.index_map);
}

// A gather at one index is a dynamic-slice: both clamp the start so that the slice fits.
Instruction* simplify_gather(Builder& b, const Instruction& op) {
  const auto& attrs = op.attrs<IndexingAttrs>();
  Instruction* indices = op.operand(1);
  if (!has_one_index_vector(attrs, indices->shape)) return nullptr;
  indices = b.reshape(indices, {indices->shape.size()});
  Instructions starts(op.operand(0)->shape.rank(), constant_code(b, indices->type(), 0));
  for (int64_t i = 0; i < std::ssize(attrs.index_map); ++i) {
    starts[attrs.index_map[i]] = b.reshape(b.slice(indices, {i}, {i + 1}), {});
  }
  return b.reshape(b.dynamic_slice(op.operand(0), starts, attrs.slice_sizes), op.shape.dims());
}

// A scatter drops an update that does not fit, where a dynamic-update-slice would move it. So the
// two are equal only at an index that is known to be in range.
Instruction* simplify_scatter(Builder& b, const Instruction& op) {
  const auto& attrs = op.attrs<IndexingAttrs>();
  if (op.operands.size() != 3 || !only_overwrites(op)) return nullptr;
  Instruction* indices = op.operand(1);
  const std::optional<uint64_t> splat = splat_code(indices);
  if (!has_one_index_vector(attrs, indices->shape) || (!splat && !indices->is(Op::constant))) {
    return nullptr;
  }
  Dims sizes(op.shape.rank(), 1), starts(op.shape.rank(), 0);
  const Dims window = other_dims(op.shape.rank(), attrs.collapsed_dims);
  for (size_t i = 0; i < window.size(); ++i) {
    sizes[window[i]] = op.operand(2)->shape.dim(attrs.window_dims[i]);
  }
  for (int64_t i = 0; i < std::ssize(attrs.index_map); ++i) {
    const int64_t dim = attrs.index_map[i];
    starts[dim] = index_value(indices->type(), splat ? *splat : indices->literal().code(i));
    if (starts[dim] < 0 || starts[dim] > op.shape.dim(dim) - sizes[dim]) return nullptr;
  }
  Instructions scalars;
  for (const int64_t start : starts) scalars.push_back(constant_code(b, S64, start));
  return b.dynamic_update_slice(op.operand(0), b.reshape(op.operand(2), sizes), scalars);
}

// Whether each element of the result is some element of the first operand.
bool rearranges_first_operand(Op op) {
  return op == Op::reshape || op == Op::transpose || op == Op::slice || op == Op::reverse ||
         op == Op::dynamic_slice || op == Op::gather;
}

}  // namespace

Instruction* simplify_movement(Builder& b, Instruction& op) {
  if (op.is(Op::iota)) return op.shape.dim(op.index()) == 1 ? b.full(op.shape, 0) : nullptr;
  if (rearranges_first_operand(op.op)) {
    if (Instruction* scalar = splat_source(op.operand(0)))
      return b.broadcast(scalar, op.shape.dims());
  }
  if (op.is(Op::broadcast)) return simplify_broadcast(b, op);
  if (op.is(Op::reshape)) return simplify_reshape(b, op);
  if (op.is(Op::transpose)) return simplify_transpose(b, op);
  if (op.is(Op::slice)) return simplify_slice(b, op);
  if (op.is(Op::dynamic_slice)) return simplify_dynamic_slice(b, op);
  if (op.is(Op::reverse)) return simplify_reverse(b, op);
  if (op.is(Op::pad)) return simplify_pad(b, op);
  if (op.is(Op::bitcast_convert)) return simplify_bitcast_convert(b, op);
  if (op.is(Op::gather)) return simplify_gather(b, op);
  if (op.is(Op::scatter)) return simplify_scatter(b, op);
  if (op.is(Op::concatenate) && op.operands.size() == 1) return op.operand(0);
  if (op.is(Op::dynamic_update_slice) && op.operand(1)->shape == op.shape) return op.operand(1);
  return nullptr;
}

}  // namespace ulpine
