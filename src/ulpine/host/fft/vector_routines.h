// The FFT's inner loops, in the widest vectors that this CPU has.
#pragma once

#include <span>
#include <vector>

#include "ulpine/host/fft/lines.h"

namespace ulpine::host {

// A butterfly's time grows as the square of its radix. Past this, a chirp is quicker.
inline constexpr int kLargestRadix = 127;

// A step of decimation in frequency, which leaves `radix` transforms of the length `spacing` to do.
template <typename Real>
struct RadixPass {
  int radix;  // 2, 4, 8 or odd.
  int64_t spacing;
  std::vector<std::complex<Real>> roots;     // The forward roots of the order `radix`.
  std::vector<std::complex<Real>> twiddles;  // For each butterfly, those of its outputs from 1.
};

template <typename Real>
struct RadixPlan {
  std::vector<RadixPass<Real>> passes;
  std::vector<int32_t> positions;  // Where the passes leave each element of the result.
  Real scale;
};

template <typename Real>
struct VectorRoutines {
  using Pair = std::complex<Real>;

  static const VectorRoutines& for_this_cpu();

  int64_t lanes;

  // Transforms `count` lines, each in a lane of its own. `in` and `out` may be the same lines.
  void (*transform)(const RadixPlan<Real>& plan, Lines<Real> in, Lines<Real> out, int64_t count);

  // out(0, i) = in(0, i) * factors[i].
  void (*multiply)(Lines<Real> in, std::span<const Pair> factors, Lines<Real> out);

  // For each k from 1 to half the length, with a = in[k] and b = conj(in[length - k]), makes
  // out[k] and conj(out[length - k]) the sum and the difference of (a + b) / 2 and
  // (a - b) * factors[k].
  void (*mix_ends)(const Pair* in, const Pair* factors, Pair* out, int64_t length);
};

}  // namespace ulpine::host
