// Kernel IR to LLVM IR, for any target.
#pragma once

#include <string>

#include "ulpine/codegen/target.h"
#include "ulpine/kernel/ir.h"

namespace llvm {
class Module;
}

namespace ulpine::codegen {

inline constexpr const char* kKernelSymbol = "ulpine_kernel";

// Defines kKernelSymbol, a Kernel::Function, in `module`. The result is ready for a code generator.
void lower(const kernel::Kernel& kernel, const Target& target, llvm::Module& module);

// The same as text, which LLVM's tools read.
std::string lower_to_text(const kernel::Kernel& kernel, const Target& target);

}  // namespace ulpine::codegen
