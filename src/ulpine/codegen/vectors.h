// The vector ops whose best form depends on the instruction set. They take any number of lanes.
#pragma once

#include <llvm/Analysis/TargetFolder.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <functional>
#include <optional>

#include "ulpine/codegen/target.h"

namespace ulpine::codegen {

// LLVM's builder, with the ops of kernel/ir.h that LLVM lacks or lowers badly. As there, one lane
// is a plain scalar.
class VectorBuilder : public llvm::IRBuilder<llvm::TargetFolder> {
 public:
  using Value = llvm::Value;

  VectorBuilder(llvm::Module& module, Isa isa)
      : IRBuilder(module.getContext(), llvm::TargetFolder(module.getDataLayout())), isa_(isa) {}

  static llvm::Type* vector_of(llvm::Type* scalar, int lanes);
  static int lanes_of(const Value* value);

  // Lane i is lane source(i) of `a` followed by `b`, which may be null.
  Value* shuffle(Value* a, Value* b, int lanes, const std::function<int(int)>& source);
  Value* select(Value* condition, Value* if_true, Value* if_false);
  Value* lookup(Value* table, Value* indices);
  Value* dot_words(Value* a, Value* b, Value* sums);
  Value* scale(Value* value, Value* exponent);

  // Only the first `count` lanes touch memory.
  Value* load(llvm::Type* type, Value* pointer, int count);
  void store(Value* pointer, Value* value, int count);
  Value* gather(llvm::Type* type, Value* pointer, Value* indices, int count);
  void scatter(Value* pointer, Value* indices, Value* value, int count);

  llvm::AllocaInst* stack_slot(llvm::Type* type);
  Value* read_only(llvm::Constant* contents);  // A pointer to them.
  // Passes it through a cast in the entry block, which instruction selection does not see from a
  // loop.
  Value* hide(Value* constant);

 private:
  // An instruction that picks `lanes` values at once from a table of `entries`.
  struct Permute {
    llvm::Intrinsic::ID intrinsic;
    int lanes, entries;
    int tables = 1;            // The registers that hold the entries.
    bool wraps_index = true;   // Whether it ignores the high bits of an index.
    bool index_second = true;  // Otherwise it comes last.
  };

  std::optional<Permute> find_permute(int lane_bits, int entries) const;
  Value* apply_permute(const Permute& permute, Value* table, Value* indices);
  Value* permute_two(Value* a, Value* b, llvm::ArrayRef<int> mask);
  Value* lookup_integers(Value* table, Value* indices);
  Value* lookup_in_halves(Value* table, Value* indices);
  Value* lookup_in_byte_planes(Value* table, Value* indices);
  Value* lookup_in_memory(Value* table, Value* indices);

  // `count` lanes from `first` on, starting again from lane 0 at the end.
  Value* slice(Value* value, int first, int count);
  // Joins what `piece(first)` gives for each group of `step` lanes.
  Value* in_pieces(int lanes, int step, const std::function<Value*(int first)>& piece);
  // Builds next to the definition of `value`, which keeps work on a table out of inner loops.
  Value* beside(Value* value, const std::function<Value*()>& build);
  Value* with_lanes_of(llvm::Type* scalar, Value* value);  // The same bits.
  Value* lane(Value* value, int index);
  Value* first_lanes_mask(int count, int lanes);
  bool has_masks() const { return isa_ == Isa::avx512 || isa_ == Isa::avx512_vbmi; }

  Isa isa_;
  llvm::DenseMap<Value*, Value*> hidden_;
};

}  // namespace ulpine::codegen
