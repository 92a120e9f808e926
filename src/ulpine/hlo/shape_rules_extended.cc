// Which ops take extended types.
#include "ulpine/array/physical.h"
#include "ulpine/hlo/shape_rules.h"
#include "ulpine/types/extended.h"

namespace ulpine::shape_rules {
namespace {

bool takes_any_type(const Instruction& op) {
  if (op.is(Op::map) || op.is(Op::grid_call)) return false;
  return kind_of(op.op) == OpKind::plumbing || kind_of(op.op) == OpKind::control ||
         op.is(Op::parameter) || op.is(Op::constant) || op.is(Op::copy) || op.is(Op::custom_call) ||
         op.is(Op::get_dimension_size);
}

bool is_allowed_by(const ExtendedOps& allows, const Instruction& op) {
  if (op.is(Op::bitcast_convert)) return allows.conversion;
  if (op.is(Op::select)) return allows.select;
  if (op.is(Op::compare)) {
    const Direction direction = op.attrs<CompareAttrs>().direction;
    return allows.equality && (direction == Direction::eq || direction == Direction::ne);
  }
  if (op.is(Op::scatter)) {
    const Computation& combiner = *op.called[0];
    return allows.movement && combiner.parameters().size() == 2 &&
           combiner.root == combiner.parameters()[1];
  }
  if (kind_of(op.op) == OpKind::collective) return allows.collectives && op.called.empty();
  return allows.movement && kind_of(op.op) == OpKind::movement && !op.is(Op::bitcast);
}

void check_allowed(const Check& check, const Shape& shape) {
  for (const Shape& element : shape.elements()) check_allowed(check, element);
  check.require(
      !shape.type().is_extended() || is_allowed_by(rules_of(shape.type()).allows, check.op()),
      "the extended type {} does not allow this op", shape.type());
}

}  // namespace

void check_extended_types(const Check& check) {
  const Instruction& op = check.op();
  if (takes_any_type(op)) return;
  for (const Instruction* operand : op.operands) check_allowed(check, operand->shape);
  check_allowed(check, op.shape);
}

}  // namespace ulpine::shape_rules
