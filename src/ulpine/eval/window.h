// The geometry of the sliding windows of reduce-window, select-and-scatter and convolution.
#pragma once

#include <vector>

#include "ulpine/hlo/attributes.h"

namespace ulpine::eval {

// An array element under a window: its row-major positions in the array and in the window.
struct Tap {
  int64_t array = 0;
  int64_t window = 0;
};

// The elements of an array of `sizes` under the window for result `index`, in row-major order.
// Padding and the holes of a dilated array are left out.
std::vector<Tap> window_taps(const Window& window, const Dims& sizes, const Dims& index);

}  // namespace ulpine::eval
