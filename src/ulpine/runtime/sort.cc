#include "ulpine/runtime/sort.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ulpine/array/bits.h"
#include "ulpine/kernel/builder.h"
#include "ulpine/kernel/codec.h"
#include "ulpine/kernel/scalar_call.h"
#include "ulpine/passes/sort_keys.h"
#include "ulpine/runtime/kernel_cache.h"
#include "ulpine/runtime/sort_words.h"
#include "ulpine/runtime/threads.h"

namespace ulpine {
namespace {

using kernel::Scalar;
using kernel::Value;

constexpr double kNanosecondsPerComparison = 4;

Value load_sorted_element(ElementType type, Value array, Value position) {
  const auto load = [&](Scalar scalar, Value byte) {
    return array.builder().load({scalar}, offset(array, byte), kernel::Memory::fixed);
  };
  const int bits = type.storage_bits();
  if (bits >= 8) {
    return kernel::decode(type, load(kernel::integer_scalar(bits, false), position * (bits / 8)));
  }
  const Value first_bit = position * bits;
  const Value low = cast(load(Scalar::u8, first_bit >> 3), Scalar::u32);
  const Value high = cast(load(Scalar::u8, (first_bit + (bits - 1)) >> 3), Scalar::u32);
  return kernel::decode(type, (low | high << 8) >> cast(first_bit & 7, Scalar::u32));
}

// Compares the elements at the positions `begin` and `end`, and leaves a bool in its scratch.
kernel::Kernel comparison_kernel(const Instruction& sort) {
  kernel::Builder builder(host_machine());
  std::vector<Value> arguments;
  for (int64_t i = 0; i < std::ssize(sort.operands); ++i) {
    for (const Value position : {builder.begin(), builder.end()}) {
      arguments.push_back(
          load_sorted_element(sort.operand(i)->type(), builder.buffer(i), position));
    }
  }
  const Value comes_first = kernel::apply_computation(*sort.called[0], arguments)[0];
  builder.store(builder.scratch(1), cast(comes_first, Scalar::u8));
  return builder.finish();
}

// Unlike the library's sorts, this stays in bounds and ends even if `less` is not an order.
void merge_positions(Dims& positions, Dims& spare, const auto& less) {
  const int64_t count = std::ssize(positions);
  for (int64_t run = 1; run < count; run *= 2) {
    int64_t* out = spare.data();
    for (int64_t first = 0; first < count; first += 2 * run) {
      int64_t* left = positions.data() + first;
      int64_t* const middle = positions.data() + std::min(first + run, count);
      int64_t* const last = positions.data() + std::min(first + 2 * run, count);
      int64_t* right = middle;
      while (left != middle && right != last) *out++ = less(*right, *left) ? *right++ : *left++;
      out = std::copy(right, last, std::copy(left, middle, out));
    }
    std::swap(positions, spare);
  }
}

// Sorts by any comparator. A line is the elements that differ only in the sorted dimension.
class MergeSort {
 public:
  explicit MergeSort(const Instruction& op) : comparison_(load_kernel(comparison_kernel(op))) {
    const Dims& sizes = op.operand(0)->shape.dims();
    const int64_t dim = op.attrs<SortAttrs>().dim;
    length_ = sizes[dim];
    stride_ = product(std::span(sizes).subspan(dim + 1));
    // Neighbouring lines of packed elements share bytes.
    may_use_threads_ = std::ranges::none_of(
        op.operands, [](const Instruction* operand) { return operand->type().is_sub_byte(); });
  }

  void operator()(std::span<const Literal> operands, std::span<const Literal> results) const {
    const auto size = static_cast<double>(operands[0].size());
    const double nanoseconds = size * std::log2(length_) * kNanosecondsPerComparison;
    parallel_for(operands[0].size() / length_, may_use_threads_ ? nanoseconds : 0,
                 [&](int64_t begin, int64_t end) { sort_lines(operands, results, begin, end); });
  }

 private:
  void sort_lines(std::span<const Literal> operands, std::span<const Literal> results,
                  int64_t begin, int64_t end) const {
    std::vector<void*> buffers;
    for (const Literal& operand : operands) buffers.push_back(operand.data());
    Dims positions(length_);
    Dims spare(length_);
    for (int64_t line = begin; line < end; ++line) {
      const int64_t first = line / stride_ * stride_ * length_ + line % stride_;
      for (int64_t i = 0; i < length_; ++i) positions[i] = first + i * stride_;
      merge_positions(positions, spare, [&, compare = comparison_->function()](auto a, auto b) {
        bool comes_first = false;
        compare(buffers.data(), a, b, &comes_first);
        return comes_first;
      });
      for (size_t k = 0; k < operands.size(); ++k) {
        const int bits = operands[k].type().storage_bits();
        for (int64_t i = 0; i < length_; ++i) {
          store_field(results[k].data(), first + i * stride_, bits,
                      load_field(operands[k].data(), positions[i], bits));
        }
      }
    }
  }

  std::shared_ptr<const LoadedKernel> comparison_;
  int64_t length_, stride_;
  bool may_use_threads_;
};

}  // namespace

HostFunction bind_sort(const Instruction& op) {
  if (op.operand(0)->shape.size() == 0) return [](auto, auto) {};
  return is_word_sort(op) ? bind_word_sort(op.shape) : MergeSort(op);
}

}  // namespace ulpine
