// Rewrites ops into the equivalent forms that kernels implement, or run fastest.
#pragma once

#include "ulpine/passes/fusion.h"

namespace ulpine {

// Afterwards no window but a scan's has padding, base dilation or reversal.
bool rewrite_to_kernel_forms(Computation& computation, DotUnits units);

}  // namespace ulpine
