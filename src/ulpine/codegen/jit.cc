#include "ulpine/codegen/jit.h"

#include <dlfcn.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/ExecutionEngine/RuntimeDyld.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/Pass.h>
#include <llvm/PassInfo.h>
#include <llvm/Support/Memory.h>

#include <optional>

#include "ulpine/codegen/lower.h"
#include "ulpine/codegen/skipped_passes.h"
#include "ulpine/codegen/target_machine.h"
#include "ulpine/support/error.h"

namespace ulpine {
namespace {

// The code generator's own pipeline, less the passes that kernels do not repay.
class LeanPassManager : public llvm::legacy::PassManager {
 public:
  void add(llvm::Pass* pass) override {
    std::unique_ptr<llvm::Pass> owned(pass);
    const llvm::PassInfo* info = llvm::Pass::lookupPassInfo(pass->getPassID());
    if (info == nullptr || !codegen::is_skipped_pass(info->getPassArgument())) {
      PassManager::add(owned.release());
    }
  }
};

// LLVM's code generator, set up once and used for many kernels, by one thread.
class CodeGenerator {
 public:
  explicit CodeGenerator(const codegen::Target& target)
      : target_(target), machine_(create_target_machine(target)) {
    machine_->addPassesToEmitFile(passes_, stream_, nullptr, llvm::CodeGenFileType::ObjectFile);
  }

  const codegen::Target& target() const { return target_; }

  std::string compile(const kernel::Kernel& kernel) {
    // A context never frees its constants, so each kernel has its own.
    llvm::LLVMContext context;
    context.setDiscardValueNames(true);
    llvm::Module module("kernel", context);
    module.setDataLayout(machine_->createDataLayout());
    codegen::lower(kernel, target_, module);
    object_.clear();
    passes_.run(module);
    return std::string(object_);
  }

 private:
  codegen::Target target_;
  std::unique_ptr<llvm::TargetMachine> machine_;
  llvm::SmallString<0> object_;
  llvm::raw_svector_ostream stream_{object_};
  LeanPassManager passes_;
};

// Finds the C maths functions that kernels call.
class ProcessSymbols : public llvm::LegacyJITSymbolResolver {
 public:
  llvm::JITSymbol findSymbol(const std::string& name) override {
    void* address = dlsym(RTLD_DEFAULT, name.c_str());
    if (address == nullptr) return nullptr;
    return {llvm::pointerToJITTargetAddress(address), llvm::JITSymbolFlags::Exported};
  }
  llvm::JITSymbol findSymbolInLogicalDylib(const std::string&) override { return nullptr; }
};

}  // namespace

const kernel::Machine& host_machine() { return codegen::host_target().machine; }

std::string compile_kernel(const kernel::Kernel& kernel, const codegen::Target& target) {
  thread_local std::optional<CodeGenerator> generator;
  if (!generator || to_string(generator->target()) != to_string(target)) generator.emplace(target);
  return generator->compile(kernel);
}

std::string compiler_identity() {
  return fmt::format("{} {}", ULPINE_CODEGEN_HASH, codegen::host_target());
}

// A kernel has no mutable data, so all of its sections share one mapping: a page, for most.
class LoadedKernel::Code : public llvm::RuntimeDyld::MemoryManager {
 public:
  // Sections take no more room than they do in the file, and the stub for a call takes less than
  // the relocation that asks for it.
  explicit Code(size_t object_bytes) {
    std::error_code error;
    memory_ = llvm::sys::OwningMemoryBlock(Memory::allocateMappedMemory(
        object_bytes + kAlignmentSlack, nullptr, Memory::MF_READ | Memory::MF_WRITE, error));
    if (error) throw SystemError("cannot allocate memory for a kernel: {}", error.message());
    free_ = memory_.base();
    free_bytes_ = memory_.allocatedSize();
  }

  int64_t bytes() const { return static_cast<int64_t>(memory_.allocatedSize()); }

  void make_executable() {
    const std::error_code error =
        Memory::protectMappedMemory(memory_.getMemoryBlock(), Memory::MF_READ | Memory::MF_EXEC);
    if (error) throw SystemError("cannot make a kernel executable: {}", error.message());
  }

  uint8_t* allocateCodeSection(uintptr_t size, unsigned alignment, unsigned,
                               llvm::StringRef) override {
    auto* start = static_cast<uint8_t*>(std::align(alignment, size, free_, free_bytes_));
    if (start == nullptr) throw InternalError("a kernel's sections outgrew its object file");
    free_ = start + size;
    free_bytes_ -= size;
    return start;
  }
  uint8_t* allocateDataSection(uintptr_t size, unsigned alignment, unsigned id,
                               llvm::StringRef name, bool) override {
    return allocateCodeSection(size, alignment, id, name);
  }
  void registerEHFrames(uint8_t*, uint64_t, size_t) override {}
  void deregisterEHFrames() override {}
  bool finalizeMemory(std::string*) override { return false; }

 private:
  using Memory = llvm::sys::Memory;
  static constexpr size_t kAlignmentSlack = 512;

  llvm::sys::OwningMemoryBlock memory_;
  void* free_ = nullptr;
  size_t free_bytes_ = 0;
};

// Kernels never refer to each other, so each has a linker of its own, with no session or lock.
LoadedKernel::LoadedKernel(std::string_view object) : code_(std::make_unique<Code>(object.size())) {
  auto file = llvm::object::ObjectFile::createELFObjectFile({object, "kernel"});
  if (!file) throw InternalError("cannot read a kernel: {}", llvm::toString(file.takeError()));
  ProcessSymbols symbols;
  llvm::RuntimeDyld linker(*code_, symbols);
  if (linker.loadObject(**file)) linker.resolveRelocations();
  if (linker.hasError()) {
    throw InternalError("cannot link a kernel: {}", linker.getErrorString().str());
  }
  code_->make_executable();
  function_ = reinterpret_cast<kernel::Kernel::Function>(
      linker.getSymbolLocalAddress(codegen::kKernelSymbol));
}

LoadedKernel::~LoadedKernel() = default;

int64_t LoadedKernel::bytes() const { return code_->bytes(); }

}  // namespace ulpine
