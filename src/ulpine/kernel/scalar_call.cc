#include "ulpine/kernel/scalar_call.h"

#include "ulpine/kernel/builder.h"
#include "ulpine/kernel/elementwise.h"

namespace ulpine::kernel {
namespace {

Element from_converted(const Converted& converted) { return {converted.value, converted.code}; }

Rounding rounding_of(const Instruction& op) {
  const auto* attrs = std::get_if<ConvertAttrs>(&op.attributes);
  Rounding rounding = attrs != nullptr ? attrs->rounding : Rounding{};
  if (op.is(Op::stochastic_convert)) rounding.mode = RoundingMode::stochastic;
  return rounding;
}

// The 32 bits that stochastic rounding takes: the top ones of an unsigned integer of any width.
Value random_word(ElementType type, Value bits) {
  if (type.bits > 32) return cast(bits >> (type.bits - 32), Scalar::u32);
  return cast(bits, Scalar::u32) << (32 - type.bits);
}

}  // namespace

Element element_from_code(ElementType type, Value code) { return {decode(type, code), code}; }

Element element_from_value(ElementType type, Value value) {
  if (type.is_boolean()) return {value, cast(value, Scalar::u8)};
  if (type == compute_type(type)) return {value, bitcast(value, code_scalar(type))};
  return {value, convert(value, type, {}, {}, {.exact = true}).code};
}

Element constant_element(Builder& builder, const Literal& scalar) {
  return element_from_code(scalar.type(),
                           builder.constant(code_scalar(scalar.type()), scalar.code(0)));
}

Element select(Value condition, const Element& if_true, const Element& if_false) {
  const Scalar narrower = std::min(if_true.code.scalar(), if_false.code.scalar());
  return {select(condition, if_true.value, if_false.value),
          select(condition, cast(if_true.code, narrower), cast(if_false.code, narrower))};
}

Element apply_instruction(const Instruction& op, std::span<const Element> operands, Known known) {
  const ElementType type = op.type();
  if (op.is(Op::bitcast_convert)) return element_from_code(type, operands[0].code);
  if (op.is(Op::select)) {
    const Element chosen = select(operands[0].value, operands[1], operands[2]);
    return type == compute_type(type) ? element_from_value(type, chosen.value) : chosen;
  }
  if (op.is(Op::convert) || op.is(Op::stochastic_convert)) {
    const Value random =
        operands.size() == 2 ? random_word(op.operand(1)->type(), operands[1].value) : Value();
    return from_converted(convert(operands[0].value, type, rounding_of(op), random, known));
  }
  std::vector<Value> values;
  for (const Element& operand : operands) values.push_back(operand.value);
  const Value result = apply_elementwise(op, values);
  if (type == compute_type(type)) return element_from_value(type, result);
  // A function passes on its operand's NaN, or makes the default one.
  const Known of_result = {.plain_nans = known.plain_nans && operands.size() == 1};
  return from_converted(convert(result, type, {}, {}, of_result));
}

std::vector<Value> apply_computation(const Computation& computation,
                                     std::span<const Value> arguments) {
  std::vector<Element> elements(computation.size());
  for (const Instruction* op : computation.instructions()) {
    std::vector<Element> operands;
    for (const Instruction* operand : op->operands) operands.push_back(elements[operand->id]);
    Element& result = elements[op->id];
    if (op->is(Op::tuple) && op == computation.root) break;
    if (!op->shape.is_array() || op->shape.size() != 1) {
      throw Unsupported(op->location, "{}: a reducer or comparator works on scalars, not {}",
                        op->op, op->shape);
    }
    if (op->is(Op::parameter)) {
      result = element_from_value(op->type(), arguments[op->index()]);
    } else if (op->is(Op::constant)) {
      result = constant_element(arguments[0].builder(), op->literal());
    } else if (is_elementwise(op->op) || op->is(Op::bitcast_convert)) {
      result = apply_instruction(*op, operands);
    } else if (op->is(Op::reshape) || op->is(Op::broadcast)) {
      result = operands[0];
    } else {
      throw Unsupported(op->location, "{} cannot be compiled in a reducer or comparator", op->op);
    }
  }
  if (!computation.root->is(Op::tuple)) return {elements[computation.root->id].value};
  std::vector<Value> results;
  for (const Instruction* leaf : computation.root->operands)
    results.push_back(elements[leaf->id].value);
  return results;
}

}  // namespace ulpine::kernel
