#include "ulpine/host/fft.h"

#include <algorithm>
#include <bit>
#include <complex>
#include <numbers>
#include <unsupported/Eigen/FFT>

namespace ulpine::host {
namespace {

using Phasor = std::complex<double>;

// Eigen counts in int, and a padded line is up to four times as long as its input.
constexpr int64_t kLongestLine = int64_t{1} << 28;

// Eigen's time grows with each prime factor. Past this one, three padded transforms are quicker.
constexpr int64_t kLargestDirectFactor = 31;

bool has_only_small_factors(int64_t length) {
  for (int64_t factor = 2; factor <= kLargestDirectFactor; ++factor) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

// The unscaled transform of lines of one length. It holds scratch memory, so each run takes a copy.
class LineTransform {
 public:
  LineTransform(int64_t length, bool is_inverse) : length_(length), is_inverse_(is_inverse) {
    library_.SetFlag(Library::Unscaled);
    library_.SetFlag(Library::HalfSpectrum);
    // Eigen has no transform of length 1.
    if (length == 1 || !has_only_small_factors(length)) prepare_chirp();
  }

  int64_t length() const { return length_; }
  bool is_inverse() const { return is_inverse_; }

  void operator()(const Phasor* in, Phasor* out) {
    if (!chirp_.empty()) return convolve_with_chirp(in, out);
    is_inverse_ ? library_.inv(out, in, length_) : library_.fwd(out, in, length_);
  }

  // Gives at least the first length / 2 + 1 frequencies.
  void operator()(const double* in, Phasor* out) {
    if (chirp_.empty()) return library_.fwd(out, in, length_);
    std::copy_n(in, length_, out);
    convolve_with_chirp(out, out);
  }

  // Takes the first length / 2 + 1 frequencies in a line whose rest it may overwrite.
  void operator()(Phasor* in, double* out) {
    if (chirp_.empty()) return library_.inv(out, in, length_);
    for (int64_t k = length_ / 2 + 1; k < length_; ++k) in[k] = std::conj(in[length_ - k]);
    convolve_with_chirp(in, in);
    std::transform(in, in + length_, out, [](Phasor value) { return value.real(); });
  }

 private:
  using Library = Eigen::FFT<double>;

  // Bluestein's method: jk = (j^2 + k^2 - (k - j)^2) / 2 turns the transform into a convolution,
  // which can be padded to a power of two.
  void prepare_chirp() {
    const auto padded = static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length_));
    const double step = (is_inverse_ ? 1 : -1) * std::numbers::pi / static_cast<double>(length_);
    signal_.resize(padded);
    spectrum_.resize(padded);
    filter_.resize(padded);
    for (int64_t k = 0; k < length_; ++k) {
      chirp_.push_back(std::polar(1.0, step * static_cast<double>(k * k % (2 * length_))));
      signal_[k] = signal_[(padded - k) % padded] =
          std::conj(chirp_[k]) / static_cast<double>(padded);
    }
    library_.fwd(filter_.data(), signal_.data(), padded);
  }

  void convolve_with_chirp(const Phasor* in, Phasor* out) {
    const int64_t padded = std::ssize(signal_);
    for (int64_t k = 0; k < padded; ++k) signal_[k] = k < length_ ? in[k] * chirp_[k] : 0;
    library_.fwd(spectrum_.data(), signal_.data(), padded);
    for (int64_t k = 0; k < padded; ++k) spectrum_[k] *= filter_[k];
    library_.inv(signal_.data(), spectrum_.data(), padded);
    for (int64_t k = 0; k < length_; ++k) out[k] = signal_[k] * chirp_[k];
  }

  int64_t length_;
  bool is_inverse_;
  Library library_;
  std::vector<Phasor> chirp_, filter_, signal_, spectrum_;
};

template <typename Number>
using Widened = std::conditional_t<std::is_floating_point_v<Number>, double, Phasor>;

// Transforms each line along `dim`. The two arrays may be one.
template <typename In, typename Out>
void transform_lines(LineTransform transform, const Literal& from, const Literal& to, int64_t dim) {
  const int64_t in_length = from.shape().dim(dim);
  const int64_t out_length = to.shape().dim(dim);
  const int64_t stride = from.shape().strides()[dim];
  const double scale = transform.is_inverse() ? 1 / static_cast<double>(transform.length()) : 1;
  std::vector<Widened<In>> in(transform.length());
  std::vector<Widened<Out>> out(transform.length());
  for (int64_t line = 0, lines = from.size() / in_length; line < lines; ++line) {
    const int64_t block = line / stride * stride;
    const In* source = reinterpret_cast<const In*>(from.data()) + block * in_length + line % stride;
    Out* target = reinterpret_cast<Out*>(to.data()) + block * out_length + line % stride;
    for (int64_t i = 0; i < in_length; ++i) in[i] = source[i * stride];
    transform(in.data(), out.data());
    for (int64_t i = 0; i < out_length; ++i) target[i * stride] = static_cast<Out>(out[i] * scale);
  }
}

// There is one transform for each of the last dimensions. The very last is the real one, if any.
template <typename Real>
void run_fft(FftKind kind, std::span<const LineTransform> transforms, Literal x,
             const Literal& result) {
  using Pair = std::complex<Real>;
  const int64_t last = x.shape().rank() - 1;
  const auto transform_outer_dims = [&](const Literal& array) {
    for (int64_t i = 1; i < std::ssize(transforms); ++i) {
      transform_lines<Pair, Pair>(transforms.rbegin()[i], array, array, last - i);
    }
  };
  if (kind == FftKind::irfft) {
    if (transforms.size() > 1) x = x.clone();
    transform_outer_dims(x);
    return transform_lines<Pair, Real>(transforms.back(), x, result, last);
  }
  if (kind == FftKind::rfft) {
    transform_lines<Real, Pair>(transforms.back(), x, result, last);
  } else {
    transform_lines<Pair, Pair>(transforms.back(), x, result, last);
  }
  transform_outer_dims(result);
}

// Eigen computes its tables on first use. One transform now saves that in each run's copy.
template <typename In, typename Out>
void fill_tables(LineTransform& transform) {
  std::vector<In> in(transform.length());
  std::vector<Out> out(transform.length());
  transform(in.data(), out.data());
}

std::vector<LineTransform> plan_transforms(const Instruction& op) {
  const auto& [kind, lengths] = op.attrs<FftAttrs>();
  std::vector<LineTransform> transforms;
  for (const int64_t length : lengths) {
    if (length > kLongestLine) {
      throw Unsupported(op.location, "fft: length {} is past the limit of {}", length,
                        kLongestLine);
    }
    LineTransform& transform =
        transforms.emplace_back(length, kind == FftKind::ifft || kind == FftKind::irfft);
    const bool is_last = transforms.size() == lengths.size();
    if (is_last && kind == FftKind::rfft) {
      fill_tables<double, Phasor>(transform);
    } else if (is_last && kind == FftKind::irfft) {
      fill_tables<Phasor, double>(transform);
    } else {
      fill_tables<Phasor, Phasor>(transform);
    }
  }
  return transforms;
}

}  // namespace

HostFunction bind_fft(const Instruction& op) {
  const Shape& operand = op.operand(0)->shape;
  const ElementType part = operand.type().component();
  if ((part != F32 && part != F64) || op.type().component() != part) {
    throw Unsupported(op.location, "fft: cannot transform {} to {}; the parts must be f32 or f64",
                      operand, op.shape);
  }
  if (operand.size() == 0 || op.shape.size() == 0) {
    return [](auto, auto results) {
      std::fill_n(results[0].data(), results[0].nbytes(), std::byte{});
    };
  }
  return [run = part == F32 ? run_fft<float> : run_fft<double>, kind = op.attrs<FftAttrs>().kind,
          transforms = plan_transforms(op)](auto operands, auto results) {
    run(kind, transforms, operands[0], results[0]);
  };
}

}  // namespace ulpine::host
