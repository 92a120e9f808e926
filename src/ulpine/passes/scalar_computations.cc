#include "ulpine/passes/scalar_computations.h"

#include <unordered_set>

#include "ulpine/hlo/rewrite.h"
#include "ulpine/passes/expr.h"
#include "ulpine/passes/helpers.h"

namespace ulpine {
namespace {

// Whether an op with one element has just its operand's value.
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
                    "elements: that may hold only scalar elementwise ops",
                    op.op, op.shape, holder.name);
}

Instruction* select_leaves(Builder& b, Instruction* condition, Instruction* x, Instruction* y) {
  if (x->shape.is_array()) return b.select(condition, x, y);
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
  if (op.is(Op::while_)) {
    for (Computation* callee : op.called) replace_conditionals(*callee);
  }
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

Instruction* build_while(Builder& b, Instruction* state, const ComputationBody& condition,
                         const ComputationBody& body) {
  return b.add(Op::while_, Instructions{state}, {},
               {build_computation(b.module(), "condition", {state->shape}, condition),
                build_computation(b.module(), "body", {state->shape}, body)});
}

// `state` at each position, after the scalar loop has run there. A position that is done keeps its
// state while the others go on.
Instruction* map_loop(Builder& b, const Instruction& loop, Instruction* state, const Dims& dims) {
  const auto goes_on = [&](Builder& inner, const Instructions& parameters) {
    return map_elementwise(inner, *loop.called[0], parameters, dims);
  };
  const auto any_goes_on = [&](Builder& inner, const Instructions& parameters) {
    return inner.reduce(Op::or_, goes_on(inner, parameters), inner.scalar(PRED, 0),
                        dims_between(0, std::ssize(dims)));
  };
  const auto step = [&](Builder& inner, const Instructions& parameters) {
    Instruction* next = map_elementwise(inner, *loop.called[1], parameters, dims);
    return select_leaves(inner, goes_on(inner, parameters), next, parameters[0]);
  };
  return build_while(b, state, any_goes_on, step);
}

}  // namespace

void replace_conditionals(Computation& scalar) {
  // A sweep does not visit the conditionals inside the branches that it inlines.
  for (bool changed = true; changed;) changed = rewrite(scalar, conditional_as_select);
}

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
    } else if (op->is(Op::while_)) {
      mapped[op->id] = map_loop(b, *op, operands[0], dims);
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

Instruction* expand_looping_reduce(Builder& b, const Instruction& reduce) {
  const Computation& combiner = *reduce.called[0];
  const Shape& input = reduce.operand(0)->shape;
  const bool loops = std::ranges::count(combiner.instructions(), Op::while_, &Instruction::op) > 0;
  if (!loops || input.size() == 0) return nullptr;
  const Dims kept = other_dims(input.rank(), reduce.dims()), sizes = pick(input.dims(), kept);
  const int64_t count = std::ssize(reduce.operands) / 2, width = product(sizes);
  const int64_t steps = input.size() / width;

  // The state is the step, the running results, and the inputs with one row for each step.
  Instructions totals, rows;
  for (int64_t i = 0; i < count; ++i) {
    totals.push_back(b.broadcast(reduce.operand(count + i), {1, width}));
    Instruction* ordered =
        b.transpose(reduce.operand(i), joined(other_dims(input.rank(), kept), kept));
    rows.push_back(b.reshape(ordered, {steps, width}));
  }
  const auto has_more = [&](Builder& inner, const Instructions& state) {
    return (Expr(inner, inner.get_tuple_element(state[0], 0)) < steps).op();
  };
  const auto step = [&](Builder& inner, const Instructions& state) {
    const Instructions parts = elements_of(inner, state[0]);
    Instructions arguments = elements_of(inner, parts[1]);
    for (Instruction* array : elements_of(inner, parts[2])) {
      arguments.push_back(inner.dynamic_slice(array, {parts[0], inner.scalar(S64, 0)}, {1, width}));
    }
    Instruction* next = map_elementwise(inner, combiner, arguments, {1, width});
    return inner.tuple({(Expr(inner, parts[0]) + 1).op(), next, parts[2]});
  };
  Instruction* first = b.tuple({b.scalar(S64, 0), tuple_unless_single(b, totals), b.tuple(rows)});
  Instructions results =
      elements_of(b, b.get_tuple_element(build_while(b, first, has_more, step), 1));
  for (Instruction*& result : results) result = b.reshape(result, sizes);
  return tuple_unless_single(b, results);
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
