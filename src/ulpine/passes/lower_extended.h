// Replaces every array of an extended type by its physical array. No later pass sees one.
#pragma once

#include "ulpine/hlo/module.h"

namespace ulpine {

bool has_extended_signature(const Computation& computation);

// The entry's parameters and results become physical too, as do the shardings.
bool lower_extended_types(Module& module);

// All that the evaluator, the partitioner and the other passes need done first: intrinsics are
// expanded and extended types lowered.
bool make_physical(Module& module);

}  // namespace ulpine
