// The bits of f32 and f64 values, so that codecs and maths are written once for both.
#pragma once

#include <cstdint>
#include <limits>

#include "ulpine/kernel/value.h"

namespace ulpine::kernel {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

struct FloatLayout {
  explicit FloatLayout(Scalar scalar);
  explicit FloatLayout(Value x) : FloatLayout(x.scalar()) {}

  uint64_t sign_bit() const { return uint64_t{1} << (bits - 1); }
  uint64_t hidden_bit() const { return uint64_t{1} << mantissa_bits; }
  uint64_t exponent_mask() const { return sign_bit() - hidden_bit(); }  // Also infinity's bits.
  int min_exponent() const { return 1 - bias; }                         // Of a normal value.
  uint64_t bits_of(double value) const { return Number(value).bits_as(scalar); }

  Scalar scalar, unsigned_scalar, signed_scalar;
  int bits, mantissa_bits, bias;
};

Value unsigned_bits(Value x);
Value signed_bits(Value x);
// The float of the same width that has these bits.
Value float_from_bits(Value bits);

// `x` as an f64. A constant stays one.
Value widened(Value x);

Value has_sign_bit(Value x);
Value is_finite(Value x);
// `x` with its sign bit set if that of `source` is.
Value add_sign(Value x, Value source);
Value with_sign_of(Value source, double magnitude);
// These give NaN for NaN.
inline Value at_most(Value x, double high) { return min(high, x); }
inline Value at_least(Value x, double low) { return max(low, x); }

// 2^exponent, for integers as wide as the result and within its normal range.
Value power_of_two(Value exponent);

}  // namespace ulpine::kernel
