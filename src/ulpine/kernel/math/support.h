// What the maths routines share. They take f32 or f64, and use only ops that IEEE 754 defines to
// the bit, so their results are the same on every machine and in every lane.
#pragma once

#include <functional>
#include <initializer_list>

#include "ulpine/kernel/value.h"

namespace ulpine::kernel::math {

// Coefficients for each precision, lowest power first.
struct Polynomial {
  std::initializer_list<double> f32, f64;

  // By Horner's rule, which takes the fewest instructions and rounds least.
  Value operator()(Value x) const;
  // By Estrin's scheme, whose chain of dependent instructions is short.
  Value in_parallel(Value x) const;
};

// A constant that is one number in f32 and another in f64.
double by_precision(Value x, double f32, double f64);

// ln(2) minus the nearest float of x's type.
inline double ln2_error(Value x) { return by_precision(x, -0x1.05c61p-29, 0x1.abc9e3b39803fp-56); }

// A whole number of at most 22 bits in f32 and 51 in f64, in two forms.
struct Whole {
  Value value;
  Value bits;  // An integer whose low bits are those of value + bias, the float's exponent bias.

  Value power_of_two() const;  // For exponents of normal numbers.
  // x * 2^value, rounded once, for x near 1 and values within twice the bias.
  Value scale(Value x) const;
};

// The whole number nearest to x * factor.
Whole nearest_whole(Value x, double factor);

// `usual`, with `rare()` in the lanes where `is_rare` holds. That runs only if there is such a
// lane.
Value mend_rare_lanes(Value usual, Value is_rare, const std::function<Value()>& rare);

}  // namespace ulpine::kernel::math
