// Three sweeps. The first gives combiners real signatures. The second replaces each op on complex
// values with complex(re, im) of real ops, which its users then see through. The third stores the
// complex(re, im) ops that still have users.
#include "ulpine/hlo/combiner.h"
#include "ulpine/hlo/rewrite.h"
#include "ulpine/passes/complex_math.h"
#include "ulpine/passes/expand.h"
#include "ulpine/passes/helpers.h"
#include "ulpine/passes/simplify.h"

namespace ulpine {
namespace {

bool is_complex_op(const Instruction* op) { return op->type().is_complex(); }

bool touches_complex(const Instruction& op) {
  return is_complex_op(&op) || std::ranges::any_of(op.operands, is_complex_op);
}

Instruction* from_parts(Builder& b, ComplexExpr z) {
  return b.binary(Op::complex, z.re.op(), z.im.op());
}

// A complex array as [..., 2] floats.
Instruction* as_pairs(Builder& b, Instruction* z) {
  if (!z->is(Op::complex)) return b.bitcast_convert(z, z->type().component());
  const Dims sizes = joined(z->shape.dims(), Dims{1});
  return b.concatenate({b.reshape(z->operand(0), sizes), b.reshape(z->operand(1), sizes)},
                       z->shape.rank());
}

// Part 0 is the real part, and part 1 the imaginary.
Expr part_of(Builder& b, Instruction* z, int64_t part) {
  if (!is_complex_op(z)) return {b, part == 0 ? z : b.full(z->shape, 0)};
  if (z->is(Op::complex)) return {b, z->operand(part)};
  const Dims& sizes = z->shape.dims();
  if (z->is(Op::constant) && sizes.empty()) {
    return {b, constant_code(b, z->type().component(), z->literal().code(part))};
  }
  Instruction* column = b.slice(as_pairs(b, z), joined(Dims(sizes.size()), Dims{part}),
                                joined(sizes, Dims{part + 1}));
  return Expr(b, column).reshape(sizes);
}

ComplexExpr parts_of(Builder& b, Instruction* z) { return {part_of(b, z, 0), part_of(b, z, 1)}; }

// For an op that treats the two parts alike and apart.
Instruction* apply_to_each_part(Builder& b, const Instruction& op) {
  const auto apply = [&](int64_t part) -> Expr {
    Instructions operands = op.operands;
    for (Instruction*& operand : operands) {
      if (is_complex_op(operand)) operand = part_of(b, operand, part).op();
    }
    return {b, b.clone(op, op.shape.with_type(op.type().component()), std::move(operands))};
  };
  return from_parts(b, {apply(0), apply(1)});
}

// The values, with the two parts of each complex one in its place.
Instructions flatten_parts(Builder& b, const Instructions& values) {
  Instructions flat;
  for (Instruction* value : values) {
    flat.push_back(is_complex_op(value) ? b.unary(Op::real, value) : value);
    if (is_complex_op(value)) flat.push_back(b.unary(Op::imag, value));
  }
  return flat;
}

// The inverse, for values of these shapes.
Instructions regroup_parts(Builder& b, const Instructions& flat, const std::vector<Shape>& shapes) {
  Instructions values;
  auto next = flat.begin();
  for (const Shape& shape : shapes) {
    values.push_back(*next++);
    if (shape.type().is_complex()) values.back() = b.binary(Op::complex, values.back(), *next++);
  }
  return values;
}

// A combiner takes all its left values and then all its right ones. A comparator takes them in
// pairs. This gives the position of each parameter of one in the order of the other.
Dims parameter_order(const Instruction& op, int64_t count) {
  Dims order = dims_between(0, count);
  if (op.is(Op::sort)) std::ranges::sort(order, {}, [](int64_t i) { return std::pair(i % 2, i); });
  return order;
}

Computation* with_real_signature(const Instruction& op) {
  const Computation& original = *op.called[0];
  const Dims order = parameter_order(op, std::ssize(original.parameters()));
  std::vector<Shape> shapes, flat_shapes;
  for (const Instruction* parameter : pick(original.parameters(), order)) {
    shapes.push_back(parameter->shape);
    const bool splits = is_complex_op(parameter);
    flat_shapes.insert(flat_shapes.end(), splits ? 2 : 1,
                       Shape(splits ? parameter->type().component() : parameter->type(), {}));
  }
  const Dims flat_order = parameter_order(op, std::ssize(flat_shapes));
  const auto body = [&](Builder& b, const Instructions& parameters) {
    const Instructions values = regroup_parts(b, pick(parameters, flat_order), shapes);
    Instruction* result = b.inline_call(original, pick(values, sorting_permutation(order)));
    return tuple_unless_single(b, flatten_parts(b, elements_of(b, result)));
  };
  return build_computation(original.module(), original.name,
                           pick(flat_shapes, sorting_permutation(flat_order)), body);
}

// A sum or an overwrite never mixes the parts, so it becomes two plain ops, which run faster.
Computation* combiner_for_one_part(Builder& b, const Instruction& op) {
  if (!is_complex_op(&op) || op.is(Op::sort)) return nullptr;
  const Shape part(op.type().component(), {});
  if (combining_op(*op.called[0]) == Op::add) return b.scalar_computation(Op::add, part.type());
  if (!op.is(Op::scatter) || !only_overwrites(op)) return nullptr;
  return build_computation(b.module(), "overwrite", {part, part},
                           [](Builder&, const Instructions& parameters) { return parameters[1]; });
}

Instruction* split_complex_signature(Builder& b, Instruction& op) {
  if (!calls_on_scalars(op) || !touches_complex(op)) return nullptr;
  if (Computation* combiner = combiner_for_one_part(b, op)) {
    op.called = {combiner};  // The next sweep gives it operands to match.
    return nullptr;
  }
  if (kind_of(op.op) == OpKind::collective) {
    throw Unsupported(op.location, "{} of complex values can only sum one array", op.op);
  }
  Instruction* flat =
      b.add(op.op, flatten_parts(b, op.operands), op.attributes, {with_real_signature(op)});
  return tuple_unless_single(b, regroup_parts(b, elements_of(b, flat), op.shape.leaves()));
}

Instruction* expand_complex_convert(Builder& b, const Instruction& op) {
  const ComplexExpr z = parts_of(b, op.operand(0));
  const Rounding rounding = op.attrs<ConvertAttrs>().rounding;
  if (!is_complex_op(&op)) return b.convert(z.re.op(), op.type(), rounding);
  const Shape part = op.shape.with_type(op.type().component());
  Instruction* im =
      is_complex_op(op.operand(0)) ? b.convert(z.im.op(), part.type(), rounding) : b.full(part, 0);
  return b.binary(Op::complex, b.convert(z.re.op(), part.type(), rounding), im);
}

// A dot or convolution is bilinear, so it expands as a product does.
Instruction* expand_complex_contraction(Builder& b, const Instruction& op) {
  const Shape shape = is_complex_op(&op) ? op.shape.with_type(op.type().component()) : op.shape;
  const auto contract = [&](int64_t left, int64_t right) -> Expr {
    const Instructions operands = {part_of(b, op.operand(0), left).op(),
                                   part_of(b, op.operand(1), right).op()};
    return {b, b.clone(op, shape, operands)};
  };
  const bool left = is_complex_op(op.operand(0)), right = is_complex_op(op.operand(1));
  const Expr re = contract(0, 0);
  if (!is_complex_op(&op)) return re.op();
  if (left && right) return from_parts(b, {re - contract(1, 1), contract(0, 1) + contract(1, 0)});
  return from_parts(b, {re, left || right ? contract(left ? 1 : 0, right ? 1 : 0) : re.like(0)});
}

// Updating a stored array as pairs keeps it in place, where splitting it would copy all of it.
Instruction* update_pairs(Builder& b, const Instruction& op) {
  Instructions starts(op.operands.begin() + 2, op.operands.end());
  starts.push_back(constant_code(b, starts.empty() ? S32 : starts[0]->type(), 0));
  return b.bitcast_convert(
      b.dynamic_update_slice(as_pairs(b, op.operand(0)), as_pairs(b, op.operand(1)), starts),
      op.type());
}

Instruction* expand_complex_elementwise(Builder& b, const Instruction& op) {
  if (op.is(Op::convert)) return expand_complex_convert(b, op);
  if (op.is(Op::select)) return apply_to_each_part(b, op);
  const ComplexExpr z = parts_of(b, op.operand(0));
  const ComplexExpr w = op.operands.size() > 1 ? parts_of(b, op.operand(1)) : z;
  if (op.is(Op::abs)) return complex_abs(z).op();
  if (op.is(Op::compare)) return complex_compare(op.attrs<CompareAttrs>(), z, w).op();
  if (!op.is(Op::clamp)) return from_parts(b, complex_apply(op.op, z, w));
  const ComplexExpr raised = complex_apply(Op::maximum, z, w);
  return from_parts(b, complex_apply(Op::minimum, raised, parts_of(b, op.operand(2))));
}

Instruction* expand_complex_op(Builder& b, Instruction& op) {
  if (op.is(Op::real) || op.is(Op::imag))
    return part_of(b, op.operand(0), op.is(Op::imag) ? 1 : 0).op();
  if (op.is(Op::get_tuple_element)) return simplify_tuples(b, op);
  if (!touches_complex(op) || op.is(Op::complex) || op.is(Op::bitcast_convert)) return nullptr;
  if (op.is(Op::iota)) {
    const Expr re(b, b.iota(op.shape.with_type(op.type().component()), op.index()));
    return from_parts(b, {re, re.like(0)});
  }
  if (is_elementwise(op.op)) return expand_complex_elementwise(b, op);
  if (op.is(Op::dot) || op.is(Op::convolution)) return expand_complex_contraction(b, op);
  if (op.is(Op::dynamic_update_slice) && !op.operand(0)->is(Op::complex))
    return update_pairs(b, op);
  if (kind_of(op.op) == OpKind::movement || calls_on_scalars(op)) return apply_to_each_part(b, op);
  return nullptr;
}

Instruction* store_complex(Builder& b, Instruction& op) {
  return op.is(Op::complex) ? b.bitcast_convert(as_pairs(b, &op), op.type()) : nullptr;
}

}  // namespace

bool expand_complex(Module& module) {
  bool changed = rewrite(module, split_complex_signature);
  changed |= rewrite(module, expand_complex_op);
  changed |= rewrite(module, store_complex);
  return changed;
}

}  // namespace ulpine
