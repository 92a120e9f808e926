// Constant folding and identities for the kernel IR. Float arithmetic is left alone.
#pragma once

#include "ulpine/kernel/builder.h"

namespace ulpine::kernel {

// A simpler value that equals `node`, or an undefined one if there is none.
Value fold(Builder& builder, const Node& node);

}  // namespace ulpine::kernel
