#include "ulpine/passes/fusion/window_forms.h"

#include <utility>

#include "ulpine/hlo/combiner.h"
#include "ulpine/passes/fusion/narrow_dots.h"

namespace ulpine {
namespace {

// Moves the padding and base dilation of `window`, which runs along `dims`, into a pad's
// attributes.
PadAttrs take_padding(Window& window, const Dims& dims, int64_t rank) {
  PadAttrs padding = {Dims(rank), Dims(rank), Dims(rank)};
  for (size_t i = 0; i < window.size(); ++i) {
    padding.low[dims[i]] = std::exchange(window[i].pad_low, 0);
    padding.high[dims[i]] = std::exchange(window[i].pad_high, 0);
    padding.interior[dims[i]] = std::exchange(window[i].base_dilation, 1) - 1;
  }
  return padding;
}

// What stands for padding, which must not count. A sum's initial value need not be neutral.
Instruction* neutral_term(Builder& b, const Instruction& op, int64_t result) {
  Instruction* initial = op.operand(std::ssize(op.operands) / 2 + result);
  const std::optional<Op> combines = combining_op(*op.called[0], result);
  if (combines == Op::multiply) return b.scalar(initial->type(), 1);
  return combines == Op::add || combines == Op::xor_ ? b.scalar(initial->type(), -0.0) : initial;
}

Instruction* convolve(Builder& b, Instruction* input, Instruction* kernel,
                      const ConvolutionAttrs& attrs, const Shape& result) {
  return b.add(Op::convolution, result,
               {b.convert(input, result.type()), b.convert(kernel, result.type())}, attrs);
}

// With enough output features a convolution is a matrix product, whose vectors run along them. So
// features go last in every array, and the transposes fuse with their neighbours.
Instruction* convolve_features_last(Builder& b, Instruction* input, Instruction* kernel,
                                    ConvolutionAttrs attrs, const Shape& result) {
  const Dims output_order =
      joined(Dims{attrs.output_batch}, attrs.output_spatial, Dims{attrs.output_feature});
  input = b.transpose(
      input, joined(Dims{attrs.input_batch}, attrs.input_spatial, Dims{attrs.input_feature}));
  kernel = b.transpose(kernel,
                       joined(attrs.kernel_spatial, Dims{attrs.kernel_input, attrs.kernel_output}));

  const int64_t last = result.rank() - 1;
  attrs.input_batch = attrs.output_batch = 0;
  attrs.input_spatial = attrs.output_spatial = dims_between(1, last);
  attrs.input_feature = attrs.output_feature = attrs.kernel_output = last;
  attrs.kernel_spatial = dims_between(0, last - 1);
  attrs.kernel_input = last - 1;
  const Shape shape = result.with_dims(pick(result.dims(), output_order));

  Dims back(output_order.size());
  for (int64_t i = 0; i <= last; ++i) back[output_order[i]] = i;
  return b.transpose(convolve(b, input, kernel, attrs, shape), back);
}

Instruction* convolve_any_window(Builder& b, Instruction* input, Instruction* kernel,
                                 ConvolutionAttrs attrs, const Shape& result);

// `x` at start, start + stride, ... along `dim`, up to `limit`.
Instruction* slice_along(Builder& b, Instruction* x, int64_t dim, int64_t start, int64_t limit,
                         int64_t stride) {
  SliceAttrs slice = {Dims(x->shape.rank()), x->shape.dims(), Dims(x->shape.rank(), 1)};
  slice.starts[dim] = start;
  slice.limits[dim] = limit;
  slice.strides[dim] = stride;
  return b.slice(x, slice.starts, slice.limits, slice.strides);
}

// A transposed convolution spreads its input out, so that most taps meet holes. But every n-th
// output meets the input with the same taps: each such phase is a convolution of its own, without
// holes.
Instruction* convolve_by_phases(Builder& b, Instruction* input, Instruction* kernel,
                                ConvolutionAttrs attrs, const Shape& result, size_t spatial) {
  const WindowDim whole = attrs.window[spatial];
  const int64_t phases = whole.base_dilation;
  const int64_t dim = attrs.output_spatial[spatial];
  Dims sizes = result.dims();
  sizes[dim] = ceil_div(sizes[dim], phases);
  Dims stacked = sizes;
  stacked.insert(stacked.begin() + dim + 1, 1);

  Instructions parts;
  for (int64_t phase = 0; phase < phases; ++phase) {
    const int64_t pad_low = floor_div(whole.pad_low - phase, phases);
    const int64_t first_tap = whole.pad_low - phase - pad_low * phases;
    const int64_t taps = ceil_div(whole.size - first_tap, phases);
    const int64_t pad_high =
        sizes[dim] + taps - 1 - pad_low - input->shape.dim(attrs.input_spatial[spatial]);
    attrs.window[spatial] = {.size = taps, .pad_low = pad_low, .pad_high = pad_high};
    Instruction* own_taps =
        slice_along(b, kernel, attrs.kernel_spatial[spatial], first_tap, whole.size, phases);
    parts.push_back(b.reshape(
        convolve_any_window(b, input, own_taps, attrs, result.with_dims(sizes)), stacked));
  }
  sizes[dim] *= phases;
  return slice_along(b, b.reshape(b.concatenate(parts, dim + 1), sizes), dim, 0, result.dim(dim),
                     1);
}

Instruction* convolve_any_window(Builder& b, Instruction* input, Instruction* kernel,
                                 ConvolutionAttrs attrs, const Shape& result) {
  // Each phase takes a kernel to compile, which only a large product repays.
  const int64_t features = result.dim(attrs.output_feature);
  const bool is_large = result.size() / features > (1 << 24) / kernel->shape.size();
  for (size_t i = 0; i < attrs.window.size() && is_large; ++i) {
    const WindowDim& w = attrs.window[i];
    if (w.base_dilation > 1 && w.base_dilation <= std::min<int64_t>(w.size, 4) && w.stride == 1 &&
        w.window_dilation == 1) {
      return convolve_by_phases(b, input, kernel, attrs, result, i);
    }
  }
  input = b.pad(input, b.scalar(input->type(), 0),
                take_padding(attrs.window, attrs.input_spatial, result.rank()));
  const bool is_product = features >= 8 * attrs.feature_groups * attrs.batch_groups;
  return is_product ? convolve_features_last(b, input, kernel, attrs, result)
                    : convolve(b, input, kernel, attrs, result);
}

}  // namespace

Instruction* plain_reduce_window(Builder& b, const Instruction& op) {
  WindowAttrs attrs = op.attrs<WindowAttrs>();
  const int64_t rank = std::ssize(attrs.window);
  const PadAttrs padding = take_padding(attrs.window, dims_between(0, rank), rank);
  if (attrs == op.attrs<WindowAttrs>()) return nullptr;
  Instructions operands = op.operands;
  const size_t inputs = operands.size() / 2;
  for (size_t i = 0; i < inputs; ++i) {
    operands[i] = b.pad(operands[i], neutral_term(b, op, static_cast<int64_t>(i)), padding);
  }
  return b.add(Op::reduce_window, op.shape, operands, attrs, op.called);
}

Instruction* plain_convolution(Builder& b, const Instruction& op) {
  ConvolutionAttrs attrs = op.attrs<ConvolutionAttrs>();
  Dims reversed;
  for (size_t i = 0; i < attrs.window.size(); ++i) {
    if (std::exchange(attrs.window[i].reversed, false)) reversed.push_back(attrs.kernel_spatial[i]);
  }
  // Values move while they are narrow, if their type has the zero that padding needs.
  Instruction* input = before_widening(op.operand(0));
  if (!input->type().has_zero) input = op.operand(0);
  return convolve_any_window(b, input, b.reverse(before_widening(op.operand(1)), reversed), attrs,
                             op.shape);
}

}  // namespace ulpine
