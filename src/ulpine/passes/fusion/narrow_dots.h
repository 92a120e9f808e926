// Gives matrix products the operands that their inner loop reads fastest: rows that run along the
// depth, in narrow types that a CPU multiplies several at once.
#pragma once

#include "ulpine/hlo/builder.h"
#include "ulpine/passes/fusion.h"

namespace ulpine {

// The narrow value that `op` widens, or else `op` itself.
Instruction* before_widening(Instruction* op);

// A large dot whose rows run along the depth. Each panel reads them again, and the other way round
// would take a cache line for every step. Null if they do so already.
Instruction* dot_with_rows_in_order(Builder& b, const Instruction& op);

// `op` with operands of bf16, of s16, or of u8 and s8, whose last contracted dimension holds whole
// 32-bit words. Null if that would not be exact, or not pay.
Instruction* narrow_contraction(Builder& b, const Instruction& op, DotUnits units);

}  // namespace ulpine
