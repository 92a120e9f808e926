// How much work a program is, as written: what JAX shows as its cost analysis.
#pragma once

#include "ulpine/hlo/module.h"

namespace ulpine::pjrt {

struct Cost {
  double flops = 0;
  double transcendentals = 0;
  double bytes = 0;  // Read and written, if nothing were fused.
};

// Counts each loop body and each branch once.
Cost estimate_cost(const Module& module);

}  // namespace ulpine::pjrt
