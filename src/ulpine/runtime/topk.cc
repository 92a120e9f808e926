// topk in one pass over each row. Once the best k so far are known, few later keys can beat the
// last of them, so most of the row is only compared against that bound, a group at a time.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "ulpine/passes/sort_keys.h"
#include "ulpine/runtime/sort.h"
#include "ulpine/runtime/sort_words.h"
#include "ulpine/runtime/threads.h"

namespace ulpine {
namespace {

constexpr int64_t kKeysPerGroup = 16;
// Up to this k, inserting each candidate is quicker than sorting them in batches.
constexpr int64_t kMaxInsertedK = 24;
constexpr double kNanosecondsPerKey = 0.1;
constexpr double kNanosecondsPerKept = 30;

bool group_has_key_below(const uint32_t* keys, uint32_t bound) {
  using Keys = uint32_t __attribute__((vector_size(16)));
  const auto below = [&](int first) {
    Keys four;
    std::memcpy(&four, keys + first, sizeof(four));
    return four < bound;
  };
  const auto halves =
      std::bit_cast<std::array<uint64_t, 2>>(below(0) | below(4) | below(8) | below(12));
  return (halves[0] | halves[1]) != 0;
}

// Finds the k least keys of a row. A candidate is a key above its position, so that ties go to the
// first.
class LeastKeys {
 public:
  explicit LeastKeys(int64_t k)
      : k_(k), batch_(k <= kMaxInsertedK ? k : std::max<int64_t>(2 * k, 256 - kKeysPerGroup)) {
    candidates_.resize(batch_ + kKeysPerGroup);
  }

  // The winning candidates, in order.
  std::span<const uint64_t> select(std::span<const uint32_t> row) {
    const int64_t length = std::ssize(row);
    const auto candidate = [&](int64_t i) { return uint64_t{row[i]} << 32 | i; };
    uint64_t* const candidates = candidates_.data();
    int64_t count = std::min(batch_, length);
    for (int64_t i = 0; i < count; ++i) candidates[i] = candidate(i);
    int64_t first = count;
    uint32_t bound = keep_least(0, std::exchange(count, k_));
    for (; first < length; first += kKeysPerGroup) {
      const int64_t last = std::min(first + kKeysPerGroup, length);
      if (last - first == kKeysPerGroup && !group_has_key_below(&row[first], bound)) continue;
      for (int64_t i = first; i < last; ++i) {
        candidates[count] = candidate(i);
        count += row[i] < bound ? 1 : 0;
      }
      if (count > batch_) bound = keep_least(k_, std::exchange(count, k_));
    }
    if (count > k_) keep_least(k_, count);
    return std::span(candidates_).first(k_);
  }

 private:
  // Puts the k least of `count` candidates first, given that the first `sorted` are in order.
  // Returns the key of the last of them.
  uint32_t keep_least(int64_t sorted, int64_t count) {
    uint64_t* const candidates = candidates_.data();
    if (k_ > kMaxInsertedK) {
      sort_words(std::span(candidates, count));
    } else {
      for (int64_t next = sorted; next < count; ++next) insert(next);
    }
    return candidates[k_ - 1] >> 32;
  }

  // Takes no branch on the data, since none could be predicted.
  void insert(int64_t next) {
    uint64_t* const candidates = candidates_.data();
    const uint64_t added = candidates[next];
    if (next < k_) candidates[next] = UINT64_MAX;
    for (int64_t i = std::min(next, k_ - 1); i > 0; --i) {
      candidates[i] = std::max(candidates[i - 1], std::min(candidates[i], added));
    }
    candidates[0] = std::min(candidates[0], added);
  }

  int64_t k_;
  int64_t batch_;  // Candidates gather until there are more than this.
  std::vector<uint64_t> candidates_;
};

}  // namespace

HostFunction bind_topk(const Instruction& op) {
  if (!is_word_topk(op))
    throw InternalError(op.location, "topk: the pass sort-by-keys has not run");
  const int64_t k = op.attrs<TopKAttrs>().k;
  const int64_t length = op.operand(0)->shape.dims().back();
  const int64_t rows = op.operand(0)->shape.size() / length;
  const double nanoseconds = static_cast<double>(rows * length) * kNanosecondsPerKey +
                             static_cast<double>(rows * k) * kNanosecondsPerKept;
  return [=](std::span<const Literal> operands, std::span<const Literal> results) {
    const auto words = [](const Literal& array) {
      return std::span(reinterpret_cast<uint32_t*>(array.data()), array.size());
    };
    const std::span rows_of_keys = words(operands[0]);
    const std::span keys = words(results[0]);
    const std::span positions = words(results[1]);
    parallel_for(rows, nanoseconds, [&](int64_t begin, int64_t end) {
      LeastKeys least(k);
      for (int64_t row = begin, out = begin * k; row < end; ++row) {
        for (const uint64_t winner : least.select(rows_of_keys.subspan(row * length, length))) {
          keys[out] = winner >> 32;
          positions[out++] = static_cast<uint32_t>(winner);
        }
      }
    });
  };
}

}  // namespace ulpine
