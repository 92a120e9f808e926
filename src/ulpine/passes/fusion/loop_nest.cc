#include "ulpine/passes/fusion/loop_nest.h"

#include <algorithm>

namespace ulpine {
namespace {

using Subscripts = std::vector<LoopNest::Subscript>;

int64_t add_result_loop(LoopNest& nest, Dims& role, int64_t size) {
  nest.result.push_back(size);
  return role.emplace_back(std::ssize(nest.result) - 1);
}

// Comes after all the result's loops.
int64_t add_combined_loop(LoopNest& nest, int64_t size) {
  nest.combined.push_back(size);
  return std::ssize(nest.result) + std::ssize(nest.combined) - 1;
}

void read_each_input(LoopNest& nest, const Instruction& op, const Subscripts& subscripts) {
  for (size_t i = 0; i < op.operands.size() / 2; ++i) {
    nest.reads.push_back({op.operands[i], subscripts});
  }
}

LoopNest reduce_nest(const Instruction& op) {
  const Shape& input = op.operand(0)->shape;
  const Dims kept = other_dims(input.rank(), op.dims());
  LoopNest nest;
  Subscripts at(input.rank());
  for (const int64_t dim : kept) at[dim] = {{add_result_loop(nest, nest.columns, input.dim(dim))}};
  for (const int64_t dim : other_dims(input.rank(), kept)) {
    at[dim] = {{add_combined_loop(nest, input.dim(dim))}};
  }
  read_each_input(nest, op, at);
  return nest;
}

LoopNest reduce_window_nest(const Instruction& op) {
  const Window& window = op.attrs<WindowAttrs>().window;
  const Shape result = op.shape.leaves()[0];
  LoopNest nest;
  Subscripts at(result.rank());
  for (int64_t dim = 0; dim < result.rank(); ++dim) {
    at[dim] = {{add_result_loop(nest, nest.columns, result.dim(dim)), window[dim].stride}};
  }
  for (int64_t dim = 0; dim < result.rank(); ++dim) {
    if (window[dim].size == 1) continue;
    at[dim].push_back({add_combined_loop(nest, window[dim].size), window[dim].window_dilation});
  }
  read_each_input(nest, op, at);
  return nest;
}

LoopNest dot_nest(const Instruction& op) {
  const auto& dims = op.attrs<DotAttrs>();
  const Shape& lhs = op.operand(0)->shape;
  const Shape& rhs = op.operand(1)->shape;
  LoopNest nest;
  Subscripts lhs_at(lhs.rank());
  Subscripts rhs_at(rhs.rank());
  for (size_t i = 0; i < dims.lhs_batch.size(); ++i) {
    const int64_t loop = add_result_loop(nest, nest.batch, lhs.dim(dims.lhs_batch[i]));
    lhs_at[dims.lhs_batch[i]] = rhs_at[dims.rhs_batch[i]] = {{loop}};
  }
  for (const int64_t dim : other_dims(lhs.rank(), joined(dims.lhs_batch, dims.lhs_contracting))) {
    lhs_at[dim] = {{add_result_loop(nest, nest.rows, lhs.dim(dim))}};
  }
  for (const int64_t dim : other_dims(rhs.rank(), joined(dims.rhs_batch, dims.rhs_contracting))) {
    rhs_at[dim] = {{add_result_loop(nest, nest.columns, rhs.dim(dim))}};
  }
  for (size_t i = 0; i < dims.lhs_contracting.size(); ++i) {
    const int64_t loop = add_combined_loop(nest, lhs.dim(dims.lhs_contracting[i]));
    lhs_at[dims.lhs_contracting[i]] = rhs_at[dims.rhs_contracting[i]] = {{loop}};
  }
  nest.reads = {{op.operand(0), lhs_at}, {op.operand(1), rhs_at}};
  return nest;
}

LoopNest convolution_nest(const Instruction& op) {
  const auto& dims = op.attrs<ConvolutionAttrs>();
  const int64_t groups = dims.feature_groups * dims.batch_groups;
  const int64_t outputs = op.shape.dim(dims.output_feature) / groups;
  const int64_t inputs = op.operand(1)->shape.dim(dims.kernel_input);
  LoopNest nest;
  Subscripts input_at(op.shape.rank());
  Subscripts kernel_at(op.shape.rank());
  for (int64_t dim = 0; dim < op.shape.rank(); ++dim) {
    if (dim == dims.output_feature) {
      const int64_t group = add_result_loop(nest, nest.batch, groups);
      kernel_at[dims.kernel_output] = {{group, outputs},
                                       {add_result_loop(nest, nest.columns, outputs)}};
      if (dims.batch_groups > 1) {
        input_at[dims.input_batch].push_back({group, op.shape.dim(dims.output_batch)});
      } else {
        input_at[dims.input_feature].push_back({group, inputs});
      }
      continue;
    }
    const int64_t loop = add_result_loop(nest, nest.rows, op.shape.dim(dim));
    if (dim == dims.output_batch) {
      input_at[dims.input_batch].push_back({loop});
    } else {
      const auto i = std::ranges::find(dims.output_spatial, dim) - dims.output_spatial.begin();
      input_at[dims.input_spatial[i]].push_back({loop, dims.window[i].stride});
    }
  }
  for (size_t i = 0; i < dims.window.size(); ++i) {
    const int64_t loop = add_combined_loop(nest, dims.window[i].size);
    input_at[dims.input_spatial[i]].push_back({loop, dims.window[i].window_dilation});
    kernel_at[dims.kernel_spatial[i]] = {{loop}};
  }
  const int64_t feature = add_combined_loop(nest, inputs);
  input_at[dims.input_feature].push_back({feature});
  kernel_at[dims.kernel_input] = {{feature}};
  nest.reads = {{op.operand(0), input_at}, {op.operand(1), kernel_at}};
  return nest;
}

// Vectors suit the right operand, whose loops are the result's last. They go to the left one if the
// right has too few columns to fill them, or if the left is a far larger array of narrow weights.
bool left_goes_in_vectors(const LoopNest& nest) {
  const int64_t left = nest.count(nest.rows);
  const int64_t right = nest.count(nest.columns);
  if (right < 8) return left > right;
  const Instruction& lhs = *nest.reads[0].array;
  return lhs.is(Op::convert) && lhs.operand(0)->type().bits < lhs.type().bits &&
         left >= 8 * right && right <= 4 * kFewRows && product(nest.combined) >= 512;
}

LoopNest oriented(LoopNest nest) {
  if (left_goes_in_vectors(nest)) {
    std::swap(nest.rows, nest.columns);
    std::swap(nest.reads[0], nest.reads[1]);
  }
  return nest;
}

}  // namespace

bool is_contraction(const Instruction& op) { return op.is(Op::dot) || op.is(Op::convolution); }

bool is_scan(const Instruction& op) {
  if (!op.is(Op::reduce_window)) return false;
  const Window& window = op.attrs<WindowAttrs>().window;
  int64_t running = 0;
  for (size_t dim = 0; dim < window.size(); ++dim) {
    if (window[dim] == WindowDim{}) continue;
    const int64_t size = op.operand(0)->shape.dims()[dim];
    const bool forward = window[dim] == WindowDim{.size = size, .pad_low = size - 1};
    const bool backward = window[dim] == WindowDim{.size = size, .pad_high = size - 1};
    if (!forward && !backward) return false;
    ++running;
  }
  return running == 1;
}

LoopNest loop_nest_of(const Instruction& op) {
  if (op.is(Op::reduce)) return reduce_nest(op);
  if (op.is(Op::reduce_window)) return reduce_window_nest(op);
  return oriented(op.is(Op::dot) ? dot_nest(op) : convolution_nest(op));
}

}  // namespace ulpine
