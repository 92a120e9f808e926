// The ops that fold elements with a computation. Each folds in row-major order, except that a
// running total from the end of a dimension starts there.
#include <algorithm>
#include <array>
#include <optional>

#include "ulpine/eval/accumulator.h"
#include "ulpine/eval/ops.h"
#include "ulpine/eval/window.h"

namespace ulpine::eval {
namespace {

// For a reduce or reduce-window, whose operands are the inputs and then their initial values.
Accumulator start_reduction(const Instruction& op, Literals operands, const Dims& sizes) {
  const size_t count = operands.size() / 2;
  std::vector<Literal> initial;
  for (const Literal& value : operands.last(count)) initial.push_back(broadcast(value, sizes, {}));
  return {*op.called[0], initial, operands.first(count)};
}

// A window that covers everything up to each element along one dimension, or everything from it on.
struct RunningTotal {
  int64_t dim;
  bool is_from_end;
};

std::optional<RunningTotal> as_running_total(const Window& window, const Dims& sizes) {
  for (int64_t dim = 0; dim < std::ssize(sizes); ++dim) {
    for (const bool is_from_end : {false, true}) {
      Window running(sizes.size());
      running[dim].size = sizes[dim];
      (is_from_end ? running[dim].pad_high : running[dim].pad_low) = sizes[dim] - 1;
      if (window == running) return RunningTotal{dim, is_from_end};
    }
  }
  return std::nullopt;
}

// Folding each of those windows afresh would take quadratic time.
void fold_running_total(RunningTotal total, const Shape& shape, Accumulator& accumulator) {
  const int64_t last = shape.size() - 1;
  const int64_t stride = shape.strides()[total.dim];
  for_each_index(shape.dims(), [&](const Dims& index, int64_t position) {
    const int64_t target = total.is_from_end ? last - position : position;
    const int64_t previous = total.is_from_end ? target + stride : target - stride;
    if (index[total.dim] > 0) accumulator.continue_from(target, previous);
    accumulator.combine(target, target, total.is_from_end);
  });
}

}  // namespace

Literal reduce(const Instruction& op, Literals operands) {
  const Shape& input = operands[0].shape();
  Dims kept_sizes = input.dims();
  for (const int64_t dim : op.dims()) kept_sizes[dim] = 1;
  Dims result_strides = input.with_dims(kept_sizes).strides();
  for (const int64_t dim : op.dims()) result_strides[dim] = 0;

  Accumulator accumulator = start_reduction(op, operands, op.shape.leaves()[0].dims());
  for_each_index(input.dims(), [&](const Dims& index, int64_t position) {
    accumulator.combine(offset_of(index, result_strides), position);
  });
  return accumulator.finish(op.shape);
}

Literal reduce_window(const Instruction& op, Literals operands) {
  const Window& window = op.attrs<WindowAttrs>().window;
  const Dims sizes = op.shape.leaves()[0].dims();
  Accumulator accumulator = start_reduction(op, operands, sizes);
  if (const auto total = as_running_total(window, operands[0].shape().dims())) {
    fold_running_total(*total, operands[0].shape(), accumulator);
    return accumulator.finish(op.shape);
  }
  for_each_index(sizes, [&](const Dims& index, int64_t position) {
    for (const Tap& tap : window_taps(window, operands[0].shape().dims(), index)) {
      accumulator.combine(position, tap.array);
    }
  });
  return accumulator.finish(op.shape);
}

Literal select_and_scatter(const Instruction& op, Literals operands) {
  const Literal& x = operands[0];
  const Window& window = op.attrs<WindowAttrs>().window;
  ScalarFunction keeps_first(*op.called[0]);
  const std::array initial = {broadcast(operands[2], op.shape.dims(), {})};
  Accumulator accumulator(*op.called[1], initial, operands.subspan(1, 1));
  for_each_index(operands[1].shape().dims(), [&](const Dims& index, int64_t position) {
    const std::vector<Tap> taps = window_taps(window, x.shape().dims(), index);
    if (taps.empty()) return;
    int64_t selected = taps[0].array;
    for (const Tap& tap : std::span(taps).subspan(1)) {
      const std::array pair = {element_at(x, selected), element_at(x, tap.array)};
      if (keeps_first(pair)[0].code == 0) selected = tap.array;
    }
    accumulator.combine(selected, position);
  });
  return accumulator.finish(op.shape);
}

}  // namespace ulpine::eval
