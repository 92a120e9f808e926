// Reduces HLO's collectives to the few that only move bytes, and ordinary ops around them.
//
// An all-reduce becomes an exchange and a sum in the order of the group. So it takes any element
// type and combiner, gives every device the same bits, and fuses with what reads it.
#pragma once

#include "ulpine/hlo/module.h"

namespace ulpine {

// Leaves the forms that host/collectives.h runs. Throws InvalidInput if a group names a device that
// does not exist, or leaves out one that it needs.
void expand_collectives(Module& module);

}  // namespace ulpine
