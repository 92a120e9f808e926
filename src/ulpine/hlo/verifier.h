// Checks everything about a module that the layers below rely on.
#pragma once

#include "ulpine/hlo/module.h"

namespace ulpine {

// How deeply computations may call one another. The layers below recurse that far.
inline constexpr int kMaxCallDepth = 256;

// Throws InvalidInput, with the place and cause, for the first fault.
void verify(const Module& module);

// The part of that which checks that parameters are numbered from 0 with no gap or repeat.
void verify_parameters(const Computation& computation);

}  // namespace ulpine
