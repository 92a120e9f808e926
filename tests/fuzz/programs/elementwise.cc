// Recipes for elementwise ops.
#include "fuzz/programs/scope.h"

namespace ulpine::fuzz {
namespace {

Op any_op_of_kind(Dice& dice, OpKind kind) {
  while (true) {
    if (const Op op = dice.one_of(all_ops()); kind_of(op) == kind) return op;
  }
}

Instruction* apply_to(Scope& s, Op op, Instruction* x) {
  Instructions operands = {x};
  while (std::ssize(operands) < arity_of(op)) operands.push_back(s.operand(x->shape));
  return s.b.add(op, pick(operands, s.dice.permutation(std::ssize(operands))));
}

Instruction* any_exact_op(Scope& s) {
  const Op op = any_op_of_kind(s.dice, OpKind::elementwise);
  const bool has_own_recipe = op == Op::reduce_precision || op == Op::compare;
  return has_own_recipe ? nullptr : apply_to(s, op, s.pick());
}

Instruction* arithmetic(Scope& s) {
  const Op op = s.dice.one_of(
      {Op::add, Op::add, Op::subtract, Op::multiply, Op::multiply, Op::divide, Op::maximum});
  return apply_to(s, op, s.pick());
}

Instruction* integer_op(Scope& s) {
  const Op op = s.dice.one_of({Op::and_, Op::or_, Op::xor_, Op::not_, Op::shift_left, Op::mulhi,
                               Op::shift_right_arithmetic, Op::shift_right_logical, Op::remainder,
                               Op::divide, Op::power, Op::popcnt, Op::count_leading_zeros});
  return apply_to(s, op, s.pick(&ElementType::is_integer, S32));
}

Instruction* function(Scope& s) {
  const Op op = s.dice.one_in(2) ? s.dice.one_of({Op::exp, Op::tanh, Op::sqrt, Op::rsqrt, Op::log})
                                 : any_op_of_kind(s.dice, OpKind::function);
  return apply_to(s, op, s.dice.one_in(8) ? s.pick() : s.pick(&ElementType::is_float, BF16));
}

// On enough elements, this becomes a table.
Instruction* costly_chain(Scope& s) {
  const int64_t size = (1 << 16) + s.dice.integer(-1, 40);
  const bool is_large = s.most_elements() > size / 2 && s.dice.one_in(2);
  const ElementType narrow = s.dice.one_of({F8E4M3FN, F8E5M2, F8E8M0FNU, S8, U8});
  Instruction* source = is_large ? s.fresh(Shape(narrow, {size})) : s.pick();
  Instruction* start = s.b.convert(source, s.dice.one_of({F32, BF16, F16}));
  Instruction* x = start;
  for (int i = 0; i < 2; ++i) {
    x = s.b.unary(s.dice.one_of({Op::exp, Op::tanh, Op::logistic, Op::erf}), x);
    Instruction* other = s.dice.one_in(2) ? start : s.b.full(x->shape, 0.75);
    x = s.b.binary(s.dice.one_of({Op::add, Op::multiply, Op::divide}), x, other);
  }
  return s.b.convert(x, s.dice.one_in(2) ? source->type() : s.type());
}

Instruction* comparison(Scope& s) {
  Instruction* x = s.pick();
  const CompareAttrs attrs = {static_cast<Direction>(s.dice.integer(0, 5)),
                              x->type().is_float() && s.dice.one_in(5)};
  return s.b.add(Op::compare, {x, s.operand(x->shape)}, attrs);
}

Instruction* selection(Scope& s) {
  Instruction* condition = comparison(s);
  const Shape shape = condition->shape.with_type(s.type());
  const bool is_extremum = s.dice.one_in(3);
  Instruction* if_true = is_extremum ? condition->operand(0) : s.operand(shape);
  return s.b.select(condition, if_true, is_extremum ? condition->operand(1) : s.operand(shape));
}

Instruction* conversion(Scope& s) {
  Rounding rounding;
  if (s.dice.one_in(4)) rounding.mode = static_cast<RoundingMode>(s.dice.integer(0, 5));
  rounding.saturate = s.dice.one_in(5);
  Instruction* x = s.pick();
  return s.b.convert(x, s.dice.one_in(3) ? s.dice.type() : s.type(), rounding);
}

Instruction* round_trip(Scope& s) {
  Instruction* there = conversion(s);
  return there->is(Op::convert) ? s.b.convert(there, there->operand(0)->type()) : nullptr;
}

Instruction* lose_bits(Scope& s) {
  Instruction* x = s.pick(&ElementType::is_float, F32);
  if (s.dice.one_in(2)) {
    return s.b.add(Op::reduce_precision, {x},
                   ReducePrecisionAttrs{s.dice.integer(1, 11), s.dice.integer(0, 24)});
  }
  Instruction* random = s.fresh(x->shape.with_type(s.dice.one_of({U8, U16, U32, U64})));
  return s.b.add(Op::stochastic_convert, x->shape.with_type(s.dice.type().component()),
                 {x, random});
}

Instruction* mapping(Scope& s) {
  Instruction* x = s.pick();
  const Op op = s.dice.one_of({Op::add, Op::subtract, Op::maximum});
  return s.b.add(Op::map, {x, s.operand(x->shape)}, DimsAttrs{dims_between(0, x->shape.rank())},
                 {s.b.scalar_computation(op, x->type())});
}

}  // namespace

std::vector<Recipe> elementwise_recipes() {
  return {any_exact_op, any_exact_op, any_exact_op, arithmetic, arithmetic,  arithmetic, arithmetic,
          integer_op,   function,     function,     comparison, selection,   conversion, conversion,
          conversion,   round_trip,   lose_bits,    mapping,    costly_chain};
}

}  // namespace ulpine::fuzz
