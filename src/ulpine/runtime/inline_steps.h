// Builds one kernel out of many steps.
#pragma once

#include <span>
#include <vector>

#include "ulpine/kernel/machine.h"
#include "ulpine/runtime/program.h"

namespace ulpine {

// A step that does the work of `steps`, which hold no host call, on one thread. `mentions` is
// count_mentions() of the whole program.
Step inline_steps(std::span<const Step> steps, const Program& program,
                  const std::vector<int>& mentions, const kernel::Machine& machine);

// By buffer, how often the program names it.
std::vector<int> count_mentions(const Program& program);

}  // namespace ulpine
