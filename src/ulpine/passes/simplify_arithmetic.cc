// Identities of elementwise ops. Any NaN counts as the same value as any other.
#include <cmath>

#include "ulpine/passes/helpers.h"
#include "ulpine/passes/simplify.h"
#include "ulpine/types/codes.h"

namespace ulpine {
namespace {

// Compares codes, so +0 and -0 differ. False if the type has no such value.
bool is_splat_of(Instruction* op, double value) {
  const std::optional<uint64_t> code = splat_code(op);
  return code && *code == encode_double(op->type(), value) &&
         decode_double(op->type(), *code) == value;
}

bool is_all_ones(Instruction* op) { return splat_code(op) == low_bits(op->type().bits); }

// The value c for which x op c is x, for every x.
bool is_right_identity(Op op, Instruction* c) {
  if (op == Op::multiply || op == Op::divide) return is_splat_of(c, 1);
  // -0 + +0 is +0, so for floats the identity of add is -0, and that of subtract is +0.
  if (op == Op::add) return is_splat_of(c, -0.0);
  if (op == Op::and_) return is_all_ones(c);
  if (op == Op::maximum && c->type().is_float()) return is_splat_of(c, -HUGE_VAL);
  if (op == Op::minimum && c->type().is_float()) return is_splat_of(c, HUGE_VAL);
  const bool zero_is_identity = op == Op::subtract || op == Op::or_ || op == Op::xor_ ||
                                op == Op::shift_left || op == Op::shift_right_logical ||
                                op == Op::shift_right_arithmetic;
  return zero_is_identity && is_splat_of(c, 0);
}

// The value c for which x op c is c. Floats have none, because of NaN and signed zeros.
bool is_absorbing(Op op, Instruction* c) {
  if (c->type().is_float()) return false;
  if (op == Op::multiply || op == Op::and_) return is_splat_of(c, 0);
  return op == Op::or_ && is_all_ones(c);
}

bool is_commutative_op(Op op) {
  return op == Op::add || op == Op::multiply || op == Op::and_ || op == Op::or_ || op == Op::xor_ ||
         op == Op::maximum || op == Op::minimum;
}

// x / 2^k => x * 2^-k. Both round the same real number, if 2^-k is exact.
Instruction* divide_by_power_of_two(Builder& b, const Instruction& op) {
  const ElementType type = op.type();
  const std::optional<uint64_t> code = splat_code(op.operand(1));
  if (!code || (type != F32 && type != F64)) return nullptr;
  const double divisor = decode_double(type, *code);
  int exponent = 0;
  if (std::abs(std::frexp(divisor, &exponent)) != 0.5 || std::abs(exponent) >= type.bias - 1) {
    return nullptr;
  }
  return b.binary(Op::multiply, op.operand(0), b.full(op.shape, 1 / divisor));
}

// x / broadcast(s) => x * broadcast(1 / s), where s comes from a format that holds only powers of
// two, as block scales do. Each reciprocal is exact, so again both round the same real number.
Instruction* divide_by_block_scale(Builder& b, const Instruction& op) {
  const Instruction& divisor = *op.operand(1);
  if (!op.type().is_float() || !divisor.is(Op::broadcast)) return nullptr;
  Instruction* scale = divisor.operand(0);
  if (!scale->is(Op::convert) || scale->attrs<ConvertAttrs>().rounding.saturate) return nullptr;
  const ElementType format = scale->operand(0)->type();
  if (!format.is_float() || format.mantissa_bits != 0 ||
      std::max(format.max_exponent(), -format.min_exponent()) > op.type().bias) {
    return nullptr;
  }
  Instruction* reciprocal = b.binary(Op::divide, b.full(scale->shape, 1), scale);
  return b.binary(Op::multiply, op.operand(0),
                  b.broadcast(reciprocal, op.shape.dims(), divisor.dims()));
}

Instruction* simplify_equal_operands(Builder& b, const Instruction& op) {
  Instruction* x = op.operand(0);
  if (op.is(Op::and_) || op.is(Op::or_) || op.is(Op::maximum) || op.is(Op::minimum)) return x;
  if ((op.is(Op::subtract) || op.is(Op::xor_)) && !x->type().is_float()) return b.full(op.shape, 0);
  if (!op.is(Op::compare)) return nullptr;
  const auto [direction, total_order] = op.attrs<CompareAttrs>();
  // Nothing is below itself. Whether a float equals itself depends on its being NaN.
  if (direction == Direction::lt || direction == Direction::gt) return b.full(op.shape, 0);
  if (x->type().is_float() && !total_order) return nullptr;
  return b.full(op.shape, direction == Direction::ne ? 0 : 1);
}

Instruction* simplify_binary(Builder& b, const Instruction& op) {
  Instruction* x = op.operand(0);
  Instruction* y = op.operand(1);
  if (x == y) return simplify_equal_operands(b, op);
  if (is_commutative_op(op.op) && splat_code(x)) std::swap(x, y);
  if (!splat_code(y)) return op.is(Op::divide) ? divide_by_block_scale(b, op) : nullptr;
  if (is_right_identity(op.op, y)) return x;
  if (is_absorbing(op.op, y)) return y;
  return op.is(Op::divide) ? divide_by_power_of_two(b, op) : nullptr;
}

// A convert of a convert that lost nothing sees the first one's operand, even through a reshape.
Instruction* simplify_convert(Builder& b, const Instruction& op) {
  const Rounding rounding = op.attrs<ConvertAttrs>().rounding;
  Instruction* middle = op.operand(0);
  if (middle->type() == op.type() && !rounding.saturate) return middle;
  if (middle->is(Op::reshape)) middle = middle->operand(0);
  if (!is_lossless_convert(*middle)) return nullptr;
  Instruction* source = b.reshape(middle->operand(0), op.shape.dims());
  // An integer wraps to a narrower one, but saturates if it goes by way of a float.
  if (!source->type().is_float() && middle->type().is_float() && op.type().is_integer()) {
    return b.convert(source, op.type(),
                     {.saturate = !cast_preserves_values(source->type(), op.type())});
  }
  return b.convert(source, op.type(), rounding);
}

Instruction* simplify_select(Builder& b, const Instruction& op) {
  Instruction* condition = op.operand(0);
  if (op.operand(1) == op.operand(2)) return op.operand(1);
  if (const std::optional<uint64_t> code = splat_code(condition)) return op.operand(*code ? 1 : 2);
  if (condition->is(Op::not_)) return b.select(condition->operand(0), op.operand(2), op.operand(1));
  return nullptr;
}

}  // namespace

Instruction* simplify_arithmetic(Builder& b, Instruction& op) {
  if (op.is(Op::convert)) return simplify_convert(b, op);
  if (op.is(Op::select)) return simplify_select(b, op);
  // Each flips the same bits twice. An unsigned float has no sign to flip.
  if ((op.is(Op::not_) || op.is(Op::negate)) && op.operand(0)->is(op.op) &&
      (op.type().is_signed || !op.type().is_float())) {
    return op.operand(0)->operand(0);
  }
  if (op.operands.size() != 2 || op.operand(0)->type().is_complex()) return nullptr;
  return simplify_binary(b, op);
}

}  // namespace ulpine
