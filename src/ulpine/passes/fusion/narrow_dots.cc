#include "ulpine/passes/fusion/narrow_dots.h"

#include <algorithm>
#include <array>
#include <utility>

#include "ulpine/passes/fusion/loop_nest.h"
#include "ulpine/passes/helpers.h"

namespace ulpine {
namespace {

// With zeros at the end of `dim`, up to a whole number of words.
Instruction* in_whole_words(Builder& b, Instruction* x, ElementType type, int64_t dim) {
  const int64_t rank = x->shape.rank();
  PadAttrs padding = {Dims(rank), Dims(rank), Dims(rank)};
  padding.high[dim] = round_up(x->shape.dim(dim), 32 / type.bits) - x->shape.dim(dim);
  return b.pad(b.convert(x, type), b.scalar(type, 0), padding);
}

// The first read of a contraction is loaded a word at a time, so its words must lie together.
Instruction* contracted_last(Builder& b, Instruction* x, Dims& batch, Dims& contracting) {
  const int64_t rank = x->shape.rank();
  if (contracting.back() == rank - 1) return x;
  x = b.transpose(x, joined(batch, other_dims(rank, joined(batch, contracting)), contracting));
  batch = dims_between(0, std::ssize(batch));
  contracting = dims_between(rank - std::ssize(contracting), rank);
  return x;
}

// The byte instructions take one unsigned operand: x . w is x . (w + 128) - 128 * sum(x).
Instruction* dot_of_bytes(Builder& b, Instruction* x, Instruction* w, const DotAttrs& attrs,
                          const Shape& result) {
  Instruction* raised =
      b.binary(Op::xor_, b.bitcast_convert(w, U8), b.full(w->shape.with_type(U8), 128));
  Instruction* sums = b.reduce(Op::add, b.convert(x, S32), b.scalar(S32, 0), attrs.lhs_contracting);
  const Dims kept = other_dims(x->shape.rank(), attrs.lhs_contracting);
  const Dims order = joined(
      attrs.lhs_batch, other_dims(x->shape.rank(), joined(attrs.lhs_batch, attrs.lhs_contracting)));
  Dims places;
  for (const int64_t dim : kept) places.push_back(std::ranges::find(order, dim) - order.begin());
  Instruction* excess =
      b.binary(Op::multiply, b.broadcast(sums, result.dims(), places), b.full(result, 128));
  return b.binary(Op::subtract, b.dot(x, raised, attrs, S32), excess);
}

// The op that computes the values which `op` only widens, moves or repeats.
const Instruction* source_of_values(const Instruction* op) {
  while (is_lossless_convert(*op) || op->is(Op::broadcast) || op->is(Op::reshape) ||
         op->is(Op::slice) || op->is(Op::transpose)) {
    op = op->operand(0);
  }
  return op;
}

// Whether `op` is short floats times powers of two, as MXFP4 and MXFP6 decode. The products keep
// their few bits, and bf16 overflows where f32 does, so only the least of them can fail to fit.
bool is_scaled_within_bf16(const Instruction* op) {
  op = source_of_values(op);
  if (!op->is(Op::multiply) || op->type() != F32) return false;
  ElementType element = source_of_values(op->operand(0))->type();
  ElementType scale = source_of_values(op->operand(1))->type();
  if (!element.is_float() || !scale.is_float()) return false;
  if (element.precision() == 1) std::swap(element, scale);
  return scale.precision() == 1 && element.precision() <= BF16.precision() &&
         element.least_exponent() + scale.least_exponent() >= BF16.least_exponent();
}

}  // namespace

Instruction* before_widening(Instruction* op) {
  return is_lossless_convert(*op) ? op->operand(0) : op;
}

Instruction* dot_with_rows_in_order(Builder& b, const Instruction& op) {
  const LoopNest nest = loop_nest_of(op);
  DotAttrs attrs = op.attrs<DotAttrs>();
  const bool repays = nest.count(nest.rows) >= 256 && nest.count(nest.columns) >= 256 &&
                      product(nest.combined) >= 256;
  if (!repays || nest.reads[0].array != op.operand(0)) return nullptr;
  Instruction* lhs = contracted_last(b, op.operand(0), attrs.lhs_batch, attrs.lhs_contracting);
  return lhs == op.operand(0) ? nullptr : b.dot(lhs, op.operand(1), attrs, op.type());
}

Instruction* narrow_contraction(Builder& b, const Instruction& op, DotUnits units) {
  const LoopNest nest = loop_nest_of(op);
  if (nest.count(nest.rows) <= kFewRows || nest.combined.empty() || nest.combined.back() < 8)
    return nullptr;
  Instruction* lhs = before_widening(op.operand(0));
  Instruction* rhs = before_widening(op.operand(1));
  const auto both_fit = [&](ElementType type) {
    return std::ranges::all_of(std::array{lhs, rhs}, [&](const Instruction* x) {
      return cast_preserves_values(x->type(), type) || (type == BF16 && is_scaled_within_bf16(x));
    });
  };
  ElementType type = op.type() == F32 && units.bf16_pairs ? BF16 : S16;
  if ((type == S16 && op.type() != S32) || !both_fit(type)) return nullptr;

  if (op.is(Op::convolution)) {
    if (nest.combined.back() % 2 != 0) return nullptr;
    return b.clone(op, op.shape, {b.convert(lhs, type), b.convert(rhs, type)});
  }
  if (type == S16 && units.byte_quads && both_fit(S8)) type = S8;
  DotAttrs attrs = op.attrs<DotAttrs>();
  lhs = in_whole_words(b, lhs, type, attrs.lhs_contracting.back());
  rhs = in_whole_words(b, rhs, type, attrs.rhs_contracting.back());
  if (nest.reads[0].array == op.operand(0))
    lhs = contracted_last(b, lhs, attrs.lhs_batch, attrs.lhs_contracting);
  return type == S8 ? dot_of_bytes(b, lhs, rhs, attrs, op.shape)
                    : b.dot(lhs, rhs, attrs, op.type());
}

}  // namespace ulpine
