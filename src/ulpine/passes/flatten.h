// Inlines calls so that each op says where it came from. Ops inside a function are named relative
// to it, and those in JAX's library have no line of their own.
#pragma once

#include <vector>

#include "ulpine/hlo/module.h"

namespace ulpine {

// Whether `op` calls what its author sees as one op: a random sampler or a special function. Its
// steps were chosen for one type, and mean nothing in another.
bool is_indivisible_call(const Instruction& op);

// Inlines calls and fusions, other than indivisible ones. Each op gets its whole name, the source
// line that is nearest to it as its location, and its caller's frontend attributes if it has none.
// Returns the entry and the computations of its loops and branches, none of which is shared.
std::vector<Computation*> flatten_calls(Module& module);

}  // namespace ulpine
