// Custom-calls that only say where or how a value should be stored.
#pragma once

#include "ulpine/hlo/module.h"

namespace ulpine {

// Whether `op` is such a call, and returns its operands unchanged or nothing at all. One that
// splits a value among devices changes its shape, and does not count.
bool is_placement_hint(const Instruction& op);

}  // namespace ulpine
