// The reference evaluator: plain, slow, and the oracle for every pass and kernel.
//
// Results are row-major. They may share memory with arguments and constants, which are never
// written. The calling thread must be in the default floating-point mode.
#pragma once

#include <span>

#include "ulpine/array/literal.h"
#include "ulpine/hlo/module.h"

namespace ulpine {

// Runs a computation on row-major arguments that match its parameters.
Literal evaluate(const Computation& computation, std::span<const Literal> arguments);

// Runs one instruction on the row-major values of its operands.
Literal evaluate(const Instruction& instruction, std::span<const Literal> operands);

}  // namespace ulpine
