// Chooses the steps that should be one kernel.
#pragma once

#include "ulpine/kernel/machine.h"
#include "ulpine/runtime/program.h"

namespace ulpine {

// Makes one kernel of each loop whose steps are all short, which then keeps its state in registers,
// of each loop whose turns are independent, which threads then share, and of each run of tiny
// kernels, which then compile sooner. Buffers must be coalesced already.
void merge_steps(Program& program, const kernel::Machine& machine);

}  // namespace ulpine
