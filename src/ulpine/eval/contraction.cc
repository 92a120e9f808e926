// Dots and convolutions. Each widens its operands, moves the summed dimensions last, adds up
// products of contiguous runs, and rounds at the end.
#include <complex>
#include <numeric>

#include "ulpine/eval/accumulator.h"
#include "ulpine/eval/ops.h"
#include "ulpine/eval/scalar.h"
#include "ulpine/eval/window.h"

namespace ulpine::eval {
namespace {

// Sums of products of the elements of two arrays.
class ProductSums {
 public:
  // Each operand comes with the order in which its dimensions are to be addressed.
  ProductSums(const Shape& result, const Literal& lhs, const Dims& lhs_order, const Literal& rhs,
              const Dims& rhs_order)
      : result_type_(result.type()),
        sums_(new_array(result.with_type(sum_type(result_type_)))),
        lhs_(convert(transpose(lhs, lhs_order), sums_.type())),
        rhs_(convert(transpose(rhs, rhs_order), sums_.type())) {}

  // sums[target] += lhs[left + i] * rhs[right + i], for each i below `count`.
  void add(int64_t target, int64_t left, int64_t right, int64_t count) {
    if (sums_.type() == F64) return add_as<double>(target, left, right, count);
    if (sums_.type() == C128) return add_as<std::complex<double>>(target, left, right, count);
    add_as<uint64_t>(target, left, right, count);
  }

  Literal finish() const { return convert(sums_, result_type_); }

 private:
  template <typename Number>
  void add_as(int64_t target, int64_t left, int64_t right, int64_t count) {
    const Number* lhs = reinterpret_cast<const Number*>(lhs_.data()) + left;
    const Number* rhs = reinterpret_cast<const Number*>(rhs_.data()) + right;
    Number& sum = reinterpret_cast<Number*>(sums_.data())[target];
    sum = std::inner_product(lhs, lhs + count, rhs, sum);
  }

  ElementType result_type_;
  Literal sums_, lhs_, rhs_;
};

// A dot seen as lhs[batches, rows, depth] times rhs[groups, batches, columns, depth].
struct DotGeometry {
  DotGeometry(const DotAttrs& attrs, const Shape& lhs, const Shape& rhs)
      : lhs_free(other_dims(lhs.rank(), joined(attrs.lhs_batch, attrs.lhs_contracting))),
        rhs_free(other_dims(rhs.rank(),
                            joined(attrs.rhs_group, attrs.rhs_batch, attrs.rhs_contracting))),
        lhs_order(joined(attrs.lhs_batch, lhs_free, attrs.lhs_contracting)),
        rhs_order(joined(attrs.rhs_group, attrs.rhs_batch, rhs_free, attrs.rhs_contracting)),
        batches(product(pick(lhs.dims(), attrs.lhs_batch))),
        rows(product(pick(lhs.dims(), lhs_free))),
        columns(product(pick(rhs.dims(), rhs_free))),
        depth(product(pick(lhs.dims(), attrs.lhs_contracting))) {}

  // Calls visit(position in the result, start of the lhs row, start of the rhs column).
  template <typename Visit>
  void for_each_sum(Visit visit) const {
    for_each_index({batches, rows, columns}, [&](const Dims& index, int64_t target) {
      visit(target, (index[0] * rows + index[1]) * depth, (index[0] * columns + index[2]) * depth);
    });
  }

  Dims lhs_free, rhs_free, lhs_order, rhs_order;
  int64_t batches, rows, columns, depth;
};

// Each element of `x` times the scale of its block, exactly.
Literal apply_scales(const Literal& x, const Literal& scales) {
  Literal result = convert(x, F64).clone();
  const Literal factors = convert(scales, F64);
  const Shape& blocks = scales.shape();
  for_each_index(x.shape().dims(), [&](const Dims& index, int64_t position) {
    int64_t block = 0;
    for (int64_t dim = 0; dim < blocks.rank(); ++dim) {
      block = block * blocks.dim(dim) + index[dim] / (x.shape().dim(dim) / blocks.dim(dim));
    }
    set_element(result, position,
                apply(Op::multiply, F64, element_at(result, position), element_at(factors, block)));
  });
  return result;
}

// The group of each lhs element, or -1 past the last. `sizes` is one list of group sizes, or one
// for each index into the dimensions that come before the ragged one in `dims`.
Literal ragged_groups(const Shape& lhs, const Literal& sizes, int64_t ragged, Dims dims) {
  dims.erase(sizes.shape().rank() == 1 ? dims.begin() : std::ranges::find(dims, ragged),
             dims.end());
  dims.push_back(ragged);
  const int64_t length = lhs.dim(ragged);
  const int64_t count = sizes.shape().dims().back();
  Literal groups = filled_array(Shape(S64, pick(lhs.dims(), dims)), {~uint64_t{0}});
  for (int64_t list = 0; list * length < groups.size(); ++list) {
    int64_t at = 0;
    for (int64_t group = 0; group < count; ++group) {
      const int64_t size = index_at(sizes, list * count + group);
      for (int64_t i = 0; i < size && at < length; ++i)
        groups.set_code(list * length + at++, group);
    }
  }
  return broadcast(groups, lhs.dims(), dims);
}

}  // namespace

Literal dot(const Instruction& op, const Literal& lhs, const Literal& rhs) {
  const DotGeometry geometry(op.attrs<DotAttrs>(), lhs.shape(), rhs.shape());
  ProductSums sums(op.shape, lhs, geometry.lhs_order, rhs, geometry.rhs_order);
  geometry.for_each_sum([&](int64_t target, int64_t row, int64_t column) {
    sums.add(target, row, column, geometry.depth);
  });
  return sums.finish();
}

Literal scaled_dot(const Instruction& op, Literals operands) {
  return dot(op, apply_scales(operands[0], operands[2]), apply_scales(operands[1], operands[3]));
}

// Groups of rows each have their own rhs. Groups along the depth each have their own result.
Literal ragged_dot(const Instruction& op, Literals operands) {
  const auto& attrs = op.attrs<DotAttrs>();
  const Literal& lhs = operands[0];
  const Literal& rhs = operands[1];
  const int64_t ragged = attrs.lhs_ragged[0];
  if (contains(attrs.lhs_batch, ragged)) return dot(op, lhs, rhs);

  const DotGeometry geometry(attrs, lhs.shape(), rhs.shape());
  const bool splits_depth = contains(attrs.lhs_contracting, ragged);
  const Dims dims =
      joined(attrs.lhs_batch, splits_depth ? attrs.lhs_contracting : geometry.lhs_free);
  const Literal groups =
      transpose(ragged_groups(lhs.shape(), operands[2], ragged, dims), geometry.lhs_order);
  const int64_t result_step =
      splits_depth ? geometry.batches * geometry.rows * geometry.columns : 0;
  const int64_t rhs_step = splits_depth ? 0 : geometry.batches * geometry.columns * geometry.depth;

  ProductSums sums(op.shape, lhs, geometry.lhs_order, rhs, geometry.rhs_order);
  geometry.for_each_sum([&](int64_t target, int64_t row, int64_t column) {
    for (int64_t k = 0; k < geometry.depth; ++k) {
      const int64_t group = index_at(groups, row + k);
      if (group < 0) continue;
      sums.add(target + group * result_step, row + k, column + k + group * rhs_step, 1);
    }
  });
  return sums.finish();
}

// Addresses input[batch, pixel, feature] and kernel[output feature, tap, input feature].
Literal convolution(const Instruction& op, const Literal& input, const Literal& kernel) {
  const auto& attrs = op.attrs<ConvolutionAttrs>();
  const Dims input_sizes = pick(input.shape().dims(), attrs.input_spatial);
  const int64_t pixels = product(input_sizes);
  const int64_t kernel_taps = product(pick(kernel.shape().dims(), attrs.kernel_spatial));
  const int64_t input_features = input.shape().dim(attrs.input_feature);
  const int64_t depth = kernel.shape().dim(attrs.kernel_input);
  const int64_t batches = op.shape.dim(attrs.output_batch);
  const int64_t features = op.shape.dim(attrs.output_feature);
  const Dims strides = op.shape.with_dims(op.shape.dims()).strides();

  ProductSums sums(
      op.shape, input,
      joined(Dims{attrs.input_batch}, attrs.input_spatial, Dims{attrs.input_feature}), kernel,
      joined(Dims{attrs.kernel_output}, attrs.kernel_spatial, Dims{attrs.kernel_input}));
  for_each_index(pick(op.shape.dims(), attrs.output_spatial), [&](const Dims& pixel, int64_t) {
    const std::vector<Tap> taps = window_taps(attrs.window, input_sizes, pixel);
    const int64_t start = offset_of(pixel, pick(strides, attrs.output_spatial));
    for_each_index({batches, features}, [&](const Dims& index, int64_t) {
      const int64_t feature = index[1];
      const int64_t target =
          start + index[0] * strides[attrs.output_batch] + feature * strides[attrs.output_feature];
      const int64_t batch = feature / (features / attrs.batch_groups) * batches + index[0];
      const int64_t first_feature = feature / (features / attrs.feature_groups) * depth;
      for (const Tap& tap : taps) {
        sums.add(target, (batch * pixels + tap.array) * input_features + first_feature,
                 (feature * kernel_taps + tap.window) * depth, depth);
      }
    });
  });
  return sums.finish();
}

}  // namespace ulpine::eval
