// sort and topk. Both are stable.
#include <algorithm>
#include <functional>

#include "ulpine/eval/ops.h"
#include "ulpine/eval/scalar.h"
#include "ulpine/eval/scalar_function.h"

namespace ulpine::eval {
namespace {

// A merge sort. Unlike std::stable_sort, it gives a permutation even if `less` is not an order.
void merge_sort(Dims& positions, const std::function<bool(int64_t, int64_t)>& less) {
  const int64_t count = std::ssize(positions);
  Dims merged(count);
  for (int64_t run = 1; run < count; run *= 2) {
    for (int64_t left = 0; left < count; left += 2 * run) {
      const int64_t middle = std::min(left + run, count);
      const int64_t end = std::min(middle + run, count);
      for (int64_t out = left, a = left, b = middle; out < end; ++out) {
        const bool takes_second = a == middle || (b < end && less(positions[b], positions[a]));
        merged[out] = positions[takes_second ? b++ : a++];
      }
    }
    std::swap(positions, merged);
  }
}

}  // namespace

Literal sort(const Instruction& op, Literals operands) {
  ScalarFunction comparator(*op.called[0]);
  std::vector<Element> arguments(2 * operands.size());
  const auto less = [&](int64_t a, int64_t b) {
    for (size_t i = 0; i < operands.size(); ++i) {
      arguments[2 * i] = element_at(operands[i], a);
      arguments[2 * i + 1] = element_at(operands[i], b);
    }
    return comparator(arguments)[0].code != 0;
  };

  const Shape& shape = operands[0].shape();
  const int64_t dim = op.attrs<SortAttrs>().dim;
  const Dims strides = shape.strides();
  Dims lines = shape.dims();
  lines[dim] = 1;
  std::vector<Literal> results;
  for (const Literal& operand : operands) results.push_back(new_array(operand.shape()));
  for_each_index(lines, [&](const Dims& first, int64_t) {
    Dims line = dims_between(0, shape.dim(dim));
    for (int64_t& position : line) position = offset_of(first, strides) + position * strides[dim];
    Dims sorted = line;
    merge_sort(sorted, less);
    for (size_t i = 0; i < operands.size(); ++i) {
      for (size_t k = 0; k < line.size(); ++k) {
        set_element(results[i], line[k], element_at(operands[i], sorted[k]));
      }
    }
  });
  return pack_results(op.shape, std::move(results));
}

Literal topk(const Instruction& op, const Literal& x) {
  const auto [k, largest] = op.attrs<TopKAttrs>();
  const CompareAttrs before = {largest ? Direction::gt : Direction::lt, /*total_order=*/true};
  const int64_t length = x.shape().dims().back();
  Literal values = new_array(op.shape.elements()[0]);
  Literal indices = new_array(op.shape.elements()[1]);
  for (int64_t row = 0; row * k < values.size(); ++row) {
    Dims sorted = dims_between(row * length, (row + 1) * length);
    merge_sort(sorted, [&](int64_t a, int64_t b) {
      return compare(before, x.type(), element_at(x, a), element_at(x, b));
    });
    for (int64_t i = 0; i < k; ++i) {
      set_element(values, row * k + i, element_at(x, sorted[i]));
      indices.set_code(row * k + i, sorted[i] - row * length);
    }
  }
  return Literal::tuple({values, indices});
}

}  // namespace ulpine::eval
