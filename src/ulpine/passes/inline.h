// Removes the ways of calling a computation that kernels and the runtime do not have.
#pragma once

#include "ulpine/hlo/module.h"

namespace ulpine {

// Inlines every call, fusion and map, and removes the control flow from combiners and comparators
// where it can. Throws Unsupported if the program would pass ten million instructions.
bool inline_calls(Module& module);

// Gives each while and conditional computations that nothing else calls, so that a pass can change
// their signatures.
bool unshare_control_flow(Module& module);

}  // namespace ulpine
