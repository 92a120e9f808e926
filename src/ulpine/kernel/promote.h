// Moves small buffers into registers.
#pragma once

#include <cstdint>
#include <span>

#include "ulpine/kernel/ir.h"
#include "ulpine/kernel/machine.h"

namespace ulpine::kernel {

struct BufferFacts {
  int64_t bytes;
  bool is_private;  // Whether nothing but this kernel reads or writes it.
};

// Replaces with variables each buffer that the kernel writes and only ever touches at a few fixed
// places. Unless it is private, it is loaded when the kernel starts and stored when it ends. No two
// buffers may share memory.
Kernel promote_buffers(const Kernel& kernel, std::span<const BufferFacts> buffers,
                       const Machine& machine);

}  // namespace ulpine::kernel
