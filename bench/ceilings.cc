// What this machine can do at best, measured without ulpine. It prints one time, in seconds.
//
//     ceilings THREADS flops COUNT           to do that many f32 operations, all in FMAs
//     ceilings THREADS memory READ WRITTEN   to read and write that many bytes, again and again
//
// The threads never wait for each other between passes, so no real kernel has less to do.
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

namespace {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif
using Floats [[gnu::vector_size(kVectorBytes)]] = float;
using Words [[gnu::vector_size(kVectorBytes)]] = uint32_t;

constexpr int kRounds = 7;
constexpr double kRoundSeconds = 0.01;

// The compiler must compute `value`, and may assume nothing about it or memory afterwards.
template <typename T>
void keep(T& value) {
  asm volatile("" : "+m"(value) : : "memory");
}

using Pass = std::function<void(int thread)>;

double time_passes(int threads, int64_t passes, const Pass& pass) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::jthread> team;
  for (int thread = 0; thread < threads; ++thread) {
    team.emplace_back([&, thread] {
      for (int64_t i = 0; i < passes; ++i) pass(thread);
    });
  }
  team.clear();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// The median of several rounds, each long enough to hide starting the threads.
double seconds_per_pass(int threads, const Pass& pass) {
  int64_t passes = 1;
  while (time_passes(threads, passes, pass) < kRoundSeconds) passes *= 2;
  std::array<double, kRounds> rounds;
  std::ranges::generate(rounds, [&] { return time_passes(threads, passes, pass); });
  std::ranges::sort(rounds);
  return rounds[kRounds / 2] / static_cast<double>(passes);
}

double seconds_per_flop(int threads) {
  // Enough independent sums to hide an FMA's latency, and few enough for 16 registers.
  constexpr int kSums = 12, kSteps = 1 << 14;
  const double seconds = seconds_per_pass(threads, [](int) {
    std::array<Floats, kSums> start = {};
    Floats half = Floats{} + 0.5F;
    keep(start);
    keep(half);
    auto sums = start;
    for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll kSums
      for (Floats& sum : sums) sum = sum * half + half;
    }
    start = sums;
    keep(start);
  });
  return seconds / (2.0 * kSums * kSteps * threads * kVectorBytes / sizeof(float));
}

// One thread's part of an array, in huge pages.
class Region {
 public:
  static constexpr int64_t kBlock = 1024 / kVectorBytes;  // In vectors.

  explicit Region(int64_t bytes) : blocks_(bytes / (kBlock * kVectorBytes)) {
    constexpr int64_t kHugePage = 2 << 20;
    const int64_t size = (bytes / kHugePage + 1) * kHugePage;
    memory_.reset(static_cast<Words*>(std::aligned_alloc(kHugePage, size)));
    if (!memory_) throw std::bad_alloc();
    madvise(memory_.get(), size, MADV_HUGEPAGE);
    std::memset(memory_.get(), 1, size);
  }

  int64_t blocks() const { return blocks_; }

  // Visits a block's worth of vectors, taken in turn from `kStreams` equal parts of the region.
  template <int kStreams>
  void visit(int64_t block, auto visitor) const {
    constexpr int64_t kRun = kBlock / kStreams;
    Words* const first = memory_.get() + block * kRun;
    const int64_t apart = blocks_ * kRun;
#pragma GCC unroll kBlock
    for (int64_t i = 0; i < kBlock; ++i) visitor(first[i % kStreams * apart + i / kStreams]);
  }

 private:
  int64_t blocks_;
  std::unique_ptr<Words[], decltype(&std::free)> memory_{nullptr, std::free};
};

// Goes through both regions at an even pace, so that reads overlap writes.
template <int kStreams>
void stream(const Region& in, const Region& out) {
  Words sum = {};
  for (int64_t read = 0, written = 0; read < in.blocks() || written < out.blocks();) {
    if (read < in.blocks() && read * out.blocks() <= written * in.blocks()) {
      in.visit<kStreams>(read++, [&](const Words& words) { sum ^= words; });
    } else {
      out.visit<kStreams>(written++, [&](Words& words) { words = sum; });
    }
  }
  Words result = sum;
  keep(result);
}

double seconds_to_stream(int threads, int64_t read, int64_t written) {
  std::vector<Region> in, out;
  for (int thread = 0; thread < threads; ++thread) {
    in.emplace_back(read / threads);
    out.emplace_back(written / threads);
  }
  // Some prefetchers do best on one stream and some on several.
  return std::min(seconds_per_pass(threads, [&](int i) { stream<1>(in[i], out[i]); }),
                  seconds_per_pass(threads, [&](int i) { stream<4>(in[i], out[i]); }));
}

}  // namespace

int main(int count, char** words) {
  const std::string job = count > 2 ? words[2] : "";
  const int threads = count > 2 ? std::atoi(words[1]) : 0;
  if (threads > 0 && job == "flops" && count == 4) {
    std::printf("%g\n", std::atof(words[3]) * seconds_per_flop(threads));
  } else if (threads > 0 && job == "memory" && count == 5) {
    std::printf("%g\n", seconds_to_stream(threads, std::atoll(words[3]), std::atoll(words[4])));
  } else {
    std::fputs("usage: ceilings THREADS (flops COUNT | memory READ WRITTEN)\n", stderr);
    return 2;
  }
}
