// Recipes for loops, branches and calls. Their state is swapped, repeated, passed through and
// updated in place, which is what memory planning gets wrong.
#include "fuzz/programs/scope.h"

namespace ulpine::fuzz {
namespace {

constexpr int kDeepest = 3;

Instructions some_values(Scope& s) {
  Instructions values = {s.pick()};
  while (!s.dice.one_in(3)) {
    values.push_back(s.dice.one_in(2) ? s.pick() : s.operand(values.back()->shape));
  }
  return values;
}

void offer_parameters_and_grow(Scope& inner) {
  for (Instruction* parameter : Instructions(inner.b.computation().parameters())) {
    inner.offer(parameter);
  }
  inner.grow(inner.dice.integer(0, 3));
}

// A value of this shape that is likely to depend on the work that was just done.
Instruction* outcome(Scope& s, const Shape& shape) {
  Instruction* last = s.pick();
  return last->shape.dims() == shape.dims() ? s.b.convert(last, shape.type()) : s.operand(shape);
}

// As a scan does, reads one row of `x` and writes another.
Instruction* with_row_updated(Scope& s, Instruction* x, Instruction* turn) {
  if (x->shape.rank() == 0 || x->shape.dim(0) == 0) return x;
  Dims sizes = x->shape.dims();
  sizes[0] = 1;
  Instructions starts(sizes.size(), s.b.scalar(S32, 0));
  starts[0] = turn;
  s.offer(s.b.dynamic_slice(x, starts, sizes));
  s.grow(s.dice.integer(0, 2));
  if (s.dice.one_in(2)) starts[0] = s.b.binary(Op::add, turn, s.b.scalar(S32, 1));
  return s.b.dynamic_update_slice(x, outcome(s, x->shape.with_dims(sizes)), starts);
}

// The state starts with the number of the turn and the number of turns.
Instruction* looping(Scope& s) {
  if (s.depth() == kDeepest) return nullptr;
  Instruction* turns = s.b.scalar(S32, static_cast<double>(s.dice.mostly(2, 0, 5)));
  if (s.dice.one_in(2)) turns = s.b.binary(Op::and_, s.indices({}, 3, S32), s.b.scalar(S32, 3));
  Instruction* state = s.b.tuple(joined(Instructions{s.b.scalar(S32, 0), turns}, some_values(s)));

  Scope test(s, {state});
  Instruction* tested = test.b.computation().parameters()[0];
  Instruction* count = test.b.get_tuple_element(tested, 0);
  Instruction* limit = turns->is(Op::constant) ? test.b.constant(turns->literal())
                                               : test.b.get_tuple_element(tested, 1);
  Computation* condition = test.finish(test.b.compare(Direction::lt, count, limit));

  Scope body(s, {state});
  Instructions next;
  for (int64_t i = 0; i < std::ssize(state->operands); ++i) {
    body.offer(
        next.emplace_back(body.b.get_tuple_element(body.b.computation().parameters()[0], i)));
  }
  body.grow(s.dice.integer(0, 3));
  for (Instruction*& value : std::span(next).subspan(2)) {
    if (s.dice.one_in(5)) continue;
    value = s.dice.one_in(3) ? with_row_updated(body, value, next[0]) : outcome(body, value->shape);
  }
  next[0] = body.b.binary(Op::add, next[0], body.b.scalar(S32, 1));
  return s.b.add(Op::while_, {state}, {}, {condition, body.finish(body.b.tuple(next))});
}

Instruction* branching(Scope& s) {
  if (s.depth() == kDeepest) return nullptr;
  const int64_t count = s.dice.integer(1, 3);
  Instructions operands = {count == 2 ? s.operand(Shape(PRED, {})) : s.indices({}, count, S32)};
  const Instructions like = some_values(s);
  std::vector<Computation*> branches;
  for (int64_t i = 0; i < count; ++i) {
    operands.push_back(i > 0 && s.dice.one_in(2) ? operands.back() : s.b.tuple(some_values(s)));
    Scope inner(s, {operands.back()});
    offer_parameters_and_grow(inner);
    Instructions results;
    for (const Instruction* value : like) results.push_back(outcome(inner, value->shape));
    branches.push_back(inner.finish(inner.b.tuple(results)));
  }
  return s.b.add(Op::conditional, operands, {}, branches);
}

Instruction* calling(Scope& s) {
  if (s.depth() == kDeepest) return nullptr;
  const Instructions operands = some_values(s);
  Scope inner(s, operands);
  offer_parameters_and_grow(inner);
  Computation* callee = inner.finish(inner.b.tuple(inner.results()));
  if (s.dice.one_in(4)) return s.b.add(Op::fusion, operands, {}, {callee});
  Instruction* first = s.b.add(Op::call, operands, {}, {callee});
  if (s.dice.one_in(2)) return first;
  Instructions others;
  for (const Instruction* operand : operands) others.push_back(s.operand(operand->shape));
  return s.b.tuple({first, s.b.add(Op::call, others, {}, {callee})});
}

Instruction* plumbing(Scope& s) {
  Instruction* x = s.dice.one_in(2) ? s.pick() : s.b.tuple(some_values(s));
  if (s.dice.one_in(4)) {
    return s.b.add(Op::add_dependency, {x, s.b.add(Op::after_all, Instructions{})});
  }
  if (x->shape.is_array() && s.dice.one_in(4)) {
    return s.b.add(Op::get_dimension_size, {x}, DimsAttrs{{0}});
  }
  return s.b.add(s.dice.one_of({Op::opt_barrier, Op::opt_barrier, Op::copy}), {x});
}

}  // namespace

std::vector<Recipe> control_recipes() { return {looping, looping, branching, calling, plumbing}; }

}  // namespace ulpine::fuzz
