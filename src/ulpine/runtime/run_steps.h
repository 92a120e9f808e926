// Runs the steps of a program whose kernels are loaded and whose buffers have memory.
#pragma once

#include "ulpine/runtime/program.h"

namespace ulpine {

// `memory` has the address of each buffer, but for kInterrupterBuffer, which this sets.
void run_steps(const Program& program, void** memory);

}  // namespace ulpine
