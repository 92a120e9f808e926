// Checks everything about a module that the layers below rely on.
#pragma once

#include "ulpine/hlo/module.h"

namespace ulpine {

// How deeply computations may call one another. The layers below recurse that far.
inline constexpr int max_call_depth = 256;

// Throws InvalidInput, with the place and cause, for the first fault.
void verify(const Module& module);

}  // namespace ulpine
