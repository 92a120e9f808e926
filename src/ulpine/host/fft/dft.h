// The discrete Fourier transform of complex lines of any one length, in n log n time.
#pragma once

#include <algorithm>
#include <functional>

#include "ulpine/host/fft/lines.h"
#include "ulpine/host/host_call.h"

namespace ulpine::host {

struct DftRequest {
  int64_t length;
  Direction direction;
  double scale = 1;   // Multiplies the result.
  int64_t lines = 1;  // How many a call could take at once.
  bool are_columns = false;
};

// Several threads may share one. How a job is cut up or shared never changes its result.
template <typename Real>
struct Dft {
  // Shares only the work within a line. `in` and `out` may be the same lines.
  std::function<void(Lines<Real> in, Lines<Real> out, int64_t count, const ParallelFor& share)> run;
  int64_t lines_at_once;        // A multiple of it keeps the vectors full.
  double nanoseconds_per_line;  // Roughly.

  double nanoseconds(int64_t lines) const { return nanoseconds_per_line * lines; }

  // Calls `body(first, lines)` on blocks that cover `count` lines. Each is small enough to stay in
  // the cache from one step of the body to the next, if it can be.
  void share_blocks(int64_t count, const ParallelFor& share, const auto& body) const {
    constexpr double kNanosecondsPerBlock = 2000;
    const auto groups = static_cast<int64_t>(kNanosecondsPerBlock / nanoseconds(lines_at_once));
    const int64_t block = std::max<int64_t>(groups, 1) * lines_at_once;
    share(ceil_div(count, block), nanoseconds(count), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) body(i * block, std::min(block, count - i * block));
    });
  }

  void run_shared(Lines<Real> in, Lines<Real> out, int64_t count, const ParallelFor& share) const {
    share_blocks(count, share, [&](int64_t first, int64_t lines) {
      run(in.from(first), out.from(first), lines, share);
    });
  }
};

template <typename Real>
Dft<Real> plan_dft(const DftRequest& request);

}  // namespace ulpine::host
