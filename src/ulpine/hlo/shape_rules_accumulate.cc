// Shape rules for dots, convolutions and reductions.
#include <algorithm>

#include "ulpine/hlo/shape_rules.h"

namespace ulpine::shape_rules {
namespace {

// How many places the window takes along each of `sizes`.
Dims window_positions(const Check& check, const Window& window, const Dims& sizes) {
  check.length("window dimensions", window.size(), std::ssize(sizes));
  const auto dilated = [&](int64_t size, int64_t dilation) {
    return size == 0 ? 0 : check.multiply_add(size - 1, dilation, 1);
  };
  Dims result;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const WindowDim& dim = window[i];
    check.require(
        dim.size >= 0 && dim.stride > 0 && dim.base_dilation > 0 && dim.window_dilation > 0,
        "the size, stride and dilations of window dimension {} must be positive", i);
    const int64_t padded =
        dilated(sizes[i], dim.base_dilation) + check.multiply_add(dim.pad_low, 1, dim.pad_high);
    const int64_t extent = dilated(dim.size, dim.window_dilation);
    result.push_back(padded <= 0 || padded < extent ? 0 : (padded - extent) / dim.stride + 1);
  }
  return result;
}

// The first half of the operands, each of which has its initial value in the second half.
std::vector<Shape> reduced_arrays(const Check& check) {
  check.require(check.count() % 2 == 0,
                "takes arrays and an initial value for each, not {} operands", check.count());
  const int64_t count = check.count() / 2;
  std::vector<Shape> arrays = check.equal_arrays(count);
  for (int64_t i = 0; i < count; ++i) check.scalar(count + i, arrays[i].type());
  check.combiner(0, arrays);
  return arrays;
}

Shape resized(std::vector<Shape> arrays, const Dims& sizes) {
  for (Shape& array : arrays) array = array.with_dims(sizes);
  return one_or_tuple(std::move(arrays));
}

ElementType product_type(const Check& check) {
  const ElementType lhs = check.array(0).type(), rhs = check.array(1).type();
  const ElementType result = check.declared_type_or(rhs.is_complex() ? rhs : lhs);
  check.require(result.is_complex() || !(lhs.is_complex() || rhs.is_complex()),
                "complex operands cannot give {}", result);
  return result;
}

// Batch sizes, then the free sizes of the left operand, then those of the right.
Dims dot_sizes(const Check& check) {
  const Shape &lhs = check.array(0), &rhs = check.array(1);
  const auto& attrs = check.attrs<DotAttrs>();
  const Dims lhs_taken = joined(attrs.lhs_batch, attrs.lhs_contracting);
  const Dims rhs_taken = joined(attrs.rhs_batch, attrs.rhs_contracting, attrs.rhs_group);
  check.distinct_dims("the left operand", lhs_taken, lhs.rank());
  check.distinct_dims("the right operand", rhs_taken, rhs.rank());
  const auto check_pairs = [&](std::string_view verb, const Dims& left, const Dims& right) {
    check.require(left.size() == right.size(), "cannot {} dimensions {} with {}", verb,
                  Listed{left}, Listed{right});
    for (size_t i = 0; i < left.size(); ++i) {
      check.require(lhs.dim(left[i]) == rhs.dim(right[i]),
                    "cannot {} {} with {}: sizes {} and {} differ", verb, lhs, rhs,
                    lhs.dim(left[i]), rhs.dim(right[i]));
    }
  };
  check_pairs("batch", attrs.lhs_batch, attrs.rhs_batch);
  check_pairs("contract", attrs.lhs_contracting, attrs.rhs_contracting);
  return joined(pick(lhs.dims(), attrs.lhs_batch),
                pick(lhs.dims(), other_dims(lhs.rank(), lhs_taken)),
                pick(rhs.dims(), other_dims(rhs.rank(), rhs_taken)));
}

void check_roles(const Check& check, std::string_view what, const Dims& roles, int64_t rank) {
  check.length(what, roles.size(), rank);
  check.distinct_dims(what, roles, rank);
}

}  // namespace

Shape convolution(const Check& check) {
  const Shape &input = check.array(0), &kernel = check.array(1);
  const auto& attrs = check.attrs<ConvolutionAttrs>();
  const int64_t rank = input.rank();
  const Dims output_roles =
      joined(Dims{attrs.output_batch, attrs.output_feature}, attrs.output_spatial);
  check.require(kernel.rank() == rank, "the ranks of {} and {} differ", input, kernel);
  check_roles(check, "input labels",
              joined(Dims{attrs.input_batch, attrs.input_feature}, attrs.input_spatial), rank);
  check_roles(check, "kernel labels",
              joined(Dims{attrs.kernel_input, attrs.kernel_output}, attrs.kernel_spatial), rank);
  check_roles(check, "output labels", output_roles, rank);

  const int64_t feature_groups = attrs.feature_groups, batch_groups = attrs.batch_groups;
  const int64_t batch = input.dim(attrs.input_batch), outputs = kernel.dim(attrs.kernel_output);
  check.require(std::min(feature_groups, batch_groups) == 1,
                "of the group counts {} and {}, one must be 1 and the other positive",
                feature_groups, batch_groups);
  check.require(input.dim(attrs.input_feature) ==
                    check.multiply_add(kernel.dim(attrs.kernel_input), feature_groups, 0),
                "{} has {} features, but {} takes {} in each of {} groups", input,
                input.dim(attrs.input_feature), kernel, kernel.dim(attrs.kernel_input),
                feature_groups);
  check.require(outputs % (feature_groups * batch_groups) == 0 && batch % batch_groups == 0,
                "cannot split {} and {} into {} groups", input, kernel,
                feature_groups * batch_groups);
  check.require(std::ranges::equal(attrs.window, pick(kernel.dims(), attrs.kernel_spatial), {},
                                   &WindowDim::size),
                "the window's sizes differ from those of kernel {}", kernel);

  const Dims by_role =
      joined(Dims{batch / batch_groups, outputs},
             window_positions(check, attrs.window, pick(input.dims(), attrs.input_spatial)));
  Dims sizes(rank);
  for (int64_t i = 0; i < rank; ++i) sizes[output_roles[i]] = by_role[i];
  return {product_type(check), std::move(sizes)};
}

Shape dot(const Check& check) {
  const auto& attrs = check.attrs<DotAttrs>();
  check.require(attrs.lhs_ragged.empty() && attrs.rhs_group.empty(),
                "only ragged-dot has ragged or group dimensions");
  return {product_type(check), dot_sizes(check)};
}

Shape ragged_dot(const Check& check) {
  const auto& attrs = check.attrs<DotAttrs>();
  const Shape &lhs = check.array(0), &group_sizes = check.array(2);
  Dims sizes = dot_sizes(check);
  const int64_t ragged = check.only_dim(attrs.lhs_ragged, lhs.rank());
  check.require(group_sizes.type().is_integer() && group_sizes.rank() > 0,
                "the group sizes must be a list of integers, not {}", group_sizes);
  const int64_t groups = group_sizes.dims().back();
  const bool in_batch = contains(attrs.lhs_batch, ragged);
  const bool in_contraction = contains(attrs.lhs_contracting, ragged);
  check.length("rhs_group_dims", attrs.rhs_group.size(), in_batch || in_contraction ? 0 : 1);
  check.require(attrs.rhs_group.empty() || check.operand(1).dim(attrs.rhs_group[0]) == groups,
                "{} does not have {} groups", check.operand(1), groups);

  // There may be a list of sizes for each index in the dimensions that come before the ragged one.
  Dims leading = joined(attrs.lhs_batch, attrs.lhs_contracting);
  if (!in_batch && !in_contraction)
    leading = joined(attrs.lhs_batch, other_dims(lhs.rank(), leading));
  leading.erase(std::ranges::find(leading, ragged), leading.end());
  const Dims expected = joined(pick(lhs.dims(), leading), Dims{groups});
  if (group_sizes.rank() > 1) check.matches(2, group_sizes.with_dims(expected));

  if (in_contraction) sizes.insert(sizes.begin(), groups);
  return {product_type(check), std::move(sizes)};
}

Shape reduce(const Check& check) {
  const Shape& first = check.array(0);
  check.distinct_dims("dimensions", check.op().dims(), first.rank());
  return resized(reduced_arrays(check),
                 pick(first.dims(), other_dims(first.rank(), check.op().dims())));
}

Shape reduce_window(const Check& check) {
  const Window& window = check.attrs<WindowAttrs>().window;
  return resized(reduced_arrays(check), window_positions(check, window, check.array(0).dims()));
}

Shape scaled_dot(const Check& check) {
  for (int64_t side = 0; side < 2; ++side) {
    const Shape &values = check.array(side), &scales = check.array(side + 2);
    const auto divides = [](int64_t blocks, int64_t size) {
      return blocks == size || (blocks > 0 && size % blocks == 0);
    };
    check.require(scales.rank() == 0 || std::ranges::equal(scales.dims(), values.dims(), divides),
                  "scales {} do not divide {} into blocks", scales, values);
  }
  return dot(check);
}

Shape select_and_scatter(const Check& check) {
  const Shape& operand = check.array(0);
  const Shape scalar = operand.with_dims({});
  const Window& window = check.attrs<WindowAttrs>().window;
  check.matches(1, operand.with_dims(window_positions(check, window, operand.dims())));
  check.matches(2, scalar);
  check.callee(0, {scalar, scalar}, Shape(PRED, {}));
  check.combiner(1, {operand});
  return operand;
}

}  // namespace ulpine::shape_rules
