// The custom-call "ulpine.fma": a * b + c with one rounding, which HLO has no opcode for.
#pragma once

#include "ulpine/host/host_call.h"

namespace ulpine::host {

// Takes three f32 or f64 arrays of the result's shape.
HostFunction bind_fma(const Instruction& op);

}  // namespace ulpine::host
