#include "ulpine/kernel/elementwise.h"

#include <algorithm>
#include <cmath>

#include "ulpine/kernel/builder.h"
#include "ulpine/kernel/codec.h"
#include "ulpine/kernel/float_bits.h"
#include "ulpine/kernel/integer_ops.h"
#include "ulpine/kernel/math/functions.h"
#include "ulpine/kernel/math/support.h"
#include "ulpine/support/integers.h"

namespace ulpine::kernel {
namespace {

// The bits of a float constant's magnitude.
std::optional<uint64_t> constant_magnitude(Value x) {
  const std::optional<uint64_t> bits = x.constant_bits();
  return bits ? std::optional(*bits & ~FloatLayout(x).sign_bit()) : std::nullopt;
}

// The IR's min and max give b for a NaN or two zeros, so only a's NaN and sign need care.
Value float_extremum(Value a, Value b, bool larger) {
  if (b.constant_bits()) std::swap(a, b);
  const FloatLayout layout(a);
  const std::optional<uint64_t> known = constant_magnitude(a);
  Value result = larger ? max(a, b) : min(a, b);
  if (!known || *known > layout.exponent_mask()) result = select(is_nan(a), a, result);
  if (known && *known != 0) return result;
  if (!larger) return add_sign(result, a);
  return float_from_bits(unsigned_bits(result) & (unsigned_bits(a) | ~layout.sign_bit()));
}

Value extremum(Value a, Value b, bool larger) {
  if (is_float(a.scalar())) return float_extremum(a, b, larger);
  if (a.scalar() == Scalar::boolean) return larger ? a | b : a & b;
  return larger ? max(a, b) : min(a, b);
}

// An integer that is ordered as -NaN < -inf < ... < -0 < +0 < ... < +inf < +NaN.
Value total_order_key(Value x) {
  const Value bits = signed_bits(x);
  return bits ^ ((bits >> (bits_of(x.scalar()) - 1)) & ~FloatLayout(x).sign_bit());
}

Value compare_values(Value a, Value b, const CompareAttrs& how) {
  const auto key = [&](Value x) {
    if (x.scalar() == Scalar::boolean) return cast(x, Scalar::u8);
    return how.total_order && is_float(x.scalar()) ? total_order_key(x) : x;
  };
  switch (how.direction) {
    case Direction::eq: return eq(key(a), key(b));
    case Direction::ne: return ne(key(a), key(b));
    case Direction::lt: return key(a) < key(b);
    case Direction::le: return key(a) <= key(b);
    case Direction::gt: return key(a) > key(b);
    case Direction::ge: break;
  }
  return key(a) >= key(b);
}

// Unlike a convert, this flushes what the narrower exponent makes subnormal.
Value reduce_precision(Value x, const ReducePrecisionAttrs& to) {
  const FloatLayout layout(x);
  Value bits = unsigned_bits(abs(x));
  if (const int64_t dropped = layout.mantissa_bits - to.mantissa_bits; dropped > 0) {
    const uint64_t step = uint64_t{1} << dropped;
    bits = (bits + (step / 2 - 1) + ((bits >> dropped) & 1)) & -step;
  }
  Value magnitude = float_from_bits(bits);
  if (to.exponent_bits < layout.bits - 1 - layout.mantissa_bits) {
    const int bias = (1 << (to.exponent_bits - 1)) - 1;
    magnitude = select(magnitude >= std::ldexp(1.0, bias + 1), kInfinity, magnitude);
    magnitude = select(magnitude < std::ldexp(1.0, 1 - bias), 0, magnitude);
  }
  return select(is_nan(x), x, add_sign(magnitude, x));
}

// While the quotient is a float's worth of integer, it is right or one too large, and fma gives
// the remainder exactly.
Value float_remainder(Value x, Value y) {
  const Value quotient = floor(abs(x) / abs(y));
  const Value rest = fma(-quotient, abs(y), abs(x));
  const Value usual = add_sign(select(rest < 0, rest + abs(y), rest), x);
  const Value is_hard = (quotient >= FloatLayout(x).hidden_bit()) | eq(abs(y), kInfinity);
  return math::mend_rare_lanes(
      usual, is_hard, [&] { return cast(call("fmod", widened(x), widened(y)), x.scalar()); });
}

// Each of these gives an undefined value for an op that is not its own.

Value apply_to_floats(const Instruction& op, Value a, Value b) {
  switch (op.op) {
    case Op::abs: return abs(a);
    case Op::ceil: return ceil(a);
    case Op::divide: return a / b;
    case Op::floor: return floor(a);
    case Op::imag: return splat(a.builder().constant(a.scalar(), 0), a.lanes());
    case Op::is_finite: return is_finite(a);
    case Op::real: return a;
    case Op::reduce_precision: return reduce_precision(a, op.attrs<ReducePrecisionAttrs>());
    case Op::remainder: return float_remainder(a, b);
    case Op::round_nearest_afz: return round_to_integer(a, RoundingMode::nearest_away);
    case Op::round_nearest_even: return round_even(a);
    case Op::sign: return select(abs(a) > 0, with_sign_of(a, 1), a);
    default: break;
  }
  return kind_of(op.op) == OpKind::function ? math::apply_function(op.op, op.type(), a, b)
                                            : Value();
}

Value apply_to_integers(Op op, Value a, Value b) {
  const bool has_sign = is_signed(a.scalar());
  switch (op) {
    case Op::abs: return has_sign ? max(a, -a) : a;
    case Op::count_leading_zeros: return count_leading_zeros(a);
    case Op::divide: return integer_quotient(a, b);
    case Op::mulhi: return multiply_high(a, b);
    case Op::popcnt: return popcount(a);
    case Op::power: return integer_power(a, b);
    case Op::remainder: return integer_remainder(a, b);
    case Op::shift_left: return shift_left(a, b);
    case Op::shift_right_arithmetic: return shift_right_arithmetic(a, b);
    case Op::shift_right_logical: return shift_right_logical(a, b);
    case Op::sign: return min(has_sign ? max(a, -1) : a, 1);
    default: return {};
  }
}

// Arithmetic on pred is that of 0 and 1, with any nonzero result true.
Value apply_to_booleans(Op op, Value a, Value b) {
  switch (op) {
    case Op::abs:
    case Op::negate:
    case Op::sign: return a;
    case Op::add: return a | b;
    case Op::multiply: return a & b;
    case Op::subtract: return a ^ b;
    default: return {};
  }
}

Value apply_to_any(const Instruction& op, Value a, Value b, Value c) {
  switch (op.op) {
    case Op::add: return a + b;
    case Op::and_: return a & b;
    case Op::clamp: return extremum(extremum(a, b, true), c, false);
    case Op::compare: return compare_values(a, b, op.attrs<CompareAttrs>());
    case Op::maximum: return extremum(a, b, true);
    case Op::minimum: return extremum(a, b, false);
    case Op::multiply: return a * b;
    case Op::negate: return -a;
    case Op::not_: return ~a;
    case Op::or_: return a | b;
    case Op::select: return select(a, b, c);
    case Op::subtract: return a - b;
    case Op::xor_: return a ^ b;
    default: throw Unsupported(op.location, "{}: no kernel computes it on {}", op.op, a.scalar());
  }
}

}  // namespace

Value apply_elementwise(const Instruction& op, std::span<const Value> operands) {
  std::array<Value, 3> padded;
  std::ranges::copy(operands, padded.begin());
  const auto [a, b, c] = padded;
  const Value result = is_float(a.scalar())            ? apply_to_floats(op, a, b)
                       : a.scalar() == Scalar::boolean ? apply_to_booleans(op.op, a, b)
                                                       : apply_to_integers(op.op, a, b);
  return result.defined() ? result : apply_to_any(op, a, b, c);
}

}  // namespace ulpine::kernel
