// Removes the ways of calling a computation that kernels and the runtime do not have.
#pragma once

#include "ulpine/hlo/module.h"

namespace ulpine {

// Calls that share callees can describe a program exponentially larger than its text. Throws
// Unsupported if one of these, listed after what they call, would pass ten million instructions.
void check_inlined_size(const std::vector<Computation*>& computations);

// Inlines every call, fusion and map, and removes the control flow from combiners and comparators
// where it can. Checks the size first.
bool inline_calls(Module& module);

// Gives each while and conditional computations that nothing else calls, so that a pass can change
// their signatures.
bool unshare_control_flow(Module& module);

}  // namespace ulpine
