// The batch-norm ops, computed in at least f32 and rounded once.
#include "ulpine/passes/expand.h"
#include "ulpine/passes/expr.h"

namespace ulpine {
namespace {

class BatchNorm {
 public:
  BatchNorm(Builder& b, const Instruction& op)
      : b_(b),
        op_(op),
        type_(compute_type(op.operand(0)->type())),
        feature_(op.attrs<BatchNormAttrs>().feature_index),
        x_(operand(0)) {}

  Instruction* inference() const {
    return normalize(x_ - spread(operand(3)), operand(4)).to(op_.type()).op();
  }

  // The variance is taken about the mean, since E[x^2] - E[x]^2 cancels.
  Instruction* training() const {
    const Expr mean = sum(x_) / group_size();
    const Expr centered = x_ - spread(mean);
    const Expr variance = sum(centered * centered) / group_size();
    return results({normalize(centered, variance), mean, variance});
  }

  Instruction* grad() const {
    const Expr spread_deviation = spread(deviation(operand(3)));
    const Expr normalized = (x_ - spread(operand(2))) / spread_deviation;
    const Expr grad = operand(4);
    const Expr grad_offset = sum(grad), grad_scale = sum(grad * normalized);
    const Expr shared = spread(grad_offset) + normalized * spread(grad_scale);
    const Expr grad_x = (grad - shared / group_size()) * spread(operand(1)) / spread_deviation;
    return results({grad_x, grad_scale, grad_offset});
  }

 private:
  Expr operand(int64_t i) const { return Expr(b_, op_.operand(i)).to(type_); }
  Dims group_dims() const { return other_dims(x_.shape().rank(), Dims{feature_}); }
  int64_t group_size() const { return product(pick(x_.shape().dims(), group_dims())); }
  Expr spread(Expr per_feature) const {
    return per_feature.broadcast(x_.shape().dims(), {feature_});
  }
  Expr sum(Expr x) const {
    return {b_, b_.reduce(Op::add, x.op(), b_.scalar(type_, 0), group_dims())};
  }
  Expr deviation(Expr variance) const {
    return sqrt(variance + op_.attrs<BatchNormAttrs>().epsilon);
  }

  Expr normalize(Expr centered, Expr variance) const {
    return centered / spread(deviation(variance)) * spread(operand(1)) + spread(operand(2));
  }

  Instruction* results(std::initializer_list<Expr> values) const {
    Instructions rounded;
    for (const Expr value : values) {
      rounded.push_back(value.to(op_.shape.elements()[rounded.size()].type()).op());
    }
    return b_.tuple(std::move(rounded));
  }

  Builder& b_;
  const Instruction& op_;
  ElementType type_;
  int64_t feature_;
  Expr x_;
};

}  // namespace

Instruction* expand_batch_norm(Builder& b, const Instruction& op) {
  const BatchNorm norm(b, op);
  if (op.is(Op::batch_norm_inference)) return norm.inference();
  return op.is(Op::batch_norm_training) ? norm.training() : norm.grad();
}

}  // namespace ulpine
