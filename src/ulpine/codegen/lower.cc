#include "ulpine/codegen/lower.h"

#include <llvm/IR/Dominators.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

#include <vector>

#include "ulpine/codegen/vectors.h"
#include "ulpine/support/integers.h"

namespace ulpine::codegen {
namespace {

using kernel::Likelihood;
using kernel::Node;
using kernel::Opcode;
using kernel::Scalar;
using llvm::BasicBlock;
using llvm::CmpInst;
using llvm::Instruction;
using llvm::Value;

// The one of three forms of an op that suits a scalar type.
template <typename T>
T by_kind(Scalar scalar, T if_float, T if_signed, T if_unsigned) {
  return is_float(scalar) ? if_float : is_signed(scalar) ? if_signed : if_unsigned;
}

// The integer in every lane of a constant, or else null.
const llvm::APInt* uniform_bits(const Value* value) {
  const auto* constant = llvm::dyn_cast<llvm::Constant>(value);
  if (constant != nullptr && constant->getType()->isVectorTy())
    constant = constant->getSplatValue();
  const auto* integer = llvm::dyn_cast_or_null<llvm::ConstantInt>(constant);
  return integer != nullptr ? &integer->getValue() : nullptr;
}

class Lowering {
 public:
  Lowering(const kernel::Kernel& kernel, Isa isa, llvm::Function& function)
      : kernel_(kernel), function_(function), ir_(*function.getParent(), isa) {}

  void run() {
    ir_.SetInsertPoint(new_block());
    for (const Node& node : kernel_.nodes) values_.push_back(emit(node));
    ir_.CreateRetVoid();
    if (variables_.empty()) return;
    llvm::DominatorTree dominators(function_);
    llvm::PromoteMemToReg(variables_, dominators);
  }

 private:
  enum Argument : uint8_t { kBuffers, kBegin, kEnd, kScratch };

  struct Region {
    BasicBlock* exit = nullptr;
    BasicBlock* head = nullptr;        // Of a loop or repeat.
    llvm::PHINode* counter = nullptr;  // Of a loop.
    Value* limit = nullptr;
  };

  Value* emit(const Node& node) {
    Value* a = operand(node, 0);
    Value* b = operand(node, 1);
    Value* c = operand(node, 2);
    const Scalar scalar = a != nullptr ? kernel_.nodes[node.operands[0]].type.scalar : Scalar::none;
    const auto binary = [&](auto... forms) {
      return ir_.CreateBinOp(by_kind(scalar, forms...), a, b);
    };
    const auto compare = [&](auto... forms) {
      return ir_.CreateCmp(by_kind(scalar, forms...), a, b);
    };
    const auto unary = [&](llvm::Intrinsic::ID id) { return ir_.CreateUnaryIntrinsic(id, a); };
    const auto first_datum = [&] { return static_cast<int>(node.data[0]); };

    switch (node.opcode) {
      case Opcode::constant: return constant(node);
      case Opcode::buffer: return buffer(node.data[0]);
      case Opcode::begin: return function_.getArg(kBegin);
      case Opcode::end: return function_.getArg(kEnd);
      case Opcode::scratch:
        return ir_.CreatePtrAdd(function_.getArg(kScratch), ir_.getInt64(node.data[0]));
      case Opcode::table:
        return ir_.read_only(llvm::ConstantDataArray::get(ir_.getContext(), node.data));

      case Opcode::add: return binary(Instruction::FAdd, Instruction::Add, Instruction::Add);
      case Opcode::sub: return binary(Instruction::FSub, Instruction::Sub, Instruction::Sub);
      case Opcode::mul: return binary(Instruction::FMul, Instruction::Mul, Instruction::Mul);
      case Opcode::div: return binary(Instruction::FDiv, Instruction::SDiv, Instruction::UDiv);
      case Opcode::rem: return binary(Instruction::FRem, Instruction::SRem, Instruction::URem);
      case Opcode::min:
        return ir_.CreateSelect(compare(CmpInst::FCMP_OLT, CmpInst::ICMP_SLT, CmpInst::ICMP_ULT), a,
                                b);
      case Opcode::max:
        return ir_.CreateSelect(compare(CmpInst::FCMP_OGT, CmpInst::ICMP_SGT, CmpInst::ICMP_UGT), a,
                                b);
      case Opcode::bit_and: return ir_.CreateAnd(a, hide_high_mask(b));
      case Opcode::bit_or: return ir_.CreateOr(a, b);
      case Opcode::bit_xor: return ir_.CreateXor(a, b);
      case Opcode::shl: return shift(Instruction::Shl, a, b);
      case Opcode::shr:
        return shift(is_signed(scalar) ? Instruction::AShr : Instruction::LShr, a, b);
      case Opcode::neg: return is_float(scalar) ? ir_.CreateFNeg(a) : ir_.CreateNeg(a);
      case Opcode::abs:
        if (is_float(scalar)) return unary(llvm::Intrinsic::fabs);
        if (!is_signed(scalar)) return a;
        return ir_.CreateBinaryIntrinsic(llvm::Intrinsic::abs, a, ir_.getFalse());
      case Opcode::sqrt: return unary(llvm::Intrinsic::sqrt);
      case Opcode::floor: return unary(llvm::Intrinsic::floor);
      case Opcode::ceil: return unary(llvm::Intrinsic::ceil);
      case Opcode::trunc: return unary(llvm::Intrinsic::trunc);
      case Opcode::round_even: return unary(llvm::Intrinsic::roundeven);
      case Opcode::fma:
        if (!is_float(scalar)) return ir_.CreateAdd(ir_.CreateMul(a, b), c);
        return ir_.CreateIntrinsic(llvm::Intrinsic::fma, a->getType(), {a, b, c});
      case Opcode::scale: return ir_.scale(a, b);
      case Opcode::count_leading_zeros:
        return ir_.CreateBinaryIntrinsic(llvm::Intrinsic::ctlz, a, ir_.getFalse());
      case Opcode::popcount: return unary(llvm::Intrinsic::ctpop);
      case Opcode::eq: return compare(CmpInst::FCMP_OEQ, CmpInst::ICMP_EQ, CmpInst::ICMP_EQ);
      case Opcode::ne: return compare(CmpInst::FCMP_UNE, CmpInst::ICMP_NE, CmpInst::ICMP_NE);
      case Opcode::lt: return compare(CmpInst::FCMP_OLT, CmpInst::ICMP_SLT, CmpInst::ICMP_ULT);
      case Opcode::le: return compare(CmpInst::FCMP_OLE, CmpInst::ICMP_SLE, CmpInst::ICMP_ULE);
      case Opcode::select: return ir_.select(a, b, c);
      case Opcode::cast: return cast(a, scalar, node.type);
      case Opcode::dot_words: return ir_.dot_words(a, b, c);

      case Opcode::bitcast: return ir_.CreateBitOrPointerCast(a, type_of(node.type));
      case Opcode::splat: return ir_.CreateVectorSplat(node.type.lanes, a);
      case Opcode::shuffle:
        return ir_.shuffle(a, b, node.type.lanes,
                           [&](int i) { return static_cast<int>(node.data[i]); });
      case Opcode::lookup: return ir_.lookup(a, b);
      case Opcode::any:
        return ir_.CreateIsNotNull(ir_.CreateBitCast(a, ir_.getIntNTy(VectorBuilder::lanes_of(a))));

      case Opcode::offset: return ir_.CreatePtrAdd(a, b);
      case Opcode::load: return ir_.load(type_of(node.type), a, first_datum());
      case Opcode::store: ir_.store(a, b, first_datum()); break;
      case Opcode::gather: return ir_.gather(type_of(node.type), a, b, first_datum());
      case Opcode::scatter: ir_.scatter(a, b, c, first_datum()); break;
      case Opcode::prefetch: prefetch(a); break;
      case Opcode::invoke: return invoke(a);

      case Opcode::variable: return variables_.emplace_back(ir_.stack_slot(type_of(node.type)));
      case Opcode::read: return ir_.CreateLoad(type_of(node.type), a);
      case Opcode::write: ir_.CreateStore(b, a); break;

      case Opcode::loop: return open_loop(a, b);
      case Opcode::repeat: open_repeat(); break;
      case Opcode::branch: open_branch(a, static_cast<Likelihood>(node.data[0])); break;
      case Opcode::otherwise: open_otherwise(); break;
      case Opcode::exit_if: exit_if(a); break;
      case Opcode::close: close(); break;

      case Opcode::call: return call(node.function_name(), a, b);
    }
    return nullptr;
  }

  Value* operand(const Node& node, int i) const {
    return node.operands[i] == kernel::kNoNode ? nullptr : values_[node.operands[i]];
  }

  // An f16 is held as its bits, since LLVM moves its own half type through float registers.
  llvm::Type* type_of(Scalar scalar) {
    if (scalar == Scalar::pointer) return ir_.getPtrTy();
    if (scalar == Scalar::f32) return ir_.getFloatTy();
    if (scalar == Scalar::f64) return ir_.getDoubleTy();
    return ir_.getIntNTy(bits_of(scalar));
  }

  llvm::Type* type_of(kernel::Type type) {
    return VectorBuilder::vector_of(type_of(type.scalar), type.lanes);
  }

  Value* constant(const Node& node) {
    const int bits = bits_of(node.type.scalar);
    llvm::SmallVector<llvm::Constant*, 64> lanes;
    for (const uint64_t code : node.data) {
      Value* lane = ir_.CreateBitOrPointerCast(ir_.getIntN(bits, code & low_bits(bits)),
                                               type_of(node.type.scalar));
      lanes.push_back(llvm::cast<llvm::Constant>(lane));
    }
    if (node.type.lanes == 1) return lanes[0];
    if (lanes.size() > 1) return llvm::ConstantVector::get(lanes);
    return llvm::ConstantVector::getSplat(llvm::ElementCount::getFixed(node.type.lanes), lanes[0]);
  }

  Value* buffer(uint64_t number) {
    llvm::Type* pointer = ir_.getPtrTy();
    return ir_.CreateLoad(pointer,
                          ir_.CreateConstGEP1_64(pointer, function_.getArg(kBuffers), number));
  }

  // LLVM's search for bits that nobody demands starts at each constant mask, and takes a third of
  // the time for a chain of roundings. It gains only from masks that clear high bits, so the others
  // are hidden.
  Value* hide_high_mask(Value* mask) {
    const llvm::APInt* bits = uniform_bits(mask);
    if (bits == nullptr || !bits->isNegative() || !mask->getType()->isVectorTy()) return mask;
    return ir_.hide(mask);
  }

  // Unused lanes hold garbage. Where LLVM would make poison of it, freezing leaves some value.
  Value* shift(Instruction::BinaryOps direction, Value* value, Value* distance) {
    const llvm::APInt* bits = uniform_bits(distance);
    Value* result = ir_.CreateBinOp(direction, value, distance);
    if (bits != nullptr && bits->ult(bits->getBitWidth())) return result;
    return ir_.CreateFreeze(result);
  }

  Value* cast(Value* value, Scalar from, kernel::Type to) {
    llvm::Type* type = type_of(to);
    llvm::Type* halves = VectorBuilder::vector_of(ir_.getHalfTy(), to.lanes);
    if (from == Scalar::f16) return ir_.CreateFPExt(ir_.CreateBitCast(value, halves), type);
    if (to.scalar == Scalar::f16) return ir_.CreateBitCast(ir_.CreateFPTrunc(value, halves), type);
    if (to.scalar == Scalar::boolean) {
      return ir_.CreateCmp(is_float(from) ? CmpInst::FCMP_UNE : CmpInst::ICMP_NE, value,
                           llvm::Constant::getNullValue(value->getType()));
    }
    if (is_float(to.scalar)) {
      if (is_float(from)) return ir_.CreateFPCast(value, type);
      return is_signed(from) ? ir_.CreateSIToFP(value, type) : ir_.CreateUIToFP(value, type);
    }
    if (!is_float(from)) return ir_.CreateIntCast(value, type, is_signed(from));
    // LLVM assumes that a narrow result is in range, and would drop a later extension of it.
    if (bits_of(to.scalar) < 32) {
      return ir_.CreateTrunc(cast(value, from, {Scalar::i32, to.lanes}), type);
    }
    return ir_.CreateFreeze(is_signed(to.scalar) ? ir_.CreateFPToSI(value, type)
                                                 : ir_.CreateFPToUI(value, type));
  }

  void prefetch(Value* pointer) {
    Value* for_reading = ir_.getInt32(0);
    Value* into_every_level = ir_.getInt32(3);
    Value* as_data = ir_.getInt32(1);
    ir_.CreateIntrinsic(llvm::Intrinsic::prefetch, ir_.getPtrTy(),
                        {pointer, for_reading, into_every_level, as_data});
  }

  Value* invoke(Value* pointer) {
    auto* signature = llvm::FunctionType::get(ir_.getInt1Ty(), {ir_.getPtrTy()}, false);
    return ir_.CreateCall(signature, ir_.CreateLoad(ir_.getPtrTy(), pointer), {pointer});
  }

  // A vector goes through memory and a loop, since each call spills every live vector register.
  Value* call(const std::string& name, Value* a, Value* b) {
    llvm::Type* scalar = a->getType()->getScalarType();
    llvm::SmallVector<Value*, 2> arguments = {a};
    if (b != nullptr) arguments.push_back(b);
    const llvm::FunctionCallee callee = function_.getParent()->getOrInsertFunction(
        name, llvm::FunctionType::get(scalar, std::vector(arguments.size(), scalar), false));
    const auto call_once = [&] {
      llvm::CallInst* result = ir_.CreateCall(callee, arguments);
      result->addFnAttr(llvm::Attribute::NoBuiltin);
      return result;
    };
    const int lanes = VectorBuilder::lanes_of(a);
    if (lanes == 1) return call_once();

    llvm::SmallVector<Value*, 2> slots;
    for (Value* argument : arguments) {
      ir_.store(slots.emplace_back(ir_.stack_slot(a->getType())), argument, lanes);
    }
    Value* lane = open_loop(ir_.getInt64(0), ir_.getInt64(lanes));
    for (size_t i = 0; i < slots.size(); ++i) {
      arguments[i] = ir_.CreateLoad(scalar, ir_.CreateGEP(scalar, slots[i], lane));
    }
    Value* result = call_once();
    ir_.CreateStore(result, ir_.CreateGEP(scalar, slots[0], lane));
    close();
    return ir_.load(a->getType(), slots[0], lanes);
  }

  BasicBlock* new_block() { return BasicBlock::Create(ir_.getContext(), "", &function_); }

  // Goes on in `block`, placed so that the function keeps the kernel's order.
  void continue_in(BasicBlock* block) {
    block->moveAfter(ir_.GetInsertBlock());
    ir_.SetInsertPoint(block);
  }

  // The test is at the bottom, with another ahead of the loop unless it is known to run.
  Value* open_loop(Value* first, Value* limit) {
    Region loop = {.exit = new_block(), .head = new_block(), .limit = limit};
    Value* runs = ir_.CreateICmpSLT(first, limit);
    if (runs != ir_.getTrue()) {
      BasicBlock* preheader = new_block();
      ir_.CreateCondBr(runs, preheader, loop.exit);
      continue_in(preheader);
    }
    BasicBlock* before = ir_.GetInsertBlock();
    ir_.CreateBr(loop.head);
    continue_in(loop.head);
    loop.counter = ir_.CreatePHI(ir_.getInt64Ty(), 2);
    loop.counter->addIncoming(first, before);
    return open_.emplace_back(loop).counter;
  }

  void open_repeat() {
    const Region& repeat = open_.emplace_back(Region{.exit = new_block(), .head = new_block()});
    ir_.CreateBr(repeat.head);
    continue_in(repeat.head);
  }

  void exit_if(Value* condition) {
    BasicBlock* rest = new_block();
    ir_.CreateCondBr(condition, open_.back().exit, rest);
    continue_in(rest);
  }

  void open_branch(Value* condition, Likelihood likelihood) {
    llvm::MDBuilder metadata(ir_.getContext());
    llvm::MDNode* weights = nullptr;
    if (likelihood == Likelihood::likely) weights = metadata.createLikelyBranchWeights();
    if (likelihood == Likelihood::rare) weights = metadata.createUnlikelyBranchWeights();
    BasicBlock* then = new_block();
    ir_.CreateCondBr(condition, then, open_.emplace_back(Region{.exit = new_block()}).exit,
                     weights);
    continue_in(then);
  }

  // The block to which a false condition leads becomes the second arm.
  void open_otherwise() {
    BasicBlock* otherwise = std::exchange(open_.back().exit, new_block());
    ir_.CreateBr(open_.back().exit);
    continue_in(otherwise);
  }

  void close() {
    const Region region = open_.back();
    open_.pop_back();
    if (region.counter != nullptr) {
      Value* next = ir_.CreateNSWAdd(region.counter, ir_.getInt64(1));
      region.counter->addIncoming(next, ir_.GetInsertBlock());
      ir_.CreateCondBr(ir_.CreateICmpNE(next, region.limit), region.head, region.exit);
    } else {
      ir_.CreateBr(region.head != nullptr ? region.head : region.exit);
    }
    continue_in(region.exit);
  }

  const kernel::Kernel& kernel_;
  llvm::Function& function_;
  VectorBuilder ir_;
  std::vector<Value*> values_;  // By node.
  std::vector<llvm::AllocaInst*> variables_;
  std::vector<Region> open_;
};

}  // namespace

void lower(const kernel::Kernel& kernel, const Target& target, llvm::Module& module) {
  llvm::IRBuilder<> types(module.getContext());
  auto* signature = llvm::FunctionType::get(
      types.getVoidTy(),
      {types.getPtrTy(), types.getInt64Ty(), types.getInt64Ty(), types.getPtrTy()}, false);
  auto* function =
      llvm::Function::Create(signature, llvm::Function::ExternalLinkage, kKernelSymbol, module);
  module.setTargetTriple(target.triple);
  function->setDoesNotThrow();
  function->addFnAttr("target-cpu", target.cpu);
  function->addFnAttr("target-features", target.features);
  // LLVM would otherwise split 512-bit vectors in two.
  function->addFnAttr("prefer-vector-width", "512");
  function->addFnAttr("min-legal-vector-width", "512");
  Lowering(kernel, target.isa, *function).run();
}

std::string lower_to_text(const kernel::Kernel& kernel, const Target& target) {
  llvm::LLVMContext context;
  llvm::Module module("kernel", context);
  lower(kernel, target, module);
  std::string text;
  llvm::raw_string_ostream(text) << module;
  return text;
}

}  // namespace ulpine::codegen
