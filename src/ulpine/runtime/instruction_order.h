// The order in which the runtime runs a computation's instructions.
#pragma once

#include <functional>

#include "ulpine/hlo/module.h"

namespace ulpine {

// Whether the instruction only gives its operand's memory another shape.
bool is_view(const Instruction& op);

// The computation's own order, except that an instruction that updates an array waits, if it can,
// for the array's other readers: then the update needs no copy. `updated_operands` says which
// arrays an instruction updates.
Instructions order_for_updates(
    const Computation& computation,
    const std::function<Instructions(const Instruction&)>& updated_operands);

}  // namespace ulpine
