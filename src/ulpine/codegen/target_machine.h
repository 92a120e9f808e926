// LLVM's own description of a target.
#pragma once

#include <llvm/Target/TargetMachine.h>

#include <memory>

#include "ulpine/codegen/target.h"

namespace ulpine::codegen {

// It never contracts a multiply and an add.
std::unique_ptr<llvm::TargetMachine> create_target_machine(const Target& target);

}  // namespace ulpine::codegen
