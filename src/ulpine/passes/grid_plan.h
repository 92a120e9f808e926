// Proves which steps of a grid-call are independent, and which first values are never needed.
#pragma once

#include <optional>
#include <vector>

#include "ulpine/hlo/grid_call.h"

namespace ulpine {

// A task is all the steps that agree on the parallel axes. No task reads what another wrote, and
// no two write the same byte.
struct GridPlan {
  struct Output {
    // Whether all the steps of a task have the same block.
    bool stays = false;
    // If there is one, a block can start as this code instead of being read from the array.
    std::optional<uint64_t> fill;
    // Whether every bit of the array is written, and none is read first.
    bool is_overwritten = false;
  };

  Dims parallel_axes, ordered_axes;  // Without those of size 1.
  int64_t tasks = 1;
  std::vector<Output> outputs;
};

// The index map and the kernel must have no calls.
GridPlan plan_grid(const GridCall& grid);

// A grid-call with the same result. If the kernel only touches one window of a block, at a place
// that the point and the inputs decide, that window is the block.
Instruction* use_windows_as_blocks(Builder& b, Instruction& grid_call);

}  // namespace ulpine
