// Integer ops that machines lack or leave undefined for some operands, as HLO defines them.
#pragma once

#include "ulpine/kernel/value.h"

namespace ulpine::kernel {

// x / 0 is all ones and x % 0 is x. The lowest value over -1 is itself, with no remainder.
Value integer_quotient(Value a, Value b);
Value integer_remainder(Value a, Value b);
// Wraps. With a negative exponent it is the truncated quotient, and 0 for a base of 0.
Value integer_power(Value base, Value exponent);
// The upper half of the full product.
Value multiply_high(Value a, Value b);

// The count is unsigned, and one of the width or more shifts every bit out.
Value shift_left(Value a, Value count);
Value shift_right_logical(Value a, Value count);
Value shift_right_arithmetic(Value a, Value count);

}  // namespace ulpine::kernel
