#include "ulpine/passes/inline.h"

#include <unordered_map>
#include <unordered_set>

#include "ulpine/hlo/rewrite.h"
#include "ulpine/passes/helpers.h"
#include "ulpine/passes/scalar_computations.h"

namespace ulpine {
namespace {

Instruction* inline_one(Builder& b, Instruction& op) {
  if (op.is(Op::call) || op.is(Op::fusion)) return b.inline_call(*op.called[0], op.operands);
  if (!calls_on_scalars(op)) return nullptr;
  for (Computation* callee : op.called) replace_conditionals(*callee);
  if (op.is(Op::map)) return map_elementwise(b, *op.called[0], op.operands, op.shape.dims());
  return op.is(Op::reduce) ? expand_looping_reduce(b, op) : nullptr;
}

}  // namespace

void check_inlined_size(const std::vector<Computation*>& computations) {
  constexpr int64_t kLimit = 10'000'000;
  std::unordered_map<const Computation*, int64_t> sizes;
  for (const Computation* computation : computations) {
    int64_t size = computation->size();
    for (const Instruction* op : computation->instructions()) {
      for (const Computation* callee : op->called) size += sizes[callee];
      if (size > kLimit) {
        throw Unsupported(op->location, "{} has more than {} instructions once calls are inlined",
                          computation->name, kLimit);
      }
    }
    sizes[computation] = size;
  }
}

bool inline_calls(Module& module) {
  const std::vector<Computation*> computations = module.computations();
  if (computations.size() == 1) return false;
  check_inlined_size(computations);
  const bool changed = rewrite(module, inline_one);
  module.remove_unreachable_computations();
  return changed;
}

bool unshare_control_flow(Module& module) {
  bool changed = false;
  std::unordered_set<const Computation*> claimed;
  std::vector<Computation*> pending = {module.entry};
  for (const Computation* computation : module.computations()) {
    for (const Instruction* op : computation->instructions()) {
      if (calls_on_scalars(*op)) claimed.insert(op->called.begin(), op->called.end());
    }
  }
  while (!pending.empty()) {
    const Computation* computation = pending.back();
    pending.pop_back();
    for (Instruction* op : computation->instructions()) {
      if (calls_on_scalars(*op)) continue;
      for (Computation*& callee : op->called) {
        if (!claimed.insert(callee).second) {
          callee = module.add_copy(*callee);
          claimed.insert(callee);
          changed = true;
        }
        pending.push_back(callee);
      }
    }
  }
  return changed;
}

}  // namespace ulpine
