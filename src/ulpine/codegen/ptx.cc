#include "ulpine/codegen/ptx.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/Analysis/AssumptionCache.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/ScalarEvolution.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include <algorithm>

#include "ulpine/codegen/lower.h"
#include "ulpine/codegen/target_machine.h"
#include "ulpine/support/error.h"
#include "ulpine/support/integers.h"

namespace ulpine::codegen {
namespace {

constexpr uint32_t kWidestAccess = 16;  // Bytes.
constexpr int64_t kScratchAlignment = 64;
// An entry point's parameters take at most 4 KiB.
constexpr uint64_t kMaxBuffers = 510;

void check_needs_no_cpu(const kernel::Kernel& kernel) {
  for (const kernel::Node& node : kernel.nodes) {
    if (node.opcode == kernel::Opcode::call) {
      throw Unsupported("PTX cannot call the C function {}", node.function_name());
    }
    if (node.opcode == kernel::Opcode::invoke) throw Unsupported("PTX cannot call the runtime");
  }
}

uint64_t count_buffers(const kernel::Kernel& kernel) {
  uint64_t count = 1;  // PTX has no empty arrays.
  for (const kernel::Node& node : kernel.nodes) {
    if (node.opcode == kernel::Opcode::buffer) count = std::max(count, node.data[0] + 1);
  }
  if (count > kMaxBuffers) {
    throw Unsupported("a PTX kernel takes at most {} buffers, not {}", kMaxBuffers, count);
  }
  return count;
}

llvm::Function& declare_entry(llvm::Module& module, uint64_t buffers) {
  llvm::LLVMContext& context = module.getContext();
  llvm::IRBuilder<> ir(context);
  auto* signature = llvm::FunctionType::get(ir.getVoidTy(),
                                            {ir.getPtrTy(), ir.getInt64Ty(), ir.getPtrTy()}, false);
  auto* entry =
      llvm::Function::Create(signature, llvm::Function::ExternalLinkage, "ulpine_entry", module);
  entry->setCallingConv(llvm::CallingConv::PTX_Kernel);
  entry->addParamAttr(
      0, llvm::Attribute::getWithByValType(context, llvm::ArrayType::get(ir.getPtrTy(), buffers)));
  entry->addParamAttr(2,
                      llvm::Attribute::getWithAlignment(context, llvm::Align(kScratchAlignment)));
  return *entry;
}

// Fills `entry` with a loop over this thread's units, and moves `body` into it.
void share_units(llvm::Function& entry, llvm::Function& body, int64_t scratch_bytes) {
  const auto new_block = [&] { return llvm::BasicBlock::Create(entry.getContext(), "", &entry); };
  llvm::BasicBlock *start = new_block(), *loop = new_block(), *done = new_block();
  llvm::Value *buffers = entry.getArg(0), *units = entry.getArg(1);
  llvm::IRBuilder<> ir(start);
  const auto read = [&](llvm::Intrinsic::ID special_register) {
    return ir.CreateZExt(ir.CreateIntrinsic(special_register, {}, {}), ir.getInt64Ty());
  };
  llvm::Value* block_size = read(llvm::Intrinsic::nvvm_read_ptx_sreg_ntid_x);
  llvm::Value* threads =
      ir.CreateMul(read(llvm::Intrinsic::nvvm_read_ptx_sreg_nctaid_x), block_size);
  llvm::Value* first = ir.CreateMul(read(llvm::Intrinsic::nvvm_read_ptx_sreg_ctaid_x), block_size);
  llvm::Value* thread = ir.CreateAdd(first, read(llvm::Intrinsic::nvvm_read_ptx_sreg_tid_x));
  llvm::Value* stride = ir.getInt64(round_up(scratch_bytes, kScratchAlignment));
  llvm::Value* scratch = ir.CreatePtrAdd(entry.getArg(2), ir.CreateMul(thread, stride));
  ir.CreateCondBr(ir.CreateICmpSLT(thread, units), loop, done);

  ir.SetInsertPoint(loop);
  llvm::PHINode* unit = ir.CreatePHI(ir.getInt64Ty(), 2);
  llvm::Value* end = ir.CreateAdd(unit, ir.getInt64(1));
  llvm::CallInst* call = ir.CreateCall(&body, {buffers, unit, end, scratch});
  llvm::Value* next = ir.CreateAdd(unit, threads);
  unit->addIncoming(thread, start);
  unit->addIncoming(next, loop);
  ir.CreateCondBr(ir.CreateICmpSLT(next, units), loop, done);

  ir.SetInsertPoint(done);
  ir.CreateRetVoid();

  llvm::InlineFunctionInfo inlining;
  llvm::InlineFunction(*call, inlining);
  body.eraseFromParent();
}

// The only pointers that a kernel loads are its buffers.
void mark_buffers_aligned(llvm::Function& entry) {
  llvm::IRBuilder<> ir(entry.getContext());
  auto* bytes = llvm::MDNode::get(entry.getContext(),
                                  llvm::ConstantAsMetadata::get(ir.getInt64(kWidestAccess)));
  for (llvm::Instruction& op : llvm::instructions(entry)) {
    auto* load = llvm::dyn_cast<llvm::LoadInst>(&op);
    if (load != nullptr && load->getType()->isPointerTy()) {
      load->setMetadata(llvm::LLVMContext::MD_align, bytes);
    }
  }
}

// Kernel IR promises no alignment, and a GPU must read an unaligned vector a byte at a time. So
// each access gets the alignment that its address can be proved to have.
void align_accesses(llvm::Function& entry) {
  const llvm::TargetLibraryInfoImpl no_library(llvm::Triple(entry.getParent()->getTargetTriple()));
  llvm::TargetLibraryInfo library(no_library);
  llvm::AssumptionCache assumptions(entry);
  llvm::DominatorTree dominators(entry);
  llvm::LoopInfo loops(dominators);
  llvm::ScalarEvolution evolution(entry, library, assumptions, dominators, loops);
  const auto align = [&](auto& access) {
    const uint32_t zeros =
        evolution.getMinTrailingZeros(evolution.getSCEV(access.getPointerOperand()));
    const llvm::Align proved(1 << std::min(zeros, llvm::Log2_32(kWidestAccess)));
    access.setAlignment(std::max(access.getAlign(), proved));
  };
  for (llvm::Instruction& op : llvm::instructions(entry)) {
    if (auto* load = llvm::dyn_cast<llvm::LoadInst>(&op)) align(*load);
    if (auto* store = llvm::dyn_cast<llvm::StoreInst>(&op)) align(*store);
  }
}

}  // namespace

std::string compile_to_ptx(const kernel::Kernel& kernel) {
  check_needs_no_cpu(kernel);
  const Target target = nvptx_target();
  const std::unique_ptr<llvm::TargetMachine> machine = create_target_machine(target);
  llvm::LLVMContext context;
  llvm::Module module("kernel", context);
  module.setDataLayout(machine->createDataLayout());
  lower(kernel, target, module);
  llvm::Function& entry = declare_entry(module, count_buffers(kernel));
  share_units(entry, *module.getFunction(kKernelSymbol), kernel.scratch_bytes);
  mark_buffers_aligned(entry);
  align_accesses(entry);

  llvm::SmallString<0> text;
  llvm::raw_svector_ostream stream(text);
  llvm::legacy::PassManager passes;
  machine->addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::AssemblyFile);
  passes.run(module);
  return std::string(text);
}

}  // namespace ulpine::codegen
