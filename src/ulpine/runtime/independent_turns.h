// Makes a loop whose turns are independent into one kernel, of which each turn is a unit of work.
#pragma once

#include <vector>

#include "ulpine/kernel/machine.h"
#include "ulpine/runtime/program.h"

namespace ulpine {

// Whether `step` is such a loop, and coalescing has left it to update all its arrays in place.
bool has_independent_turns(const Step& step);

// A rough time for all its turns on one thread.
double loop_nanoseconds(const Step& loop);

// The loop must hold no host call. `mentions` is count_mentions() of the whole program.
Step inline_independent_turns(const Step& loop, const Program& program,
                              const std::vector<int>& mentions, const kernel::Machine& machine);

}  // namespace ulpine
