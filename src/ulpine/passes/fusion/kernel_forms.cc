#include "ulpine/passes/fusion/kernel_forms.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ulpine/hlo/combiner.h"
#include "ulpine/hlo/rewrite.h"
#include "ulpine/passes/fusion/block_dots.h"
#include "ulpine/passes/fusion/loop_nest.h"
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

Instruction* pad_before_reduce_window(Builder& b, const Instruction& op) {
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

Instruction* plain_convolution(Builder& b, const Instruction& op) {
  ConvolutionAttrs attrs = op.attrs<ConvolutionAttrs>();
  const PadAttrs padding = take_padding(attrs.window, attrs.input_spatial, op.shape.rank());
  Dims reversed;
  for (size_t i = 0; i < attrs.window.size(); ++i) {
    if (std::exchange(attrs.window[i].reversed, false)) reversed.push_back(attrs.kernel_spatial[i]);
  }
  // Values move while they are narrow, if their type has the zero that padding needs.
  Instruction* input = before_widening(op.operand(0));
  if (!input->type().has_zero) input = op.operand(0);
  input = b.pad(input, b.scalar(input->type(), 0), padding);
  Instruction* kernel = b.reverse(before_widening(op.operand(1)), reversed);
  if (op.shape.dim(attrs.output_feature) >= 8 * attrs.feature_groups * attrs.batch_groups) {
    return convolve_features_last(b, input, kernel, attrs, op.shape);
  }
  return convolve(b, input, kernel, attrs, op.shape);
}

// What the weights of a dot are decoded from, along their last dimension.
struct PackedWeights {
  int bits = 64;      // Of the narrowest array.
  int64_t block = 0;  // How many elements in a row share their scales.
};

void inspect_weights(const Instruction& op, int depth, PackedWeights& found) {
  if (op.is(Op::broadcast)) {
    const bool is_scale = !op.dims().empty() && op.dims().back() < op.shape.rank() - 1;
    if (is_scale) found.block = std::gcd(found.block, op.shape.dims().back());
    return;
  }
  found.bits = std::min(found.bits, op.type().storage_bits());
  const bool in_order = is_elementwise(op.op) || op.is(Op::reshape);
  // A narrowing convert starts a value that is not yet in memory.
  const bool narrows = op.is(Op::convert) && op.type().is_sub_byte();
  if (!in_order || narrows || depth == 0) return;
  for (const Instruction* operand : op.operands) inspect_weights(*operand, depth - 1, found);
}

// Splits dimension `dim` of x into blocks of ways * kLanes, and puts every ways-th element
// together.
constexpr int64_t kInterleavedLanes = 16;

Instruction* deinterleave(Builder& b, Instruction* x, int64_t ways) {
  Dims sizes = x->shape.dims();
  const int64_t last = x->shape.rank() - 1;
  sizes[last] /= ways * kInterleavedLanes;
  x = b.reshape(x, joined(sizes, Dims{kInterleavedLanes, ways}));
  return b.transpose(x, joined(dims_between(0, last + 1), Dims{last + 2, last + 1}));
}

// A vector of packed weights is cheapest to unpack as one field from each of 16 words: a load and
// then a shift for each field. That reorders the sum, so the other operand is reordered to match.
Instruction* interleave_packed_dot(Builder& b, const Instruction& op) {
  DotAttrs attrs = op.attrs<DotAttrs>();
  const int64_t lhs_last = op.operand(0)->shape.rank() - 1;
  const int64_t rhs_last = op.operand(1)->shape.rank() - 1;
  if (attrs.lhs_contracting != Dims{lhs_last} || attrs.rhs_contracting != Dims{rhs_last})
    return nullptr;
  const LoopNest nest = loop_nest_of(op);
  if (nest.count(nest.rows) > kFewRows || nest.count(nest.columns) < 64) return nullptr;

  PackedWeights weights = {.block = nest.combined[0]};
  inspect_weights(*nest.reads[1].array, 12, weights);
  if (weights.bits > 4 || weights.bits == 3 || weights.block % (2 * kInterleavedLanes) != 0)
    return nullptr;
  const int64_t ways = std::gcd(weights.block / kInterleavedLanes, 8);
  if (ways * weights.bits < 8) return nullptr;

  attrs.lhs_contracting = dims_between(lhs_last, lhs_last + 3);
  attrs.rhs_contracting = dims_between(rhs_last, rhs_last + 3);
  Instruction* lhs = deinterleave(b, op.operand(0), ways);
  return b.dot(lhs, deinterleave(b, op.operand(1), ways), attrs, op.type());
}

// Each operand of a concatenate costs a loop to compile. In a tree, equal branches compile once.
Instruction* concatenate_in_a_tree(Builder& b, const Instruction& op) {
  constexpr int64_t kBranches = 32;
  if (std::ssize(op.operands) <= kBranches) return nullptr;
  Instructions level = op.operands;
  while (level.size() > 1) {
    Instructions next;
    for (auto first = level.begin(); first != level.end();) {
      const auto last = first + std::min<int64_t>(kBranches, level.end() - first);
      next.push_back(b.concatenate({first, last}, op.dims()[0]));
      first = last;
    }
    level = std::move(next);
  }
  return level[0];
}

}  // namespace

bool rewrite_to_kernel_forms(Computation& computation, DotUnits units) {
  const bool reshaped = rewrite(computation, [&](Builder& b, Instruction& op) -> Instruction* {
    if (op.is(Op::reduce_window) && !is_scan(op)) return pad_before_reduce_window(b, op);
    if (op.is(Op::convolution)) return plain_convolution(b, op);
    if (op.is(Op::dot)) {
      Instruction* expanded = expand_block_dot(b, op, units);
      return expanded != nullptr ? expanded : interleave_packed_dot(b, op);
    }
    if (op.is(Op::concatenate)) return concatenate_in_a_tree(b, op);
    return nullptr;
  });
  const bool narrowed = rewrite(computation, [&](Builder& b, Instruction& op) {
    return is_contraction(op) ? narrow_contraction(b, op, units) : nullptr;
  });
  return reshaped || narrowed;
}

}  // namespace ulpine
