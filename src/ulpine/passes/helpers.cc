#include "ulpine/passes/helpers.h"

namespace ulpine {

bool calls_on_scalars(const Instruction& op) {
  const OpKind kind = kind_of(op.op);
  return !op.called.empty() && (kind == OpKind::accumulate || kind == OpKind::collective ||
                                op.is(Op::sort) || op.is(Op::map));
}

bool only_overwrites(const Instruction& scatter) {
  const Computation& combiner = *scatter.called[0];
  const Instructions& parameters = combiner.parameters();
  const Instructions updates(parameters.begin() + std::ssize(parameters) / 2, parameters.end());
  const Instruction& root = *combiner.root;
  return root.is(Op::tuple) ? root.operands == updates : &root == updates[0];
}

ElementType accumulator_type(const Instruction& op) {
  const ElementType result = op.type();
  if (result.is_complex()) return result;
  if (!result.is_float()) return integer_type(result.bits > 32 ? 64 : 32, result.is_signed);
  const auto* dot = std::get_if<DotAttrs>(&op.attributes);
  const bool needs_f64 =
      compute_type(result) == F64 || compute_type(op.operand(0)->type()) == F64 ||
      compute_type(op.operand(1)->type()) == F64 || (dot && dot->algorithm.ends_with("f64"));
  return needs_f64 ? F64 : F32;
}

bool is_lossless_convert(const Instruction& op) {
  if (!op.is(Op::convert)) return false;
  const ElementType from = op.operand(0)->type();
  return cast_preserves_values(from, op.type()) &&
         !(op.attrs<ConvertAttrs>().rounding.saturate && from.has_infinity());
}

Instruction* splat_source(Instruction* op) {
  if (op->is(Op::broadcast)) op = op->operand(0);
  return op->shape.is_array() && op->shape.rank() == 0 ? op : nullptr;
}

std::optional<uint64_t> splat_code(Instruction* op) {
  const Instruction* source = splat_source(op);
  if (!source || !source->is(Op::constant) || source->type().is_complex()) return std::nullopt;
  return source->literal().code(0);
}

int64_t position_in(const Dims& dims, int64_t dim) {
  return std::ranges::find(dims, dim) - dims.begin();
}

Dims sorting_permutation(const Dims& values) {
  Dims order = dims_between(0, std::ssize(values));
  std::ranges::sort(order, {}, [&](int64_t i) { return values[i]; });
  return order;
}

Shape map_arrays(const Shape& shape, const std::function<Shape(const Shape&)>& change) {
  if (!shape.is_tuple()) return shape.is_array() ? change(shape) : shape;
  std::vector<Shape> elements;
  for (const Shape& element : shape.elements()) elements.push_back(map_arrays(element, change));
  return Shape::tuple(std::move(elements));
}

Instruction* tuple_unless_single(Builder& b, Instructions elements) {
  return elements.size() == 1 ? elements[0] : b.tuple(std::move(elements));
}

Instructions elements_of(Builder& b, Instruction* value) {
  if (value->is(Op::tuple)) return value->operands;
  if (!value->shape.is_tuple()) return {value};
  Instructions elements;
  for (int64_t i = 0; i < std::ssize(value->shape.elements()); ++i) {
    elements.push_back(b.get_tuple_element(value, i));
  }
  return elements;
}

Instructions leaves_of(Builder& b, Instruction* value) {
  if (!value->shape.is_tuple()) return {value};
  Instructions leaves;
  for (Instruction* element : elements_of(b, value)) {
    leaves = joined(std::move(leaves), leaves_of(b, element));
  }
  return leaves;
}

Instruction* zeros(Builder& b, const Shape& shape) {
  if (shape.is_array()) {
    return shape.size() == 0 ? b.constant(Literal(shape)) : b.full(shape, 0);
  }
  if (!shape.is_tuple()) return b.add(Op::after_all, shape, {});
  Instructions elements;
  for (const Shape& element : shape.elements()) elements.push_back(zeros(b, element));
  return b.tuple(std::move(elements));
}

Instruction* constant_code(Builder& b, ElementType type, uint64_t code) {
  Literal literal(Shape(type, {}));
  literal.set_code(0, code);
  return b.constant(std::move(literal));
}

Computation* build_computation(Module& module, std::string name,
                               const std::vector<Shape>& parameters, const ComputationBody& body) {
  Computation* computation = module.add_computation(std::move(name));
  Builder b(*computation);
  Instructions arguments;
  for (const Shape& shape : parameters) arguments.push_back(b.parameter(shape));
  computation->root = body(b, arguments);
  return computation;
}

}  // namespace ulpine
