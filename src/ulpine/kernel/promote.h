// Moves small buffers into registers.
#pragma once

#include <vector>

#include "ulpine/kernel/ir.h"

namespace ulpine::kernel {

// Replaces with variables each buffer that the kernel writes and only ever touches at a few fixed
// places. No two buffers may share memory. `is_private` says, by number, which of them nothing else
// reads or writes; the others are loaded when the kernel starts and stored when it ends.
Kernel promote_buffers(const Kernel& kernel, const std::vector<bool>& is_private);

}  // namespace ulpine::kernel
