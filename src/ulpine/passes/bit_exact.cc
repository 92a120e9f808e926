#include "ulpine/passes/bit_exact.h"

#include <cmath>

#include "ulpine/hlo/double_rounding.h"
#include "ulpine/passes/expr.h"

namespace ulpine {
namespace {

ElementType code_type_of(ElementType type) { return integer_type(type.storage_bits(), false); }

// With the code at the top of a word, flipping a negative one's magnitude gives the total order.
Expr total_order_key(Expr x) {
  const Expr code = x.bitcast(code_type_of(x.type())).to(S32) << (32 - x.type().bits);
  return code ^ (shift_right_arithmetic(code, 31) >> 1);
}

// Subnormals round at the format's own fixed position, and a tie goes to the even code.
Expr round_off_bits(Expr x, int64_t dropped) {
  const ElementType type = x.type(), wide = compute_type(type);
  if (dropped <= 0) return abs(x.to(wide));
  const Expr code = x.bitcast(code_type_of(type)).to(type.bits < 32 ? U32 : U64);
  const Expr magnitude = code & low_bits(type.exponent_bits + type.mantissa_bits);
  const uint64_t below_half = low_bits(static_cast<int>(dropped) - 1);
  const Expr rounded = (magnitude + below_half + ((magnitude >> dropped) & 1)) >> dropped
                                                                                      << dropped;
  const Expr value = rounded.to(code_type_of(type)).bitcast(type).to(wide);
  return select(rounded > type.max_finite_code(), HUGE_VAL, value);
}

Expr reduce_narrow_precision(Expr x, ReducePrecisionAttrs kept) {
  const ElementType type = x.type();
  Expr magnitude = round_off_bits(x, type.mantissa_bits - kept.mantissa_bits);
  if (kept.exponent_bits < type.exponent_bits) {
    const int bias = (1 << (kept.exponent_bits - 1)) - 1;
    magnitude = select(magnitude >= std::ldexp(1.0, bias + 1), HUGE_VAL, magnitude);
    magnitude = select(magnitude < std::ldexp(1.0, 1 - bias), 0, magnitude);
  }
  const Expr wide = x.to(magnitude.type());
  return select(is_finite(wide), copysign(magnitude, wide), wide).to(type);
}

// The rounding error of the f64 product a * b, from halves whose products are exact.
Expr product_error(Expr a, Expr b) {
  const auto high_half = [](Expr x) {
    return ((x.bitcast(U64) + (1 << 26)) >> 27 << 27).bitcast(F64);
  };
  const Expr a_high = high_half(a), a_low = a - a_high;
  const Expr b_high = high_half(b), b_low = b - b_high;
  return a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low;
}

// The f64 result of an op, and a value with the sign of what rounding took from it.
std::pair<Expr, Expr> result_and_error(Op op, Expr x, Expr y) {
  if (op == Op::multiply) return {x * y, product_error(x, y)};
  if (op == Op::divide || op == Op::sqrt) {
    const Expr result = op == Op::divide ? x / y : sqrt(x);
    const Expr divisor = op == Op::divide ? y : result;
    const Expr remainder = x - result * divisor - product_error(result, divisor);
    return {result, select(divisor < 0, -remainder, remainder)};
  }
  if (op == Op::subtract) y = -y;
  const Expr sum = x + y;
  const Expr from_y = sum - x;
  return {sum, (x - (sum - from_y)) + (y - from_y)};
}

// Rounding to odd first makes the second rounding give what a single one would.
Expr through_odd_f64(Builder& b, const Instruction& op) {
  const auto [result, error] =
      result_and_error(op.op, Expr(b, op.operand(0)).to(F64), Expr(b, op.operands.back()).to(F64));
  const Expr code = result.bitcast(S64);
  const Expr truncated = select(equal(error < 0, result < 0), code, code - 1);
  return select((abs(error) > 0) & is_finite(error) & unequal(result, 0),
                (truncated | 1).bitcast(F64), result)
      .to(op.type());
}

}  // namespace

Instruction* expand_bit_exact_op(Builder& b, const Instruction& op) {
  if (rounds_twice_in_f64(op.op, op.type())) return through_odd_f64(b, op).op();
  if (!op.is(Op::compare) && !op.is(Op::reduce_precision)) return nullptr;
  const Expr x(b, op.operand(0));
  const ElementType type = x.type(), wide = compute_type(type);
  if (!type.is_float() || type == wide) return nullptr;
  const bool is_ieee = type.specials == Specials::ieee && type.is_signed;

  if (op.is(Op::compare)) {
    // Only IEEE formats have NaN payloads, whose order a convert would lose.
    const auto [direction, total_order] = op.attrs<CompareAttrs>();
    if (!total_order || !is_ieee) return nullptr;
    return b.compare(direction, total_order_key(x).op(), total_order_key({b, op.operand(1)}).op());
  }
  // A format like bf16 is the top of the wide one, bit for bit.
  if (is_ieee && type.exponent_bits == wide.exponent_bits && type.bias == wide.bias) return nullptr;
  return reduce_narrow_precision(x, op.attrs<ReducePrecisionAttrs>()).op();
}

}  // namespace ulpine
