// The forward discrete Fourier transform of lines of one length, in n log n time.
#pragma once

#include <complex>
#include <cstdint>
#include <vector>

#include "ulpine/host/host_call.h"

namespace ulpine::host {

// `Real` is float or double. Several threads may share one.
template <typename Real>
class Dft {
 public:
  using Pair = std::complex<Real>;

  // Element i of line j is data[j * line_stride + i * stride].
  struct Lines {
    Pair* data;
    int64_t line_stride, stride;

    Pair& operator()(int64_t line, int64_t i) const {
      return data[line * line_stride + i * stride];
    }
  };

  explicit Dft(int64_t length);

  int64_t length() const { return length_; }
  double nanoseconds_per_line() const;  // Roughly.

  // `in` and `out` may be the same lines.
  void run(Lines in, Lines out, int64_t count, const ParallelFor& share) const;

 private:
  void plan_split();
  void plan_chirp();
  void run_direct(Lines in, Lines out, int64_t begin, int64_t end) const;
  void run_split(Lines in, Lines out, int64_t count, const ParallelFor& share) const;
  void run_chirp(Lines in, Lines out, int64_t count, const ParallelFor& share) const;

  int64_t length_;
  std::vector<Dft> parts_;     // None if direct, two if split, and one for a chirp.
  std::vector<Pair> factors_;  // A split's twiddle factors, or the chirp.
  std::vector<Pair> filter_;   // The spectrum with which a chirp convolves.
};

}  // namespace ulpine::host
