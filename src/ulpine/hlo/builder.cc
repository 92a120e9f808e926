#include "ulpine/hlo/builder.h"

#include <algorithm>

#include "ulpine/hlo/shape_inference.h"

namespace ulpine {
namespace {

// HLO lets select and clamp take scalars beside arrays. Broadcasting them here means that all the
// operands of an elementwise op have its dimensions.
void broadcast_scalar_operands(Builder& builder, Op op, Instructions& operands) {
  if ((op != Op::select && op != Op::clamp) || operands.size() != 3) return;
  const auto widen = [&](Instruction*& operand) {
    if (!operand->shape.is_array() || operand->shape.rank() > 0) return;
    operand = builder.broadcast(operand, operands[1]->shape.dims());
  };
  widen(operands[0]);
  if (op == Op::clamp) widen(operands[2]);
}

Instruction unchecked(const Instruction* origin, Op op, Instructions operands,
                      Attributes attributes, std::vector<Computation*> called) {
  Instruction result{.op = op,
                     .operands = std::move(operands),
                     .attributes = std::move(attributes),
                     .called = std::move(called)};
  if (result.attributes.index() == 0) result.attributes = default_attributes(op);
  if (origin == nullptr) return result;
  result.location = origin->location;
  if (const std::string* metadata = origin->annotations.find("metadata")) {
    result.annotations.set("metadata", *metadata);
  }
  return result;
}

bool is_identity_order(const Dims& dims, int64_t rank) { return dims == dims_between(0, rank); }

}  // namespace

Instruction* Builder::add(Op op, Instructions operands, Attributes attributes,
                          std::vector<Computation*> called) {
  broadcast_scalar_operands(*this, op, operands);
  Instruction result =
      unchecked(origin_, op, std::move(operands), std::move(attributes), std::move(called));
  result.shape = infer_shape(result);
  return computation_->append(std::move(result));
}

Instruction* Builder::add(Op op, Shape shape, Instructions operands, Attributes attributes,
                          std::vector<Computation*> called) {
  broadcast_scalar_operands(*this, op, operands);
  Instruction result =
      unchecked(origin_, op, std::move(operands), std::move(attributes), std::move(called));
  result.shape = std::move(shape);
  check_shape(result);
  return computation_->append(std::move(result));
}

Instruction* Builder::clone(const Instruction& original, Shape shape, Instructions operands) {
  Instruction result{.op = original.op,
                     .shape = std::move(shape),
                     .operands = std::move(operands),
                     .attributes = original.attributes,
                     .called = original.called,
                     .annotations = original.annotations,
                     .name = original.name,
                     .location = original.location};
  for (Computation*& callee : result.called) {
    if (&callee->module() != &module()) callee = module().add_copy(*callee);
  }
  check_shape(result);
  return computation_->append(std::move(result));
}

Instruction* Builder::inline_call(const Computation& callee, const Instructions& arguments) {
  if (!std::ranges::equal(callee.parameters(), arguments, {}, &Instruction::shape,
                          &Instruction::shape)) {
    throw InvalidInput("the arguments do not match the parameters of {}", callee.name);
  }
  Instructions copies;
  copies.reserve(callee.size());
  const auto copies_of = [&](Instructions originals) {
    for (Instruction*& op : originals) op = copies[op->id];
    return originals;
  };
  for (const Instruction* op : callee.instructions()) {
    if (op->is(Op::parameter)) {
      copies.push_back(arguments[op->index()]);
    } else {
      copies.push_back(clone(*op, op->shape, copies_of(op->operands)));
      copies.back()->control_predecessors = copies_of(op->control_predecessors);
    }
  }
  return copies[callee.root->id];
}

Instruction* Builder::parameter(Shape shape) {
  const int64_t number = std::ssize(computation_->parameters());
  return add(Op::parameter, std::move(shape), {}, IndexAttrs{number});
}

Instruction* Builder::constant(Literal literal) {
  literal = literal.row_major();
  return add(Op::constant, Instructions{}, ConstantAttrs{std::move(literal)});
}

Instruction* Builder::scalar(ElementType type, double value) {
  return constant(Literal::scalar(type, value));
}

Instruction* Builder::full(const Shape& shape, double value) {
  return broadcast(scalar(shape.type(), value), shape.dims());
}

Instruction* Builder::iota(Shape shape, int64_t dim) {
  return add(Op::iota, std::move(shape), {}, IndexAttrs{dim});
}

Instruction* Builder::unary(Op op, Instruction* x) { return add(op, {x}); }

Instruction* Builder::binary(Op op, Instruction* a, Instruction* b) { return add(op, {a, b}); }

Instruction* Builder::compare(Direction direction, Instruction* a, Instruction* b) {
  return add(Op::compare, {a, b}, CompareAttrs{direction});
}

Instruction* Builder::select(Instruction* condition, Instruction* if_true, Instruction* if_false) {
  return add(Op::select, {condition, if_true, if_false});
}

Instruction* Builder::convert(Instruction* x, ElementType type, Rounding rounding) {
  // Saturating makes an infinity finite even within one type.
  if (x->type() == type && !(rounding.saturate && type.has_infinity())) return x;
  return add(Op::convert, x->shape.with_type(type), {x}, ConvertAttrs{rounding});
}

Instruction* Builder::bitcast_convert(Instruction* x, ElementType type) {
  if (x->type() == type) return x;
  return add(Op::bitcast_convert, bitcast_shape(x->shape, type), {x});
}

Instruction* Builder::broadcast(Instruction* x, Dims sizes, Dims dims) {
  if (sizes == x->shape.dims() && is_identity_order(dims, x->shape.rank())) return x;
  return add(Op::broadcast, x->shape.with_dims(std::move(sizes)), {x}, DimsAttrs{std::move(dims)});
}

Instruction* Builder::reshape(Instruction* x, Dims sizes) {
  if (sizes == x->shape.dims()) return x;
  return add(Op::reshape, x->shape.with_dims(std::move(sizes)), {x});
}

Instruction* Builder::transpose(Instruction* x, Dims permutation) {
  if (is_identity_order(permutation, x->shape.rank())) return x;
  return add(Op::transpose, {x}, DimsAttrs{std::move(permutation)});
}

Instruction* Builder::slice(Instruction* x, Dims starts, Dims limits, Dims strides) {
  const int64_t rank = x->shape.rank();
  if (strides.empty()) strides.assign(rank, 1);
  if (limits == x->shape.dims() && starts == Dims(rank, 0) && strides == Dims(rank, 1)) return x;
  return add(Op::slice, {x}, SliceAttrs{std::move(starts), std::move(limits), std::move(strides)});
}

Instruction* Builder::pad(Instruction* x, Instruction* fill, PadAttrs padding) {
  const Dims zeros(x->shape.rank(), 0);
  if (padding.interior.empty()) padding.interior = zeros;
  if (padding == PadAttrs{zeros, zeros, zeros}) return x;
  return add(Op::pad, {x, fill}, std::move(padding));
}

Instruction* Builder::reverse(Instruction* x, Dims dims) {
  if (dims.empty()) return x;
  return add(Op::reverse, {x}, DimsAttrs{std::move(dims)});
}

Instruction* Builder::concatenate(Instructions parts, int64_t dim) {
  return add(Op::concatenate, std::move(parts), DimsAttrs{{dim}});
}

Instruction* Builder::dynamic_slice(Instruction* x, const Instructions& starts, Dims sizes) {
  return add(Op::dynamic_slice, x->shape.with_dims(std::move(sizes)),
             joined(Instructions{x}, starts));
}

Instruction* Builder::dynamic_update_slice(Instruction* x, Instruction* update,
                                           const Instructions& starts) {
  return add(Op::dynamic_update_slice, joined(Instructions{x, update}, starts));
}

Instruction* Builder::reduce(Op combiner, Instruction* x, Instruction* initial, Dims dims) {
  return add(Op::reduce, {x, initial}, DimsAttrs{std::move(dims)},
             {scalar_computation(combiner, x->type())});
}

Instruction* Builder::dot(Instruction* lhs, Instruction* rhs, DotAttrs dims, ElementType result) {
  Instruction* op = add(Op::dot, {lhs, rhs}, std::move(dims));
  op->shape = op->shape.with_type(result);
  return op;
}

Instruction* Builder::tuple(Instructions elements) { return add(Op::tuple, std::move(elements)); }

Instruction* Builder::get_tuple_element(Instruction* tuple, int64_t index) {
  return add(Op::get_tuple_element, {tuple}, IndexAttrs{index});
}

Computation* Builder::scalar_computation(Op op, ElementType type) {
  Computation* result = module().add_computation(fmt::format("{}_{}", op, type));
  Builder body(*result);
  Instruction* a = body.parameter(Shape(type, {}));
  Instruction* b = body.parameter(Shape(type, {}));
  result->root = body.binary(op, a, b);
  return result;
}

}  // namespace ulpine
