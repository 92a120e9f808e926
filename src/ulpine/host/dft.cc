// Eigen's transform is scalar, takes time in proportion to each prime factor, and falls out of the
// cache on long lines. So it is run on several lines at once, and only on short, smooth lengths, to
// which the others are reduced.
#include "ulpine/host/dft.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <unsupported/Eigen/FFT>

namespace ulpine::host {
namespace {

constexpr int64_t kLongestDirectLine = 4096;
constexpr int64_t kLargestDirectFactor = 31;  // About where a chirp becomes quicker.

// One number from each of several lines, which Eigen takes for a scalar.
template <typename Real>
struct Lanes {
  static constexpr int64_t kCount = 16 / sizeof(Real);
  using Vector [[gnu::vector_size(16)]] = Real;

  Lanes(double value = 0) : vector(Vector{} + static_cast<Real>(value)) {}
  Lanes(Vector value) : vector(value) {}

  Lanes operator-() const { return -vector; }
  Lanes operator+(Lanes other) const { return vector + other.vector; }
  Lanes operator-(Lanes other) const { return vector - other.vector; }
  Lanes operator*(Lanes other) const { return vector * other.vector; }
  Lanes& operator+=(Lanes other) { return *this = *this + other; }
  Lanes& operator-=(Lanes other) { return *this = *this - other; }
  Lanes& operator*=(Lanes other) { return *this = *this * other; }

  Vector vector;
};

bool has_only_small_factors(int64_t length) {
  for (int64_t factor = 2; factor <= kLargestDirectFactor; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

// The least length from `length` up that is 4, 5 or 6 times a power of two.
int64_t quick_length(int64_t length) {
  for (int64_t power = 1;; power *= 2) {
    for (const int64_t factor : {4, 5, 6}) {
      if (factor * power >= length) return factor * power;
    }
  }
}

// exp(-2 pi i step / steps).
std::complex<double> root_of_unity(int64_t step, int64_t steps) {
  const double turns = static_cast<double>(step % steps) / static_cast<double>(steps);
  return std::polar(1.0, -2 * std::numbers::pi * (turns - std::round(turns)));
}

}  // namespace

template <typename Real>
Dft<Real>::Dft(int64_t length) : length_(length) {
  if (!has_only_small_factors(length)) {
    plan_chirp();
  } else if (length > kLongestDirectLine) {
    plan_split();
  }
}

template <typename Real>
double Dft<Real>::nanoseconds_per_line() const {
  return 0.3 * static_cast<double>(length_) * std::log2(length_ + 1) * (filter_.empty() ? 1 : 5);
}

template <typename Real>
void Dft<Real>::run(Lines in, Lines out, int64_t count, const ParallelFor& share) const {
  if (parts_.size() == 1) return run_chirp(in, out, count, share);
  if (parts_.size() == 2) return run_split(in, out, count, share);
  constexpr int64_t kLanes = Lanes<Real>::kCount;
  share(ceil_div(count, kLanes), static_cast<double>(count) * nanoseconds_per_line(),
        [&](int64_t begin, int64_t end) {
          run_direct(in, out, begin * kLanes, std::min(end * kLanes, count));
        });
}

template <typename Real>
void Dft<Real>::run_direct(Lines in, Lines out, int64_t begin, int64_t end) const {
  constexpr int64_t kLanes = Lanes<Real>::kCount;
  thread_local Eigen::FFT<Lanes<Real>> library;  // Keeps its tables for each length.
  thread_local std::vector<std::complex<Lanes<Real>>> memory(2 * kLongestDirectLine);
  auto* signal = memory.data();
  // Eigen has no transform of length 1, which changes nothing.
  auto* spectrum = length_ == 1 ? signal : signal + length_;
  for (int64_t first = begin; first < end; first += kLanes) {
    // Spare lanes repeat the last line.
    const auto line = [&](int64_t lane) { return std::min(first + lane, end - 1); };
    for (int64_t i = 0; i < length_; ++i) {
      Lanes<Real> real, imag;
      for (int64_t lane = 0; lane < kLanes; ++lane) {
        real.vector[lane] = in(line(lane), i).real();
        imag.vector[lane] = in(line(lane), i).imag();
      }
      signal[i] = {real, imag};
    }
    if (length_ > 1) library.fwd(spectrum, signal, length_);
    for (int64_t i = 0; i < length_; ++i) {
      const Lanes<Real> real = spectrum[i].real(), imag = spectrum[i].imag();
      for (int64_t lane = 0; lane < kLanes; ++lane) {
        out(line(lane), i) = {real.vector[lane], imag.vector[lane]};
      }
    }
  }
}

// Cooley and Tukey: see the line as a matrix, transform its columns, multiply by twiddle factors,
// transform its rows, and read the result by columns.
template <typename Real>
void Dft<Real>::plan_split() {
  auto rows = static_cast<int64_t>(std::sqrt(length_));
  while (length_ % rows != 0) --rows;
  parts_ = {Dft(rows), Dft(length_ / rows)};
  for (int64_t i = 0; i < length_; ++i) {
    factors_.emplace_back(root_of_unity((i / rows) * (i % rows), length_));
  }
}

template <typename Real>
void Dft<Real>::run_split(Lines in, Lines out, int64_t count, const ParallelFor& share) const {
  const int64_t rows = parts_[0].length();
  const int64_t columns = parts_[1].length();
  std::vector<Pair> matrix(length_);  // Column-major.
  for (int64_t line = 0; line < count; ++line) {
    parts_[0].run({&in(line, 0), in.stride, columns * in.stride}, {matrix.data(), rows, 1}, columns,
                  share);
    for (int64_t i = 0; i < length_; ++i) matrix[i] *= factors_[i];
    parts_[1].run({matrix.data(), 1, rows}, {&out(line, 0), out.stride, rows * out.stride}, rows,
                  share);
  }
}

// Bluestein: jk = (j^2 + k^2 - (k - j)^2) / 2 makes the transform a convolution with a chirp, which
// can be padded to any length.
template <typename Real>
void Dft<Real>::plan_chirp() {
  const int64_t padded = quick_length(2 * length_ - 1);
  parts_ = {Dft(padded)};
  filter_.resize(padded);
  for (int64_t k = 0; k < length_; ++k) {
    const std::complex<double> chirp = root_of_unity(k * k, 2 * length_);
    factors_.emplace_back(chirp);
    filter_[k] = filter_[(padded - k) % padded] =
        Pair(std::conj(chirp) / static_cast<double>(padded));
  }
  const Lines filter = {filter_.data(), 0, 1};
  parts_[0].run(filter, filter, 1, run_serially);
}

template <typename Real>
void Dft<Real>::run_chirp(Lines in, Lines out, int64_t count, const ParallelFor& share) const {
  const int64_t padded = parts_[0].length();
  std::vector<Pair> memory(count * padded);
  const Lines work = {memory.data(), padded, 1};
  for (int64_t line = 0; line < count; ++line) {
    for (int64_t k = 0; k < length_; ++k) work(line, k) = in(line, k) * factors_[k];
  }
  parts_[0].run(work, work, count, share);
  // Conjugating before and after a transform inverts it.
  for (int64_t line = 0; line < count; ++line) {
    for (int64_t k = 0; k < padded; ++k) work(line, k) = std::conj(work(line, k) * filter_[k]);
  }
  parts_[0].run(work, work, count, share);
  for (int64_t line = 0; line < count; ++line) {
    for (int64_t k = 0; k < length_; ++k) out(line, k) = std::conj(work(line, k)) * factors_[k];
  }
}

template class Dft<float>;
template class Dft<double>;

}  // namespace ulpine::host
