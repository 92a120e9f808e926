// Transforms between real rows and the first halves of their spectra, which the rest mirrors.
#pragma once

#include <vector>

#include "ulpine/host/fft/dft.h"

namespace ulpine::host {

template <typename Real>
class RealDft {
 public:
  explicit RealDft(const DftRequest& request);

  // Reads one array and writes the other, as the direction says. The rows of `spectra` have
  // length / 2 + 1 elements.
  void run(Real* signals, std::complex<Real>* spectra, const ParallelFor& share) const;

 private:
  using Pair = std::complex<Real>;

  void forward_even(Real* signals, Lines<Real> spectra, int64_t count, const ParallelFor&) const;
  void inverse_even(Real* signals, Lines<Real> spectra, int64_t count, const ParallelFor&) const;
  void forward_odd(Real* signals, Lines<Real> spectra, int64_t count, const ParallelFor&) const;
  void inverse_odd(Real* signals, Lines<Real> spectra, int64_t count, const ParallelFor&) const;

  DftRequest request_;
  Dft<Real> complex_;
  std::vector<Pair> factors_;
};

}  // namespace ulpine::host
