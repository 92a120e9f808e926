// From an optimized module to a program of steps.
#pragma once

#include "ulpine/hlo/module.h"
#include "ulpine/kernel/machine.h"
#include "ulpine/runtime/program.h"

namespace ulpine {

// Gives each value a buffer of its own, and copies wherever a copy might be needed: before an
// update in place, into and around loops, out of branches and into the results. The program is
// right as it stands; coalesce_buffers then removes most of the copies.
Program lower_to_program(const Module& module, const kernel::Machine& machine);

}  // namespace ulpine
