#include "ulpine/runtime/sort_words.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <bit>

#include "ulpine/kernel/builder.h"
#include "ulpine/kernel/codec.h"
#include "ulpine/runtime/kernel_cache.h"
#include "ulpine/runtime/threads.h"

namespace ulpine {
namespace {

using kernel::Value;

// vqsort takes about 370 ns however short the row, so short rows get a sorting network. Its code
// grows quickly with the registers that a row fills, and the largest takes many rows to repay.
constexpr int64_t kNetworkRegisters = 4;
constexpr int64_t kRowsForLargerNetwork = 1024;
constexpr double kNetworkNanosecondsPerWord = 0.5;
constexpr double kQuicksortNanosecondsPerWord = 3;

const hwy::Sorter& thread_sorter() {
  thread_local const hwy::Sorter sorter;
  return sorter;
}

// Orders each lane of a row against the lane whose number differs from its own by `flip`.
void order_pairs(std::vector<Value>& row, int flip) {
  const int lanes = row[0].lanes();
  const int upper = static_cast<int>(std::bit_floor<unsigned>(flip));
  const std::vector<Value> before = row;
  for (int i = 0; i < std::ssize(row); ++i) {
    const Value partner =
        shuffle(before[i ^ (flip / lanes)],
                kernel::lane_list(lanes, [&](int lane) { return lane ^ (flip % lanes); }));
    const Value low = min(before[i], partner);
    const Value high = max(before[i], partner);
    if (upper >= lanes) {
      row[i] = (i * lanes & upper) != 0 ? high : low;
    } else {
      row[i] = shuffle(low, high, kernel::lane_list(lanes, [&](int lane) {
                         return (lane & upper) != 0 ? lanes + lane : lane;
                       }));
    }
  }
}

// Batcher's bitonic sort of each row, in registers. A row is padded with the greatest word.
kernel::Kernel sorting_network(ElementType type, int length) {
  kernel::Builder builder(host_machine());
  const int padded = static_cast<int>(std::bit_ceil<unsigned>(length));
  const int lanes = std::min(padded, host_machine().vector_bits / type.bits);
  const kernel::Type vector = {kernel::value_scalar(type), lanes};
  builder.loop(builder.begin(), builder.end(), [&](Value number) {
    const auto at = [&](int buffer, int first) {
      const Value start = offset(builder.buffer(buffer), number * (length * type.bits / 8));
      return offset(start, first * type.bits / 8);
    };
    const auto count_from = [&](int first) { return std::min(lanes, length - first); };
    std::vector<Value> row(padded / lanes, splat(builder.constant(vector.scalar, -1), lanes));
    for (int first = 0; first < length; first += lanes) {
      const int count = count_from(first);
      const Value words = builder.load(vector, at(0, first), kernel::Memory::changing, count);
      row[first / lanes] = select(builder.iota(vector) < count, words, -1);
    }
    for (int size = 2; size <= padded; size *= 2) {
      order_pairs(row, size - 1);
      for (int distance = size / 4; distance > 0; distance /= 2) order_pairs(row, distance);
    }
    for (int first = 0; first < length; first += lanes) {
      builder.store(at(1, first), row[first / lanes], count_from(first));
    }
  });
  return builder.finish();
}

HostFunction bind_network(const Shape& shape, int64_t rows, int64_t length) {
  const auto network = load_kernel(sorting_network(shape.type(), static_cast<int>(length)));
  const double nanoseconds = static_cast<double>(shape.size()) * kNetworkNanosecondsPerWord;
  return [=](std::span<const Literal> operands, std::span<const Literal> results) {
    const std::array<void*, 2> buffers = {operands[0].data(), results[0].data()};
    parallel_for(rows, nanoseconds, [&](int64_t begin, int64_t end) {
      network->function()(buffers.data(), begin, end, nullptr);
    });
  };
}

template <typename Word>
HostFunction bind_quicksort(int64_t rows, int64_t length) {
  const double nanoseconds = static_cast<double>(rows * length) * kQuicksortNanosecondsPerWord;
  return [=](std::span<const Literal> operands, std::span<const Literal> results) {
    parallel_for(rows, nanoseconds, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const std::span words(reinterpret_cast<Word*>(results[0].data()) + row * length, length);
        std::copy_n(operands[0].data() + row * words.size_bytes(), words.size_bytes(),
                    std::as_writable_bytes(words).data());
        sort_words(words);
      }
    });
  };
}

}  // namespace

void sort_words(std::span<uint32_t> words) {
  thread_sorter()(words.data(), words.size(), hwy::SortAscending());
}

void sort_words(std::span<uint64_t> words) {
  thread_sorter()(words.data(), words.size(), hwy::SortAscending());
}

HostFunction bind_word_sort(const Shape& shape) {
  const int64_t length = shape.dims().back();
  const int64_t rows = shape.size() / length;
  const int64_t registers = ceil_div(length * shape.type().bits, host_machine().vector_bits);
  if (registers <= kNetworkRegisters * (rows >= kRowsForLargerNetwork ? 2 : 1)) {
    return bind_network(shape, rows, length);
  }
  return shape.type() == U32 ? bind_quicksort<uint32_t>(rows, length)
                             : bind_quicksort<uint64_t>(rows, length);
}

}  // namespace ulpine
