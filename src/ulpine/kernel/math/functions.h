// The ops of OpKind::function on floats, as accurate as the numerics promise says.
#pragma once

#include "ulpine/hlo/opcode.h"
#include "ulpine/kernel/value.h"
#include "ulpine/types/element_type.h"

namespace ulpine::kernel::math {

// `x`, and `y` for a function of two, are values of `type`. The result is an f32 or f64 that rounds
// to the right value of `type`.
Value apply_function(Op op, ElementType type, Value x, Value y = {});

}  // namespace ulpine::kernel::math
