// Turns a fusion into kernels: chooses its loops, vectors and tiles.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ulpine/hlo/module.h"
#include "ulpine/kernel/ir.h"
#include "ulpine/kernel/machine.h"

namespace ulpine {

struct Launch {
  kernel::Kernel kernel;
  int64_t units = 1;       // Independent pieces of work.
  double nanoseconds = 0;  // A rough time for all of them on one thread.
};

// The buffers of every launch are the fusion's operands, then the leaves of its result, then the
// temporaries. All are row-major arrays.
struct Schedule {
  std::vector<Launch> launches;      // To run in order. There are none if the result is empty.
  std::vector<int64_t> temporaries;  // Sizes in bytes.

  struct Pair {
    int64_t operand, result;
  };
  // Results that the kernels update: each must start as a copy of its operand, which is not read.
  std::vector<Pair> updates;
  // Results that may share memory with an operand of the same shape, if nothing needs it later.
  std::vector<Pair> may_overwrite;
};

Schedule schedule_fusion(const Instruction& fusion, const kernel::Machine& machine);

}  // namespace ulpine
