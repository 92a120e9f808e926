// Number formats in registers: between codes and machine values, written once for every format.
//
// A type's values are held in `value_scalar(type)`, and its codes in the low bits of
// `code_scalar(type)`. These functions give the bits that types/codes.h gives.
#pragma once

#include "ulpine/kernel/value.h"
#include "ulpine/types/element_type.h"
#include "ulpine/types/rounding.h"

namespace ulpine::kernel {

// The scalar of `compute_type(type)`: boolean, an integer, f32 or f64.
Scalar value_scalar(ElementType type);
// An unsigned integer as wide as `value_scalar(type)`; u8 for pred.
Scalar code_scalar(ElementType type);

// The value of a code, which may be in unsigned lanes of any width that holds it. Bits above the
// type's width may hold anything, except in a pred. 8-bit floats decode fastest from a whole
// register of u8 lanes.
Value decode(ElementType type, Value code);

// The two forms of a converted element. The one that is not used costs nothing.
struct Converted {
  Value value;
  Value code;  // Bits above the type's width are zero.
};

// What the caller knows of the value to convert, which lets a codec drop work.
struct Known {
  // Any NaN is the machine's default one, or came from decoding the result type.
  bool plain_nans = false;
  // The result type holds the value, so nothing rounds or overflows. A NaN may keep its payload.
  bool exact = false;
};

// Converts `x`, a value of any machine scalar, to `type`, rounding once. `random` (u32) is for
// stochastic rounding alone.
Converted convert(Value x, ElementType type, Rounding rounding = {}, Value random = {},
                  Known known = {});

// The float `x` rounded to a whole number of its own type.
Value round_to_integer(Value x, RoundingMode mode, Value random = {});

}  // namespace ulpine::kernel
