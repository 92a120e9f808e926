// Turns a program on whole arrays into the one that each of its devices runs on its own shards.
#pragma once

#include "ulpine/hlo/module.h"

namespace ulpine {

// For a module whose header has several partitions or replicas. Afterwards the entry's parameters
// and root state their shardings, and collectives carry what one device needs of another.
// Throws InvalidInput for shardings that do not fit the arrays or the devices.
void partition(Module& module);

}  // namespace ulpine
