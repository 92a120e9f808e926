// Vectors hold one element from each of several lines. A line that is long or alone is split into
// many short ones, and one with a large prime factor is padded to a length that has none.
#include "ulpine/host/fft/dft.h"

#include <algorithm>
#include <cmath>

#include "ulpine/host/fft/roots.h"
#include "ulpine/host/fft/vector_routines.h"
#include "ulpine/host/fft/work_area.h"

namespace ulpine::host {
namespace {

// With 64-byte vectors, such lines fill half a megabyte of cache.
constexpr int64_t kLongestDirectRow = 4096;
constexpr int64_t kShortestSplit = 256;

// Their product falls short of `length` if it has a prime factor that no butterfly takes.
Dims radices_of(int64_t length) {
  Dims radices;
  const auto take = [&](int64_t radix) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  };
  for (const int64_t radix : {8, 4, 2}) take(radix);
  for (int64_t radix = 3; radix <= kLargestRadix; radix += 2) take(radix);
  return radices;
}

// The greatest divisor that is at most the square root.
int64_t middle_divisor(int64_t length) {
  auto divisor = static_cast<int64_t>(std::sqrt(length));
  while (length % divisor != 0) --divisor;
  return divisor;
}

// The least length from `length` up that is 8, 9, 10, 12, 14 or 15 times a power of two.
int64_t quick_length(int64_t length) {
  for (int64_t power = 1;; power *= 2) {
    for (const int64_t factor : {8, 9, 10, 12, 14, 15}) {
      if (factor * power >= length) return factor * power;
    }
  }
}

template <typename Real>
void multiply(Lines<Real> in, std::span<const std::complex<Real>> factors, Lines<Real> out,
              int64_t count) {
  for (int64_t line = 0; line < count; ++line) {
    VectorRoutines<Real>::for_this_cpu().multiply(in.from(line), factors, out.from(line));
  }
}

template <typename Real>
RadixPlan<Real> plan_radices(const DftRequest& request) {
  const int64_t length = request.length;
  const Roots root(length, Direction::forward);
  RadixPlan<Real> plan = {.positions = {0}, .scale = static_cast<Real>(request.scale)};
  for (const int64_t radix : radices_of(length)) {
    const int64_t parts = std::ssize(plan.positions), spacing = length / parts / radix;
    RadixPass<Real>& pass = plan.passes.emplace_back(RadixPass<Real>{int(radix), spacing});
    for (int64_t k = 0; k < radix; ++k) pass.roots.emplace_back(root(k * spacing * parts));
    for (int64_t i = 0; i < spacing; ++i) {
      for (int64_t k = 1; k < radix; ++k) pass.twiddles.emplace_back(root(i * k * parts));
    }
    for (int64_t i = parts; i < radix * parts; ++i) {
      plan.positions.push_back(plan.positions[i - parts] + spacing);
    }
  }
  // An inverse transform is a forward one at negated frequencies.
  if (request.direction == Direction::inverse) {
    std::reverse(plan.positions.begin() + 1, plan.positions.end());
  }
  return plan;
}

template <typename Real>
Dft<Real> plan_direct(const DftRequest& request) {
  const auto& routines = VectorRoutines<Real>::for_this_cpu();
  auto run = [&routines, plan = plan_radices<Real>(request)](Lines<Real> in, Lines<Real> out,
                                                             int64_t count, const ParallelFor&) {
    routines.transform(plan, in, out, count);
  };
  const double steps = static_cast<double>(request.length) * (4 + std::log2(request.length));
  return {std::move(run), routines.lanes, steps / routines.lanes};
}

// Cooley and Tukey: see the line as a matrix, transform its columns, multiply by twiddle factors,
// transform its rows, and read the result by columns.
template <typename Real>
class SplitDft {
 public:
  explicit SplitDft(const DftRequest& request)
      : rows_(middle_divisor(request.length)),
        columns_(request.length / rows_),
        down_(plan_direct<Real>({rows_, request.direction})),
        across_(plan_direct<Real>({columns_, request.direction, request.scale})) {
    const Roots root(request.length, request.direction);
    twiddles_.reserve(request.length);
    for (int64_t column = 0; column < columns_; ++column) {
      for (int64_t row = 0; row < rows_; ++row) twiddles_.emplace_back(root(row * column));
    }
  }

  int64_t lines_at_once() const { return 1; }
  double nanoseconds() const { return down_.nanoseconds(columns_) + across_.nanoseconds(rows_); }

  void operator()(Lines<Real> in, Lines<Real> out, int64_t count, const ParallelFor& share) const {
    const WorkArea<Real> transposed(columns_, rows_);
    for (int64_t line = 0; line < count; ++line) {
      const Lines<Real> from = in.columns_of(line, columns_), to = out.columns_of(line, rows_);
      down_.share_blocks(columns_, share, [&](int64_t first, int64_t lines) {
        const Lines<Real> rows = transposed.rows().from(first);
        down_.run(from.from(first), rows, lines, share);
        multiply<Real>(rows, std::span(twiddles_).subspan(first * rows_, lines * rows_), rows, 1);
      });
      across_.run_shared(transposed.columns(), to, rows_, share);
    }
  }

 private:
  int64_t rows_, columns_;
  Dft<Real> down_, across_;
  std::vector<std::complex<Real>> twiddles_;
};

// Bluestein: jk = (j^2 + k^2 - (k - j)^2) / 2 makes the transform a convolution with a chirp, which
// can be padded to any length.
template <typename Real>
class ChirpDft {
 public:
  explicit ChirpDft(const DftRequest& request)
      : filter_(quick_length(2 * request.length - 1)),
        forward_(plan_dft<Real>({padded(), Direction::forward, 1, request.lines})),
        inverse_(plan_dft<Real>({padded(), Direction::inverse, request.scale, request.lines})) {
    const Roots root(2 * request.length, request.direction);
    for (int64_t k = 0; k < request.length; ++k) {
      const std::complex<double> chirp = root(k * k % (2 * request.length));
      chirp_.emplace_back(chirp);
      filter_[k] = filter_[(padded() - k) % padded()] = Pair(std::conj(chirp) / (1.0 * padded()));
    }
    const Lines<Real> filter = {filter_.data(), 0, 1};
    forward_.run(filter, filter, 1, run_serially);
  }

  int64_t lines_at_once() const { return forward_.lines_at_once; }
  double nanoseconds() const { return 3 * forward_.nanoseconds(1); }

  void operator()(Lines<Real> in, Lines<Real> out, int64_t count, const ParallelFor& share) const {
    const WorkArea<Real> area(count, padded());
    const Lines<Real> work = area.rows();
    multiply<Real>(in, chirp_, work, count);
    for (int64_t line = 0; line < count; ++line) {
      std::fill_n(&work(line, std::ssize(chirp_)), filter_.size() - chirp_.size(), Pair());
    }
    forward_.run(work, work, count, share);
    multiply<Real>(work, filter_, work, count);
    inverse_.run(work, work, count, share);
    multiply<Real>(work, chirp_, out, count);
  }

 private:
  using Pair = std::complex<Real>;

  int64_t padded() const { return std::ssize(filter_); }

  std::vector<Pair> chirp_, filter_;  // The second is the spectrum of what is convolved with.
  Dft<Real> forward_, inverse_;
};

template <typename Real>
Dft<Real> as_dft(auto method) {
  const int64_t lines_at_once = method.lines_at_once();
  const double nanoseconds = method.nanoseconds();
  return {std::move(method), lines_at_once, nanoseconds};
}

}  // namespace

template <typename Real>
Dft<Real> plan_dft(const DftRequest& request) {
  const int64_t length = request.length;
  if (product(radices_of(length)) != length) return as_dft<Real>(ChirpDft<Real>(request));
  const bool fills_vectors = 2 * request.lines > VectorRoutines<Real>::for_this_cpu().lanes;
  // The parts of a split column would be far apart in both directions.
  const bool is_direct =
      fills_vectors ? length <= kLongestDirectRow || request.are_columns : length < kShortestSplit;
  return is_direct ? plan_direct<Real>(request) : as_dft<Real>(SplitDft<Real>(request));
}

template Dft<float> plan_dft(const DftRequest&);
template Dft<double> plan_dft(const DftRequest&);

}  // namespace ulpine::host
