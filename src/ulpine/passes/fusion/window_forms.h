// Rewrites ops with windows so that those have no padding, base dilation or reversal.
#pragma once

#include "ulpine/hlo/builder.h"

namespace ulpine {

// Null if the window is plain already.
Instruction* plain_reduce_window(Builder& b, const Instruction& op);
Instruction* plain_convolution(Builder& b, const Instruction& op);

}  // namespace ulpine
