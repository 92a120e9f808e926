// The parts of codec.h that deal with float formats. Each picks the cheapest way that a format's
// description allows, ending with one that suits any.
#pragma once

#include "ulpine/kernel/codec.h"

namespace ulpine::kernel {

Value decode_float(ElementType type, Value code);

// `x` is a float or an integer.
Converted convert_to_float(Value x, ElementType type, Rounding rounding, Value random, Known known);

// The code of `x`'s magnitude, for any format and rounding, by integer arithmetic alone. `x` is an
// f32, an f64 or a 64-bit integer, no narrower than the code. Overflow and NaN give `limit`.
Value round_any_magnitude(Value x, ElementType type, RoundingMode mode, Value random,
                          uint64_t limit);

inline int magnitude_bits(ElementType type) { return type.exponent_bits + type.mantissa_bits; }

// Whether the format is `scalar` with the low bits of its mantissa cut off, as bf16 is of f32.
bool is_prefix_of(ElementType type, Scalar scalar);

}  // namespace ulpine::kernel
