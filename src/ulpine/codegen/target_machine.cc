#include "ulpine/codegen/target_machine.h"

#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>

#include <mutex>

#include "ulpine/support/error.h"
#include "ulpine/support/format.h"

namespace ulpine::codegen {

std::unique_ptr<llvm::TargetMachine> create_target_machine(const Target& target) {
  // Registering is not thread-safe, so every back end does it at once.
  static std::once_flag registered;
  std::call_once(registered, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  std::string error;
  const llvm::Target* back_end = llvm::TargetRegistry::lookupTarget(target.triple, error);
  if (back_end == nullptr) throw Unsupported("cannot compile for {}: {}", target.triple, error);
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(
      back_end->createTargetMachine(target.triple, target.cpu, target.features, options,
                                    llvm::Reloc::PIC_, llvm::CodeModel::Small));
}

}  // namespace ulpine::codegen
