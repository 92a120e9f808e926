#include "ulpine/eval/window.h"

namespace ulpine::eval {

std::vector<Tap> window_taps(const Window& window, const Dims& sizes, const Dims& index) {
  std::vector<Tap> taps(1);
  for (size_t dim = 0; dim < window.size(); ++dim) {
    const WindowDim& along = window[dim];
    std::vector<Tap> longer;
    for (const Tap& tap : taps) {
      for (int64_t step = 0; step < along.size; ++step) {
        const int64_t dilated =
            index[dim] * along.stride + step * along.window_dilation - along.pad_low;
        const int64_t at = dilated / along.base_dilation;
        if (dilated < 0 || dilated % along.base_dilation != 0 || at >= sizes[dim]) continue;
        const int64_t weight = along.reversed ? along.size - 1 - step : step;
        longer.push_back({tap.array * sizes[dim] + at, tap.window * along.size + weight});
      }
    }
    taps = std::move(longer);
  }
  return taps;
}

}  // namespace ulpine::eval
