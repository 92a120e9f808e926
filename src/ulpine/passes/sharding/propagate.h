// Gives every value a tiling, starting from the shardings that the module states.
#pragma once

#include <deque>
#include <unordered_map>
#include <vector>

#include "ulpine/hlo/module.h"
#include "ulpine/passes/sharding/tiling.h"

namespace ulpine::spmd {

// Where a value lies: the tiling of an array or token, or a placement for each element of a tuple.
// Values that are only other names for one another, such as a tuple's elements, share theirs.
struct Placement {
  const Shape* shape;
  Tiling tiling;
  std::vector<const Placement*> elements;
  int64_t id;  // Its position in the plan, for side tables.
};

using Placements = std::vector<const Placement*>;

struct Plan {
  std::deque<Placement> placements;
  std::unordered_map<const Instruction*, const Placement*> by_instruction;

  const Placement& of(const Instruction* op) const { return *by_instruction.at(op); }
};

// The arrays and tokens, depth first.
Placements leaves_of(const Placement& placement);
Placements leaves_of(const Placements& placements);

// The module must have no calls and no shared loop bodies or branches, and its root must be a copy.
// Parameters and results with no stated sharding get only splits that divide them.
Plan propagate(const Module& module, int64_t devices);

}  // namespace ulpine::spmd
