// scaled-dot and ragged-dot, as plain dots.
#include <utility>

#include "ulpine/passes/expand.h"
#include "ulpine/passes/expr.h"
#include "ulpine/passes/helpers.h"

namespace ulpine {
namespace {

// Each element times the scale of its block.
Expr apply_block_scales(Expr x, Expr scales) {
  if (x.shape().size() == 0) return x;
  if (scales.shape().rank() == 0) return x * scales.broadcast(x.shape().dims());
  Dims blocked, scale_dims;
  for (int64_t dim = 0; dim < x.shape().rank(); ++dim) {
    scale_dims.push_back(std::ssize(blocked));
    blocked.push_back(scales.shape().dim(dim));
    if (const int64_t block = x.shape().dim(dim) / blocked.back(); block > 1)
      blocked.push_back(block);
  }
  return x * scales.broadcast(blocked, scale_dims).reshape(x.shape().dims());
}

// The ranges of the ragged dimension that the groups cover.
class RaggedGroups {
 public:
  // `sizes` has the groups last, after any dimensions that have a list each.
  explicit RaggedGroups(Expr sizes) : sizes_(max(sizes.to(S64), 0)), ends_(running_sum(sizes_)) {}

  int64_t count() const { return sizes_.shape().dims().back(); }

  // Zeroes the elements of `x` whose position along `ragged` is outside their group, which is their
  // position along `group`. `outer` starts with the dimensions of `x` that have a list each.
  Expr mask(Expr x, Dims outer, int64_t ragged, int64_t group) const {
    outer.resize(sizes_.shape().rank() - 1);
    outer.push_back(group);
    const Dims& sizes = x.shape().dims();
    const Expr position(x.builder(), x.builder().iota(Shape(S64, sizes), ragged));
    return select((position >= (ends_ - sizes_).broadcast(sizes, outer)) &
                      (position < ends_.broadcast(sizes, outer)),
                  x, 0);
  }

 private:
  static Expr running_sum(Expr x) {
    Builder& b = x.builder();
    const int64_t count = x.shape().dims().back();
    if (count == 0) return x;
    Window window(x.shape().rank());
    window.back() = {.size = count, .pad_low = count - 1};
    return {b, b.add(Op::reduce_window, {x.op(), b.scalar(S64, 0)}, WindowAttrs{window},
                     {b.scalar_computation(Op::add, S64)})};
  }

  Expr sizes_, ends_;
};

// Each group has its own result, so it is one more batch dimension. Both operands are masked, since
// zero times an infinity from another group would be NaN.
Expr dot_with_ragged_depth(Expr lhs, Expr rhs, const RaggedGroups& groups, DotAttrs dims,
                           int64_t ragged) {
  const int64_t which = position_in(dims.lhs_contracting, ragged);
  const auto split = [&](Expr x, Dims& batch, const Dims& contracting) {
    const int64_t group = x.shape().rank();
    x = x.broadcast(joined(x.shape().dims(), Dims{groups.count()}), dims_between(0, group));
    x = groups.mask(x, joined(batch, contracting), contracting[which], group);
    batch.insert(batch.begin(), group);
    return x.op();
  };
  Instruction* left = split(lhs, dims.lhs_batch, dims.lhs_contracting);
  Instruction* right = split(rhs, dims.rhs_batch, dims.rhs_contracting);
  return {lhs.builder(), lhs.builder().dot(left, right, dims, lhs.type())};
}

// Each row meets every group's rhs, and keeps the product with its own.
Expr dot_with_ragged_rows(Expr lhs, Expr rhs, const RaggedGroups& groups, const DotAttrs& dims,
                          int64_t ragged, int64_t rhs_group) {
  Builder& b = lhs.builder();
  const Dims lhs_kept = joined(
      dims.lhs_batch, other_dims(lhs.shape().rank(), joined(dims.lhs_batch, dims.lhs_contracting)));
  const Dims rhs_free =
      other_dims(rhs.shape().rank(), joined(dims.rhs_batch, dims.rhs_contracting));
  const int64_t row = position_in(lhs_kept, ragged);
  const int64_t group = std::ssize(lhs_kept) + position_in(rhs_free, rhs_group);
  const Expr products(b, b.dot(lhs.op(), rhs.op(), dims, lhs.type()));
  const Expr own = groups.mask(products, dims_between(0, row), row, group);
  return {b, b.reduce(Op::add, own.op(), b.scalar(own.type(), 0), {group})};
}

}  // namespace

Instruction* expand_scaled_dot(Builder& b, const Instruction& op) {
  const auto operand = [&](int64_t i) { return Expr(b, op.operand(i)).to(accumulator_type(op)); };
  const Expr lhs = apply_block_scales(operand(0), operand(2));
  const Expr rhs = apply_block_scales(operand(1), operand(3));
  return b.dot(lhs.op(), rhs.op(), op.attrs<DotAttrs>(), op.type());
}

Instruction* expand_ragged_dot(Builder& b, const Instruction& op) {
  DotAttrs dims = op.attrs<DotAttrs>();
  const int64_t ragged = std::exchange(dims.lhs_ragged, {})[0];
  const Dims rhs_group = std::exchange(dims.rhs_group, {});
  if (contains(dims.lhs_batch, ragged)) return b.dot(op.operand(0), op.operand(1), dims, op.type());

  const Expr lhs = Expr(b, op.operand(0)).to(accumulator_type(op));
  const Expr rhs = Expr(b, op.operand(1)).to(accumulator_type(op));
  const RaggedGroups groups({b, op.operand(2)});
  const Expr result = contains(dims.lhs_contracting, ragged)
                          ? dot_with_ragged_depth(lhs, rhs, groups, dims, ragged)
                          : dot_with_ragged_rows(lhs, rhs, groups, dims, ragged, rhs_group[0]);
  return result.to(op.type()).op();
}

}  // namespace ulpine
