// How far a result is from the evaluator's, for `ulpine run --check`.
#pragma once

#include <cstdint>

#include "ulpine/array/literal.h"

namespace ulpine::cli {

struct Difference {
  int64_t count = 0;  // Of elements. NaN equals NaN.
  // The largest error, over the largest finite magnitude expected. It is infinite if an integer,
  // an infinity or a NaN is wrong.
  double error = 0;
};

// The arrays are row-major and have one shape.
Difference measure_difference(const Literal& got, const Literal& expected);

// What summing in another order may cost: a step of the format, or more for f32 and f64.
double default_tolerance(ElementType type);

}  // namespace ulpine::cli
