#include "ulpine/passes/retype.h"

#include <unordered_map>
#include <utility>

#include "ulpine/hlo/rewrite.h"
#include "ulpine/passes/expr.h"
#include "ulpine/passes/helpers.h"

namespace ulpine {
namespace {

Instruction* convert_leaves(Builder& b, Instruction* value, const Shape& shape) {
  if (value->shape == shape) return value;
  if (shape.is_array()) return b.convert(value, shape.type());
  Instructions elements = elements_of(b, value);
  for (size_t i = 0; i < elements.size(); ++i) {
    elements[i] = convert_leaves(b, elements[i], shape.elements()[i]);
  }
  return b.tuple(std::move(elements));
}

// An integer op of `bits` bits on operands that were widened, or null if the plain op is right.
// Shift counts need no care: a negative one is out of range at either width.
Instruction* emulate_integer_width(Builder& b, Op op, int bits, const Instructions& operands) {
  const Expr x(b, operands[0]), y(b, operands.back());
  const int spare = x.type().bits - bits;
  if (op == Op::shift_right_logical) return ((x << spare) >> spare >> y).op();
  if (op == Op::shift_right_arithmetic) {
    return shift_right_arithmetic(shift_right_arithmetic(x << spare, spare), y).op();
  }
  if (op == Op::popcnt) return (x << spare).apply(op).op();
  if (op == Op::count_leading_zeros) return min((x << spare).apply(op), bits).op();
  if (op == Op::mulhi) return binary(op, x << spare, y).op();
  return nullptr;
}

class Retyper {
 public:
  explicit Retyper(const TypePolicy& policy) : policy_(policy) {}

  Instruction* visit(Builder& b, Instruction& op) {
    for (Instruction*& predecessor : op.control_predecessors) {
      if (const auto it = clones_.find(predecessor); it != clones_.end()) predecessor = it->second;
    }
    if (!can_retype(op.op) || !changes(op)) return nullptr;

    Instruction* clone = convert_and_build(b, op, op.operands);
    clone->control_predecessors = std::exchange(op.control_predecessors, {});
    Instruction* result = convert_leaves(b, clone, op.shape);
    clones_[result] = clone;
    return result;
  }

  Instruction* convert_and_build(Builder& b, const Instruction& op, Instructions operands) const {
    if (!changes(op)) return b.clone(op, op.shape, std::move(operands));
    for (int64_t i = 0; i < std::ssize(operands); ++i) {
      operands[i] = convert_leaves(b, operands[i], retyped(op, operands[i]->shape, i));
    }
    return build(b, op, std::move(operands));
  }

 private:
  bool changes(const Instruction& op) const {
    for (int64_t i = 0; i < std::ssize(op.operands); ++i) {
      if (changes(op, op.operand(i)->shape, i)) return true;
    }
    return changes(op, op.shape, kResultPosition);
  }

  bool changes(const Instruction& op, const Shape& shape, int64_t position) const {
    if (shape.is_array()) return policy_(op, position, shape.type()) != shape.type();
    return std::ranges::any_of(
        shape.elements(), [&](const Shape& element) { return changes(op, element, position); });
  }

  Shape retyped(const Instruction& op, const Shape& shape,
                int64_t position = kResultPosition) const {
    return map_arrays(shape, [&](const Shape& array) {
      return array.with_type(policy_(op, position, array.type()));
    });
  }

  Instruction* build(Builder& b, const Instruction& op, Instructions operands) const {
    Shape shape = retyped(op, op.shape);
    if (is_elementwise(op.op) && op.type().is_integer() && shape.type().is_integer() &&
        shape.type().bits > op.type().bits) {
      if (Instruction* result = emulate_integer_width(b, op.op, op.type().bits, operands)) {
        return result;
      }
    }
    if (op.called.empty()) return b.clone(op, std::move(shape), std::move(operands));
    Instruction pattern = op;
    for (Computation*& callee : pattern.called) callee = retyped_callee(op, *callee);
    return b.clone(pattern, std::move(shape), std::move(operands));
  }

  Computation* retyped_callee(const Instruction& caller, const Computation& callee) const {
    std::vector<Shape> shapes;
    for (const Instruction* parameter : callee.parameters()) {
      shapes.push_back(retyped(caller, parameter->shape));
    }
    const auto copy = [&](Builder& b, const Instructions& parameters) {
      Instructions copies(callee.size());
      for (const Instruction* op : callee.instructions()) {
        Instructions operands;
        for (const Instruction* operand : op->operands) operands.push_back(copies[operand->id]);
        const Shape shape = retyped(caller, op->shape);
        b.set_origin(op);
        if (op->is(Op::parameter)) {
          copies[op->id] = parameters[op->index()];
        } else if (op->is(Op::constant)) {
          copies[op->id] = convert_leaves(b, b.constant(op->literal()), shape);
        } else {
          copies[op->id] = b.clone(*op, shape, std::move(operands));
        }
      }
      return copies[callee.root->id];
    };
    return build_computation(callee.module(), callee.name, shapes, copy);
  }

  const TypePolicy& policy_;
  // From the value that replaced an op to the new op itself, which takes over its control edges.
  std::unordered_map<const Instruction*, Instruction*> clones_;
};

}  // namespace

bool can_retype(Op op) {
  constexpr Op kFixed[] = {Op::parameter,        Op::constant,          Op::partition_id,
                           Op::replica_id,       Op::convert,           Op::stochastic_convert,
                           Op::bitcast_convert,  Op::custom_call,       Op::infeed,
                           Op::outfeed,          Op::rng_bit_generator, Op::tuple,
                           Op::get_tuple_element};
  return kind_of(op) != OpKind::control && std::ranges::count(kFixed, op) == 0;
}

Instruction* build_retyped(Builder& b, const Instruction& op, Instructions operands,
                           const TypePolicy& policy) {
  return convert_leaves(b, Retyper(policy).convert_and_build(b, op, std::move(operands)), op.shape);
}

bool retype(Module& module, const TypePolicy& policy) {
  bool changed = false;
  // Callers go first, so that they see their combiners as they were written.
  const std::vector<Computation*> computations = module.computations();
  for (auto it = computations.rbegin(); it != computations.rend(); ++it) {
    Retyper retyper(policy);
    changed |= rewrite(**it, [&](Builder& b, Instruction& op) { return retyper.visit(b, op); });
  }
  if (changed) module.remove_unreachable_computations();
  return changed;
}

}  // namespace ulpine
