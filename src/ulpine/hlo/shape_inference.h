// The rules that an instruction must keep, and the shape that they give it. The builder and the
// verifier share them, and the layers below do not check again.
#pragma once

#include "ulpine/hlo/module.h"

namespace ulpine {

// The shape that follows from the operands, attributes and called computations. A dot or
// convolution takes the type of its first operand. Throws InvalidInput if they do not fit, or if
// they leave the shape open, as for a reshape.
Shape infer_shape(const Instruction& op);

// Throws InvalidInput unless the instruction is valid with the shape that it has.
void check_shape(const Instruction& op);

// The struct that `op` carries, as it is when text names no attribute.
Attributes default_attributes(Op op);

// What a bitcast-convert to `type` gives: a last dimension comes or goes if the widths differ.
Shape bitcast_shape(const Shape& operand, ElementType type);

}  // namespace ulpine
