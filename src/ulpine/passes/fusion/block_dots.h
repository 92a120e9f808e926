// Integer dots over short blocks of 4-bit weights, as programs that quantize their activations
// have.
//
// So short a sum cannot fill a vector. Written out on 32-bit words it is elementwise instead, with
// a block in each lane, and fuses with the scaling and the sum over blocks that follow.
#pragma once

#include "ulpine/hlo/builder.h"
#include "ulpine/passes/fusion.h"

namespace ulpine {

// Null if `op` is no such dot. The result holds the only maps that reach fusion: each gives its
// third operand plus the dot of the narrow integers within the words of its first two.
Instruction* expand_block_dot(Builder& b, const Instruction& op, DotUnits units);

// The types of the narrow integers of such a map.
std::pair<ElementType, ElementType> types_within_words(const Instruction& map);

}  // namespace ulpine
