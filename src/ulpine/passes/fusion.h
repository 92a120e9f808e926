// Groups instructions into the fusions that become kernels.
#pragma once

#include "ulpine/hlo/module.h"

namespace ulpine {

// Whether kernels implement this instruction: elementwise ops, iota, data movement other than
// bitcast, reduce, reduce-window, dot, convolution and scatter.
bool is_fusible(const Instruction& op);

// The products that a CPU has instructions for, beyond those of its machine types and of s16 pairs.
struct DotUnits {
  bool byte_quads = false;
  bool bf16_pairs = false;
};

// Puts every fusible instruction of the entry, and of the loops and branches that it runs, inside a
// fusion. The module must be legalized, with no calls, complex arithmetic or fusions of its own.
bool fuse(Module& module, DotUnits units);

}  // namespace ulpine
