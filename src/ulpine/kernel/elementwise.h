// HLO's elementwise ops on machine values.
#pragma once

#include <span>

#include "ulpine/hlo/module.h"
#include "ulpine/kernel/value.h"

namespace ulpine::kernel {

// Applies an elementwise instruction, other than a convert or an op on complex numbers, to values
// of `value_scalar` of its operands' types. Scalars and vectors may be mixed.
//
// Legalization leaves a narrow type only on an op of OpKind::function. The result is then a machine
// value that the caller converts to that type, which gives the correctly rounded one.
Value apply_elementwise(const Instruction& op, std::span<const Value> operands);

}  // namespace ulpine::kernel
