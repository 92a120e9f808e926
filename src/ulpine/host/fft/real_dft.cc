// A real row of even length is read as a complex one of half the length. That one's spectrum mixes
// those of the even and the odd elements, which symmetry tells apart. Odd rows are made complex.
#include "ulpine/host/fft/real_dft.h"

#include "ulpine/host/fft/roots.h"
#include "ulpine/host/fft/vector_routines.h"
#include "ulpine/host/fft/work_area.h"

namespace ulpine::host {
namespace {

DftRequest complex_request(DftRequest request) {
  if (request.length % 2 != 0) return request;
  request.length /= 2;
  if (request.direction == Direction::inverse) request.scale *= 2;
  return request;
}

}  // namespace

template <typename Real>
RealDft<Real>::RealDft(const DftRequest& request)
    : request_(request), complex_(plan_dft<Real>(complex_request(request))) {
  const Roots root(request.length, request.direction);
  const std::complex<double> half_i(0, 0.5 * static_cast<int>(request.direction));
  for (int64_t k = 0; k <= request.length / 4; ++k) factors_.emplace_back(half_i * root(k));
}

template <typename Real>
void RealDft<Real>::run(Real* signals, Pair* spectra, const ParallelFor& share) const {
  const bool is_even = request_.length % 2 == 0;
  const auto method = request_.direction == Direction::forward
                          ? (is_even ? &RealDft::forward_even : &RealDft::forward_odd)
                          : (is_even ? &RealDft::inverse_even : &RealDft::inverse_odd);
  const Lines<Real> rows = {spectra, request_.length / 2 + 1, 1};
  complex_.share_blocks(request_.lines, share, [&](int64_t first, int64_t count) {
    (this->*method)(signals + first * request_.length, rows.from(first), count, share);
  });
}

template <typename Real>
void RealDft<Real>::forward_even(Real* signals, Lines<Real> spectra, int64_t count,
                                 const ParallelFor& share) const {
  const int64_t half = request_.length / 2;
  complex_.run({reinterpret_cast<Pair*>(signals), half, 1}, spectra, count, share);
  for (int64_t line = 0; line < count; ++line) {
    Pair* row = &spectra(line, 0);
    VectorRoutines<Real>::for_this_cpu().mix_ends(row, factors_.data(), row, half);
    row[half] = row[0].real() - row[0].imag();
    row[0] = row[0].real() + row[0].imag();
  }
}

template <typename Real>
void RealDft<Real>::inverse_even(Real* signals, Lines<Real> spectra, int64_t count,
                                 const ParallelFor& share) const {
  const int64_t half = request_.length / 2;
  const Lines<Real> pairs = {reinterpret_cast<Pair*>(signals), half, 1};
  for (int64_t line = 0; line < count; ++line) {
    const Pair* row = &spectra(line, 0);
    VectorRoutines<Real>::for_this_cpu().mix_ends(row, factors_.data(), &pairs(line, 0), half);
    const Real first = row[0].real(), last = row[half].real();
    pairs(line, 0) = {(first + last) / 2, (first - last) / 2};
  }
  complex_.run(pairs, pairs, count, share);
}

template <typename Real>
void RealDft<Real>::forward_odd(Real* signals, Lines<Real> spectra, int64_t count,
                                const ParallelFor& share) const {
  const WorkArea<Real> area(count, request_.length);
  std::copy_n(signals, count * request_.length, area.data());
  complex_.run(area.rows(), area.rows(), count, share);
  for (int64_t line = 0; line < count; ++line) {
    std::copy_n(&area.rows()(line, 0), request_.length / 2 + 1, &spectra(line, 0));
    spectra(line, 0).imag(0);
  }
}

template <typename Real>
void RealDft<Real>::inverse_odd(Real* signals, Lines<Real> spectra, int64_t count,
                                const ParallelFor& share) const {
  const int64_t length = request_.length;
  const WorkArea<Real> area(count, length);
  const Lines<Real> whole = area.rows();
  for (int64_t line = 0; line < count; ++line) {
    whole(line, 0) = spectra(line, 0).real();
    for (int64_t k = 1; k <= length / 2; ++k) {
      whole(line, k) = spectra(line, k);
      whole(line, length - k) = std::conj(spectra(line, k));
    }
  }
  complex_.run(whole, whole, count, share);
  std::transform(area.data(), area.data() + count * length, signals,
                 [](const Pair& value) { return value.real(); });
}

template class RealDft<float>;
template class RealDft<double>;

}  // namespace ulpine::host
