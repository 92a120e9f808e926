// The maths routines, each within 2 ULP in f32 and f64. `functions.h` is the way to call them.
#pragma once

#include "ulpine/kernel/value.h"

namespace ulpine::kernel::math {

// exponential.cc
Value exp(Value x);
Value exp2(Value x);
Value expm1(Value x);
Value logistic(Value x);
Value sinh(Value x);
Value cosh(Value x);
Value tanh(Value x);
Value short_tanh(Value x);  // Within only 8 ULP, which is enough for bf16.
Value erf(Value x);

// logarithm.cc
Value log(Value x);
Value log1p(Value x);
Value asinh(Value x);
Value acosh(Value x);
Value atanh(Value x);
Value cbrt(Value x);
Value power(Value x, Value y);

// trigonometric.cc
Value sin(Value x);
Value cos(Value x);
Value tan(Value x);
Value asin(Value x);
Value acos(Value x);
Value atan2(Value y, Value x);

}  // namespace ulpine::kernel::math
