#include "ulpine/passes/inline.h"

#include <unordered_map>
#include <unordered_set>

#include "ulpine/hlo/rewrite.h"
#include "ulpine/passes/helpers.h"

namespace ulpine {
namespace {

// Calls that share callees can describe a program exponentially larger than its text.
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

// Returns its operand, when that has as many elements and all are scalars.
bool passes_scalar_through(const Instruction& op) {
  return op.is(Op::broadcast) || op.is(Op::reshape) || op.is(Op::copy) || op.is(Op::transpose) ||
         op.is(Op::opt_barrier);
}

bool is_scalar_op(const Instruction& op) {
  if (op.shape.is_array() && op.shape.size() != 1) return false;
  return is_elementwise(op.op) || op.is(Op::parameter) || op.is(Op::constant) || op.is(Op::tuple) ||
         op.is(Op::get_tuple_element) || op.is(Op::bitcast_convert);
}

[[noreturn]] void refuse_in_scalar_computation(const Instruction& op, const Computation& holder) {
  throw Unsupported(op.location,
                    "{} of shape {} cannot be compiled in {}, which is applied to single "
                    "elements: only scalar elementwise ops, calls and conditionals can",
                    op.op, op.shape, holder.name);
}

Instruction* select_leaves(Builder& b, Instruction* condition, Instruction* x, Instruction* y) {
  if (x->shape.is_array()) return b.select(b.broadcast(condition, x->shape.dims()), x, y);
  if (!x->shape.is_tuple()) return x;
  Instructions elements = elements_of(b, x);
  const Instructions others = elements_of(b, y);
  for (size_t i = 0; i < elements.size(); ++i) {
    elements[i] = select_leaves(b, condition, elements[i], others[i]);
  }
  return b.tuple(std::move(elements));
}

// Running every branch is safe, since no op traps. An index out of range takes the last branch.
Instruction* conditional_as_select(Builder& b, Instruction& op) {
  if (!op.is(Op::conditional) || op.has_side_effect()) return nullptr;
  const auto branch = [&](int64_t i) { return b.inline_call(*op.called[i], {op.operand(i + 1)}); };
  Instruction* choice = op.operand(0);
  Instruction* result = branch(std::ssize(op.called) - 1);
  for (int64_t i = std::ssize(op.called) - 2; i >= 0; --i) {
    Instruction* taken = choice->type().is_boolean()
                             ? choice
                             : b.compare(Direction::eq, choice, b.scalar(choice->type(), i));
    result = select_leaves(b, taken, branch(i), result);
  }
  return result;
}

Instruction* inline_one(Builder& b, Instruction& op) {
  if (op.is(Op::call) || op.is(Op::fusion)) return b.inline_call(*op.called[0], op.operands);
  if (!calls_on_scalars(op)) return nullptr;
  for (Computation* callee : op.called) {
    while (rewrite(*callee, conditional_as_select)) {
    }
  }
  return op.is(Op::map) ? map_elementwise(b, *op.called[0], op.operands, op.shape.dims()) : nullptr;
}

}  // namespace

Instruction* map_elementwise(Builder& b, const Computation& scalar, const Instructions& arguments,
                             const Dims& dims) {
  Instructions mapped(scalar.size());
  for (const Instruction* op : scalar.instructions()) {
    Instructions operands;
    for (const Instruction* operand : op->operands) operands.push_back(mapped[operand->id]);
    if (op->is(Op::parameter)) {
      mapped[op->id] = arguments[op->index()];
    } else if (passes_scalar_through(*op) && op->shape.size() == 1) {
      mapped[op->id] = operands[0];
    } else if (!is_scalar_op(*op)) {
      refuse_in_scalar_computation(*op, scalar);
    } else if (op->is(Op::constant)) {
      mapped[op->id] = b.broadcast(b.reshape(b.constant(op->literal()), {}), dims);
    } else {
      Shape shape = map_arrays(op->shape, [&](const Shape& s) { return s.with_dims(dims); });
      mapped[op->id] = b.clone(*op, std::move(shape), std::move(operands));
    }
  }
  return mapped[scalar.root->id];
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

bool check_scalar_computations(Module& module) {
  std::unordered_set<const Computation*> checked;
  for (const Computation* computation : module.computations()) {
    for (const Instruction* op : computation->instructions()) {
      if (!calls_on_scalars(*op) || !checked.insert(op->called[0]).second) continue;
      for (const Instruction* inner : op->called[0]->instructions()) {
        if (!is_scalar_op(*inner) || inner->shape.rank() != 0) {
          refuse_in_scalar_computation(*inner, *op->called[0]);
        }
      }
    }
  }
  return false;
}

}  // namespace ulpine
