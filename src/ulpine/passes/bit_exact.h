// Float ops that are defined on a format's bits, and so cannot simply run in a wider float.
#pragma once

#include "ulpine/hlo/builder.h"

namespace ulpine {

// A total-order compare or reduce-precision of a narrow float, or arithmetic on a very precise one,
// as ops on machine types that give the same result. Null for any other op, and where converting
// the operands is already right.
Instruction* expand_bit_exact_op(Builder& b, const Instruction& op);

}  // namespace ulpine
