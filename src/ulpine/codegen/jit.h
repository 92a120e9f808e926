// Kernel IR to machine code for this CPU. Nothing outside this folder sees LLVM.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "ulpine/codegen/target.h"
#include "ulpine/kernel/ir.h"
#include "ulpine/kernel/machine.h"

namespace ulpine {

const kernel::Machine& host_machine();

// An object file for this CPU. Any number of threads may compile at once.
std::string compile_kernel(const kernel::Kernel& kernel,
                           const codegen::Target& target = codegen::host_target());

// Differs between any two builds or CPUs for which compile_kernel may give different code.
std::string compiler_identity();

// An object file, linked into this process for as long as this lives.
class LoadedKernel {
 public:
  explicit LoadedKernel(std::string_view object);
  ~LoadedKernel();

  kernel::Kernel::Function function() const { return function_; }
  int64_t bytes() const;  // The memory that it holds.

 private:
  class Code;
  std::unique_ptr<Code> code_;
  kernel::Kernel::Function function_ = nullptr;
};

}  // namespace ulpine
