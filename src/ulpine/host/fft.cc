#include "ulpine/host/fft.h"

#include <algorithm>

#include "ulpine/host/dft.h"

namespace ulpine::host {
namespace {

// A chirp squares each position.
constexpr int64_t kLongestLine = int64_t{1} << 31;

// Lines are copied out and back this many at a time, which uses whole cache lines where they are
// columns, unless that would be many elements.
constexpr int64_t kLinesPerBlock = 8;
constexpr int64_t kElementsPerBlock = 1 << 15;

// Small tiles keep strides that are powers of two from evicting each other, for rows and columns.
template <typename Visit>
void for_each_by_tiles(int64_t lines, int64_t length, Visit visit) {
  constexpr int64_t kTile = 8;
  for (int64_t first = 0; first < length; first += kTile) {
    const int64_t last = std::min(first + kTile, length);
    for (int64_t line = 0; line < lines; ++line) {
      for (int64_t i = first; i < last; ++i) visit(line, i);
    }
  }
}

// The lines along one dimension of an array of real or complex numbers.
template <typename Number>
struct ArrayLines {
  ArrayLines(const Literal& array, int64_t dim)
      : data(reinterpret_cast<Number*>(array.data())),
        length(array.shape().dim(dim)),
        stride(array.shape().strides()[dim]),
        count(array.size() / length) {}

  std::vector<Number*> starts(int64_t begin, int64_t end) const {
    std::vector<Number*> result;
    result.reserve(end - begin);
    for (int64_t line = begin; line < end; ++line) {
      result.push_back(data + line / stride * stride * length + line % stride);
    }
    return result;
  }

  Number* data;
  int64_t length, stride, count;
};

template <typename Real>
class FftPlan {
 public:
  FftPlan(const FftAttrs& attrs, ParallelFor share)
      : kind_(attrs.kind),
        is_inverse_(kind_ == FftKind::ifft || kind_ == FftKind::irfft),
        transforms_(attrs.lengths.rbegin(), attrs.lengths.rend()),
        share_(std::move(share)) {}

  void operator()(std::span<const Literal> operands, std::span<const Literal> results) const {
    const Literal& x = operands[0];
    const Literal& result = results[0];
    if (kind_ == FftKind::irfft) {
      const Literal spectrum = transforms_.size() > 1 ? x.clone() : x;
      transform_outer_dims(spectrum);
      return transform_dim<Pair, Real>(0, spectrum, result);
    }
    if (kind_ == FftKind::rfft) {
      transform_dim<Real, Pair>(0, x, result);
    } else {
      transform_dim<Pair, Pair>(0, x, result);
    }
    transform_outer_dims(result);
  }

 private:
  using Pair = std::complex<Real>;
  using Lines = typename Dft<Real>::Lines;

  void transform_outer_dims(const Literal& array) const {
    for (int64_t i = 1; i < std::ssize(transforms_); ++i)
      transform_dim<Pair, Pair>(i, array, array);
  }

  // `number` counts dimensions from the last. The two arrays may be one.
  template <typename In, typename Out>
  void transform_dim(int64_t number, const Literal& from, const Literal& to) const {
    const Dft<Real>& dft = transforms_[number];
    const ArrayLines<In> in(from, from.shape().rank() - 1 - number);
    const ArrayLines<Out> out(to, to.shape().rank() - 1 - number);
    const int64_t length = dft.length();
    const int64_t block = std::clamp<int64_t>(kElementsPerBlock / length, 1, kLinesPerBlock);
    const int64_t blocks = ceil_div(in.count, block);
    const ParallelFor share_within = blocks == 1 ? share_ : run_serially;
    const double nanoseconds = static_cast<double>(in.count) * dft.nanoseconds_per_line();
    share_(blocks, nanoseconds, [&](int64_t begin, int64_t end) {
      std::vector<Pair> memory(block * length);
      const Lines work = {.data = memory.data(), .line_stride = 1, .stride = block};
      for (int64_t first = begin * block; first < end * block; first += block) {
        const int64_t last = std::min(first + block, in.count);
        load(in, in.starts(first, last), work, length);
        dft.run(work, work, last - first, share_within);
        store(work, length, out, out.starts(first, last));
      }
    });
  }

  // Conjugating before and after a transform inverts it. The spectrum of a real signal is given up
  // to its middle, and mirrors that.
  template <typename In>
  void load(ArrayLines<In> in, const std::vector<In*>& starts, Lines work, int64_t length) const {
    const Real sign = is_inverse_ ? -1 : 1;
    for_each_by_tiles(std::ssize(starts), in.length, [&](int64_t line, int64_t i) {
      const In value = starts[line][i * in.stride];
      work(line, i) = {std::real(value), sign * std::imag(value)};
    });
    for_each_by_tiles(std::ssize(starts), length - in.length, [&](int64_t line, int64_t i) {
      work(line, length - 1 - i) = std::conj(work(line, 1 + i));
    });
  }

  template <typename Out>
  void store(Lines work, int64_t length, ArrayLines<Out> out,
             const std::vector<Out*>& starts) const {
    const Real scale = is_inverse_ ? 1 / static_cast<Real>(length) : 1;
    const Real imag_scale = is_inverse_ ? -scale : scale;
    for_each_by_tiles(std::ssize(starts), out.length, [&](int64_t line, int64_t i) {
      const Pair value = {work(line, i).real() * scale, work(line, i).imag() * imag_scale};
      if constexpr (std::is_same_v<Out, Real>) {
        starts[line][i * out.stride] = value.real();
      } else {
        starts[line][i * out.stride] = value;
      }
    });
  }

  FftKind kind_;
  bool is_inverse_;
  std::vector<Dft<Real>> transforms_;  // From the last dimension, which is the real one if any is.
  ParallelFor share_;
};

void fill_with_zeros(std::span<const Literal>, std::span<const Literal> results) {
  std::fill_n(results[0].data(), results[0].nbytes(), std::byte{});
}

}  // namespace

HostFunction bind_fft(const Instruction& op, const ParallelFor& share) {
  const auto& attrs = op.attrs<FftAttrs>();
  const Shape& operand = op.operand(0)->shape;
  if (operand.size() == 0 || op.shape.size() == 0) return fill_with_zeros;
  if (std::ranges::max(attrs.lengths) > kLongestLine) {
    throw Unsupported(op.location, "fft: {} has a length past the limit of {}", operand,
                      kLongestLine);
  }
  if (operand.type().component() == F32) return FftPlan<float>(attrs, share);
  return FftPlan<double>(attrs, share);
}

}  // namespace ulpine::host
