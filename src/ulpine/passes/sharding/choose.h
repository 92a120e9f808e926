// Picks the tilings under which one op runs, when those of its operands and results do not agree.
#pragma once

#include <vector>

#include "ulpine/passes/sharding/rules.h"

namespace ulpine::spmd {

struct Choice {
  std::vector<Tiling> operands, results;  // By leaf.
  Split reduced;                          // The product of the splits of the reduced factors.
};

// `tilings` are those that the leaves of the operands have, then those that the results should get.
Choice choose_tilings(const Instruction& op, const std::vector<Tiling>& tilings, int64_t devices);

}  // namespace ulpine::spmd
