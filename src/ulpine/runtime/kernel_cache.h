// Machine code for kernels, compiled once and found again by content.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "ulpine/codegen/jit.h"
#include "ulpine/kernel/ir.h"

namespace ulpine {

// One for each kernel, in order. Looks in memory, then on disk, and compiles the rest in parallel.
std::vector<std::shared_ptr<const LoadedKernel>> load_kernels(
    std::span<const kernel::Kernel* const> kernels);

std::shared_ptr<const LoadedKernel> load_kernel(const kernel::Kernel& kernel);

}  // namespace ulpine
