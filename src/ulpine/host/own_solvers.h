// What runs in place of LAPACK's commonest routines, on matrices that are small or large. Each
// returns null for the sizes between, which go to the routine of its name.
#pragma once

#include "ulpine/host/batched_call.h"
#include "ulpine/host/matrix.h"

namespace ulpine::host {

BatchedCall::Planner own_potrf(const BatchedCall& call, char triangle, Slot a, Slot status);
BatchedCall::Planner own_getrf(const BatchedCall& call, Slot a, Slot pivots, Slot status);
BatchedCall::Planner own_trsm(const BatchedCall& call, TrsmOptions options, Slot a, Slot b);

}  // namespace ulpine::host
