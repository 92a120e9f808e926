// Lays out a program's temporary buffers in one block of memory.
#pragma once

#include <cstdint>
#include <vector>

#include "ulpine/runtime/program.h"

namespace ulpine {

struct Arena {
  struct Slot {
    BufferId buffer;
    int64_t offset;  // A multiple of 64.
  };

  std::vector<Slot> slots;
  int64_t bytes = 0;
};

// Places every buffer that is not an argument, a result or a constant. Those that are not in use at
// the same time may share memory.
Arena plan_arena(const Program& program);

// Places those of the chosen buffers that `steps` use and that are not read-only.
Arena plan_arena(const Program& program, const Steps& steps, const std::vector<bool>& chosen);

}  // namespace ulpine
