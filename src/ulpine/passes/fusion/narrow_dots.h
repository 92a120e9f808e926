// Gives large contractions of narrow values the operand types that a CPU multiplies several at
// once.
#pragma once

#include "ulpine/hlo/builder.h"
#include "ulpine/passes/fusion.h"

namespace ulpine {

// The narrow value that `op` widens, or else `op` itself.
Instruction* before_widening(Instruction* op);

// `op` with operands of bf16, of s16, or of u8 and s8, whose last contracted dimension holds whole
// 32-bit words. Null if that would not be exact, or not pay.
Instruction* narrow_contraction(Builder& b, const Instruction& op, DotUnits units);

}  // namespace ulpine
