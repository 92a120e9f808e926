// Replaces a costly chain of ops on one narrow value by a look-up.
#pragma once

#include "ulpine/hlo/module.h"

namespace ulpine {

// The chain runs once on every code of the narrow type, and the array then gathers from the
// results, which gives the same bits. Only arrays far larger than the table repay that.
bool tabulate_chains(Computation& computation);

}  // namespace ulpine
