// The order in which passes run.
#pragma once

#include "ulpine/hlo/module.h"
#include "ulpine/passes/fusion.h"

namespace ulpine {

// Expands, simplifies, legalizes and fuses. What is left outside fusions is for the runtime:
// parameters, constants, plumbing, while, conditional, sort, topk, host calls, collectives, and
// reshapes and bitcast-converts, which only view their operand's memory.
void optimize_for_cpu(Module& module, DotUnits units);

// The same, stopping before fusion.
void prepare_for_fusion(Module& module);

}  // namespace ulpine
