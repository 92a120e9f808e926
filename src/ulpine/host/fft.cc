#include "ulpine/host/fft.h"

#include <algorithm>
#include <optional>

#include "ulpine/host/fft/dft.h"
#include "ulpine/host/fft/real_dft.h"

namespace ulpine::host {
namespace {

// A chirp squares each position.
constexpr int64_t kLongestLine = int64_t{1} << 31;

DftRequest request_along(const Shape& shape, int64_t dim, Direction direction) {
  const int64_t length = shape.dim(dim), stride = product(std::span(shape.dims()).subspan(dim + 1));
  return {.length = length,
          .direction = direction,
          .scale = direction == Direction::inverse ? 1 / static_cast<double>(length) : 1,
          .lines = stride > 1 ? stride : shape.size() / length,
          .are_columns = stride > 1};
}

// The complex transform along one dimension of an array, which is a stack of matrices whose rows or
// columns are the lines.
template <typename Real>
class DimensionDft {
 public:
  DimensionDft(const Shape& shape, int64_t dim, Direction direction)
      : request_(request_along(shape, dim, direction)), dft_(plan_dft<Real>(request_)) {}

  // The two arrays may be one.
  void run(const Literal& from, const Literal& to, const ParallelFor& share) const {
    const int64_t count = from.size() / request_.length;
    share(count / request_.lines, dft_.nanoseconds(count), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        dft_.run_shared(lines(from, i), lines(to, i), request_.lines, share);
      }
    });
  }

 private:
  Lines<Real> lines(const Literal& array, int64_t matrix) const {
    auto* data = reinterpret_cast<std::complex<Real>*>(array.data());
    data += matrix * request_.lines * request_.length;
    if (request_.are_columns) return {data, 1, request_.lines};
    return {data, request_.length, 1};
  }

  DftRequest request_;
  Dft<Real> dft_;
};

template <typename Real>
class FftPlan {
 public:
  FftPlan(const Instruction& op, ParallelFor share)
      : kind_(op.attrs<FftAttrs>().kind), share_(std::move(share)) {
    const bool is_inverse = kind_ == FftKind::ifft || kind_ == FftKind::irfft;
    const Direction direction = is_inverse ? Direction::inverse : Direction::forward;
    const Shape& signal = is_inverse ? op.shape : op.operand(0)->shape;
    const Shape& spectrum = is_inverse ? op.operand(0)->shape : op.shape;
    int64_t dim = signal.rank() - 1;
    if (!signal.type().is_complex()) real_.emplace(request_along(signal, dim--, direction));
    for (; dim >= signal.rank() - std::ssize(op.attrs<FftAttrs>().lengths); --dim) {
      complex_.emplace_back(spectrum, dim, direction);
    }
  }

  void operator()(std::span<const Literal> operands, std::span<const Literal> results) const {
    const Literal &x = operands[0], &result = results[0];
    if (kind_ == FftKind::rfft) {
      run_real(x, result);
      run_complex(result, result);
    } else if (kind_ == FftKind::irfft) {
      const Literal spectra = complex_.empty() ? x : Literal(x.shape());
      run_complex(x, spectra);
      run_real(result, spectra);
    } else {
      run_complex(x, result);
    }
  }

 private:
  void run_real(const Literal& signals, const Literal& spectra) const {
    real_->run(reinterpret_cast<Real*>(signals.data()),
               reinterpret_cast<std::complex<Real>*>(spectra.data()), share_);
  }

  void run_complex(const Literal& from, const Literal& to) const {
    for (size_t i = 0; i < complex_.size(); ++i) complex_[i].run(i == 0 ? from : to, to, share_);
  }

  FftKind kind_;
  std::optional<RealDft<Real>> real_;  // Along the last dimension.
  std::vector<DimensionDft<Real>> complex_;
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
  if (operand.type().component() == F32) return FftPlan<float>(op, share);
  return FftPlan<double>(op, share);
}

}  // namespace ulpine::host
