// Kernel IR to PTX, for NVIDIA's GPUs. The result assembles, but has never been run.
#pragma once

#include <string>

#include "ulpine/kernel/ir.h"

namespace ulpine::codegen {

// PTX with one entry point, `ulpine_entry(void* buffers[N], int64_t units, void* scratch)`. The
// array is passed by value, and ends at the last buffer that the kernel names.
//
// On a one-dimensional grid of any size n, thread t does the units t, t + n, t + 2n and so on. Its
// scratch memory is the t-th stretch of `kernel.scratch_bytes`, rounded up to 64 bytes. Every
// buffer must be aligned to 16 bytes, and `scratch` to 64.
//
// Throws Unsupported if the kernel calls a C function, which a GPU does not have.
std::string compile_to_ptx(const kernel::Kernel& kernel);

}  // namespace ulpine::codegen
