// The batch-norm ops, computed in double and rounded once.
#include <cmath>
#include <functional>

#include "ulpine/eval/ops.h"
#include "ulpine/types/codes.h"

namespace ulpine::eval {
namespace {

// A value for each element, given its position and its feature.
using ElementFormula = std::function<double(int64_t position, int64_t feature)>;

double double_at(const Literal& array, int64_t position) {
  return decode_double(array.type(), array.code(position));
}

// The array that is normalized, seen as groups of elements that share a feature.
class Features {
 public:
  Features(const Instruction& op, const Literal& x)
      : shape_(x.shape()),
        dim_(op.attrs<BatchNormAttrs>().feature_index),
        epsilon_(op.attrs<BatchNormAttrs>().epsilon) {}

  double group_size() const {
    return static_cast<double>(shape_.size()) / static_cast<double>(shape_.dim(dim_));
  }

  double deviation(const Literal& variance, int64_t feature) const {
    return std::sqrt(double_at(variance, feature) + epsilon_);
  }

  Literal map(ElementType type, const ElementFormula& formula) const {
    Literal result = new_array(shape_.with_type(type));
    for_each_index(shape_.dims(), [&](const Dims& index, int64_t position) {
      result.set_code(position, encode_double(type, formula(position, index[dim_])));
    });
    return result;
  }

  // An f64 for each feature.
  Literal sum(const ElementFormula& formula, double divisor = 1) const {
    std::vector<double> sums(shape_.dim(dim_));
    for_each_index(shape_.dims(), [&](const Dims& index, int64_t position) {
      sums[index[dim_]] += formula(position, index[dim_]);
    });
    Literal result(Shape(F64, {shape_.dim(dim_)}));
    for (int64_t f = 0; f < result.size(); ++f) {
      result.set_code(f, encode_double(F64, sums[f] / divisor));
    }
    return result;
  }

 private:
  Shape shape_;
  int64_t dim_;
  double epsilon_;
};

Literal normalize(const Features& features, ElementType type, Literals operands,
                  const Literal& mean, const Literal& variance) {
  const Literal& scale = operands[1];
  const Literal& offset = operands[2];
  return features.map(type, [&](int64_t i, int64_t f) {
    const double centered = double_at(operands[0], i) - double_at(mean, f);
    return centered / features.deviation(variance, f) * double_at(scale, f) + double_at(offset, f);
  });
}

}  // namespace

Literal batch_norm_inference(const Instruction& op, Literals operands) {
  return normalize(Features(op, operands[0]), op.type(), operands, operands[3], operands[4]);
}

Literal batch_norm_training(const Instruction& op, Literals operands) {
  const Literal& x = operands[0];
  const Features features(op, x);
  const Literal mean =
      features.sum([&](int64_t i, int64_t) { return double_at(x, i); }, features.group_size());
  const Literal variance = features.sum(
      [&](int64_t i, int64_t f) { return std::pow(double_at(x, i) - double_at(mean, f), 2); },
      features.group_size());
  const std::vector<Shape>& shapes = op.shape.elements();
  return Literal::tuple({normalize(features, shapes[0].type(), operands, mean, variance),
                         convert(mean, shapes[1].type()), convert(variance, shapes[2].type())});
}

Literal batch_norm_grad(const Instruction& op, Literals operands) {
  const Literal& scale = operands[1];
  const Literal& mean = operands[2];
  const Literal& variance = operands[3];
  const Literal& grad = operands[4];
  const Features features(op, operands[0]);
  const auto normalized = [&](int64_t i, int64_t f) {
    return (double_at(operands[0], i) - double_at(mean, f)) / features.deviation(variance, f);
  };
  const Literal grad_offset = features.sum([&](int64_t i, int64_t) { return double_at(grad, i); });
  const Literal grad_scale =
      features.sum([&](int64_t i, int64_t f) { return double_at(grad, i) * normalized(i, f); });
  const std::vector<Shape>& shapes = op.shape.elements();
  const Literal grad_x = features.map(shapes[0].type(), [&](int64_t i, int64_t f) {
    const double shared = double_at(grad_offset, f) + normalized(i, f) * double_at(grad_scale, f);
    return (double_at(grad, i) - shared / features.group_size()) * double_at(scale, f) /
           features.deviation(variance, f);
  });
  return Literal::tuple(
      {grad_x, convert(grad_scale, shapes[1].type()), convert(grad_offset, shapes[2].type())});
}

}  // namespace ulpine::eval
