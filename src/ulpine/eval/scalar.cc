#include "ulpine/eval/scalar.h"

#include <bit>
#include <cmath>
#include <compare>

#include "ulpine/hlo/double_rounding.h"
#include "ulpine/types/codes.h"

namespace ulpine::eval {
namespace {

__extension__ using Int128 = __int128;
__extension__ using Uint128 = unsigned __int128;

[[noreturn]] void refuse(Op op, ElementType type) {
  throw Unsupported("{} is not defined on {}", op, type);
}

// The value of any integer, signed or not, with room for INT64_MIN / -1.
Int128 integer_value(ElementType type, uint64_t code) {
  return type.is_signed ? Int128{decode_integer(type, code)} : Int128{code};
}

uint64_t integer_power(Int128 base, Int128 exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  auto square = static_cast<uint64_t>(base);
  for (auto rest = static_cast<uint64_t>(exponent); rest != 0; rest /= 2, square *= square) {
    if (rest % 2 == 1) result *= square;
  }
  return result;
}

// The result before it wraps to the type's width.
Uint128 apply_integer(Op op, ElementType type, uint64_t a, uint64_t b) {
  const Int128 x = integer_value(type, a);
  const Int128 y = integer_value(type, b);
  const uint64_t shift = std::min<uint64_t>(b, type.bits);
  switch (op) {
    case Op::abs: return x < 0 ? -x : x;
    case Op::add: return type.is_boolean() ? x | y : x + y;
    case Op::and_: return a & b;
    case Op::count_leading_zeros: return type.bits - std::bit_width(a);
    case Op::divide: return y == 0 ? -1 : x / y;
    case Op::imag: return 0;
    case Op::maximum: return std::max(x, y);
    case Op::minimum: return std::min(x, y);
    case Op::mulhi: return (static_cast<Uint128>(x) * y) >> type.bits;
    case Op::multiply: return a * b;
    case Op::negate: return -x;
    case Op::not_: return ~a;
    case Op::or_: return a | b;
    case Op::popcnt: return std::popcount(a);
    case Op::power: return integer_power(x, y);
    case Op::real: return a;
    case Op::remainder: return y == 0 ? x : x % y;
    case Op::shift_left: return Uint128{a} << shift;
    case Op::shift_right_arithmetic:
      return integer_value(integer_type(type.bits, true), a) >> shift;
    case Op::shift_right_logical: return Uint128{a} >> shift;
    case Op::sign: return Int128{x > 0} - Int128{x < 0};
    case Op::subtract: return x - y;
    case Op::xor_: return a ^ b;
    default: refuse(op, type);
  }
}

// IEEE 754's maximum: NaN wins, and +0 is above -0.
template <typename Number>
Number float_maximum(Number x, Number y) {
  if (std::isnan(x) || std::isnan(y)) return x + y;
  return x > y || (x == y && std::signbit(y)) ? x : y;
}

// Rounding the double result again is harmless: see compute_type.
template <typename Number>
Number float_arithmetic(Op op, ElementType type, Number x, Number y) {
  switch (op) {
    case Op::abs: return std::abs(x);
    case Op::add: return x + y;
    case Op::ceil: return std::ceil(x);
    case Op::divide: return x / y;
    case Op::floor: return std::floor(x);
    case Op::imag: return 0;
    case Op::maximum: return float_maximum(x, y);
    case Op::minimum: return -float_maximum(-x, -y);
    case Op::multiply: return x * y;
    case Op::negate: return -x;
    case Op::real: return x;
    case Op::remainder: return std::fmod(x, y);
    case Op::round_nearest_afz: return std::round(x);
    case Op::round_nearest_even: return std::nearbyint(x);
    case Op::sign: return x == 0 || std::isnan(x) ? x : std::copysign(Number{1}, x);
    case Op::sqrt: return std::sqrt(x);
    case Op::subtract: return x - y;
    default: refuse(op, type);
  }
}

// The functions that <cmath> and <complex> spell alike.
template <typename Number>
Number shared_function(Op op, ElementType type, Number x) {
  const Real one = 1;
  switch (op) {
    case Op::acos: return std::acos(x);
    case Op::acosh: return std::acosh(x);
    case Op::asin: return std::asin(x);
    case Op::asinh: return std::asinh(x);
    case Op::atanh: return std::atanh(x);
    case Op::cos: return std::cos(x);
    case Op::cosh: return std::cosh(x);
    case Op::exp: return std::exp(x);
    case Op::log: return std::log(x);
    case Op::logistic: return one / (one + std::exp(-x));
    case Op::rsqrt: return one / std::sqrt(x);
    case Op::sin: return std::sin(x);
    case Op::sinh: return std::sinh(x);
    case Op::sqrt: return std::sqrt(x);
    case Op::tan: return std::tan(x);
    case Op::tanh: return std::tanh(x);
    default: refuse(op, type);
  }
}

Real real_function(Op op, ElementType type, Real x, Real y) {
  switch (op) {
    case Op::atan2: return std::atan2(x, y);
    case Op::cbrt: return std::cbrt(x);
    case Op::erf: return std::erf(x);
    case Op::exp2: return std::exp2(x);
    case Op::expm1: return std::expm1(x);
    case Op::log1p: return std::log1p(x);
    case Op::power: return std::pow(x, y);
    default: return shared_function(op, type, x);
  }
}

uint64_t apply_float(Op op, ElementType type, uint64_t a, uint64_t b) {
  const double x = decode_double(type, a);
  const double y = decode_double(type, b);
  if (rounds_twice_in_f64(op, type))
    return round_real(type, float_arithmetic<Real>(op, type, x, y));
  // A long double square root would round twice on its way to f64.
  if (kind_of(op) == OpKind::function && op != Op::sqrt) {
    return round_real(type, real_function(op, type, x, y));
  }
  return encode_double(type, float_arithmetic(op, type, x, y));
}

// e^x cos y - 1 is written so that nothing cancels near zero.
Complex complex_expm1(Complex z) {
  if (!(std::abs(z.real()) < 1)) return std::exp(z) - Real{1};
  const Real half_sine = std::sin(z.imag() / 2);
  return {std::expm1(z.real()) * std::cos(z.imag()) - 2 * half_sine * half_sine,
          std::exp(z.real()) * std::sin(z.imag())};
}

Complex complex_log1p(Complex z) {
  if (!(std::abs(z) < 0.5)) return std::log(Real{1} + z);
  return {std::log1p(2 * z.real() + std::norm(z)) / 2, std::atan2(z.imag(), 1 + z.real())};
}

Complex complex_power(Complex base, Complex exponent) {
  if (exponent == Real{0} || base == Real{1}) return 1;
  if (base == Real{0} && exponent.real() > 0) return 0;
  return std::pow(base, exponent);
}

// The schoolbook formula, without C's recovery of infinities from NaNs.
Complex complex_product(Complex x, Complex y) {
  return {x.real() * y.real() - x.imag() * y.imag(), x.real() * y.imag() + x.imag() * y.real()};
}

Complex complex_function(Op op, ElementType type, Complex x, Complex y) {
  const Complex i(0, 1);
  switch (op) {
    case Op::atan2: return -i * std::log((y + i * x) / std::sqrt(x * x + y * y));
    case Op::cbrt: return complex_power(x, Real{1} / 3);
    case Op::divide: return x / y;
    case Op::exp2: return std::exp(x * std::log(Real{2}));
    case Op::expm1: return complex_expm1(x);
    case Op::log1p: return complex_log1p(x);
    case Op::multiply: return complex_product(x, y);
    case Op::power: return complex_power(x, y);
    case Op::sign: return x == Real{0} ? x : x / std::abs(x);
    default: return shared_function(op, type, x);
  }
}

Element apply_complex(Op op, ElementType type, Element a, Element b) {
  const ElementType part = type.component();
  switch (op) {
    case Op::abs: return {round_real(part, std::abs(decode_complex(type, a)))};
    case Op::add:
    case Op::negate:
    case Op::subtract:
      return {apply_float(op, part, a.code, b.code), apply_float(op, part, a.imag, b.imag)};
    case Op::imag: return {a.imag};
    case Op::maximum: return compare({Direction::ge}, type, a, b) ? a : b;
    case Op::minimum: return compare({Direction::le}, type, a, b) ? a : b;
    case Op::real: return {a.code};
    default:
      return round_complex(
          type, complex_function(op, type, decode_complex(type, a), decode_complex(type, b)));
  }
}

// An integer that orders floats as -NaN, -inf, ..., -0, +0, ..., +inf, +NaN.
int64_t total_order_key(ElementType type, uint64_t code) {
  if (type.specials != Specials::ieee || !type.is_signed) {
    return total_order_key(F64, convert_code(type, F64, code));
  }
  const auto magnitude = static_cast<int64_t>(code & low_bits(type.bits - 1));
  return code >> (type.bits - 1) == 1 ? -1 - magnitude : magnitude;
}

std::partial_ordering order(bool total, ElementType type, Element a, Element b) {
  if (type.is_complex()) {
    const std::partial_ordering real = order(total, type.component(), {a.code}, {b.code});
    return std::is_eq(real) ? order(total, type.component(), {a.imag}, {b.imag}) : real;
  }
  if (!type.is_float()) return integer_value(type, a.code) <=> integer_value(type, b.code);
  if (total) return total_order_key(type, a.code) <=> total_order_key(type, b.code);
  return decode_double(type, a.code) <=> decode_double(type, b.code);
}

// Drops the low bits of a float's code, to nearest-even. A carry moves on into the exponent.
double round_mantissa(ElementType type, uint64_t code, int64_t dropped_bits) {
  const double value = decode_double(type, code);
  if (dropped_bits <= 0) return value;
  const uint64_t step = uint64_t{1} << dropped_bits;
  const uint64_t magnitude = code & low_bits(type.exponent_bits + type.mantissa_bits);
  const uint64_t rounded = (magnitude + step / 2 - 1 + magnitude / step % 2) / step * step;
  return std::copysign(rounded > type.max_finite_code() ? HUGE_VAL : decode_double(type, rounded),
                       value);
}

// A field that is not made narrower is left alone. A narrower exponent has no subnormals.
uint64_t reduce_precision(ReducePrecisionAttrs kept, ElementType type, uint64_t code) {
  if (!std::isfinite(decode_double(type, code))) return code;
  double value = round_mantissa(type, code, type.mantissa_bits - kept.mantissa_bits);
  if (kept.exponent_bits < type.exponent_bits) {
    const int bias = (1 << (kept.exponent_bits - 1)) - 1;
    if (std::ilogb(value) > bias) value = std::copysign(HUGE_VAL, value);
    if (std::ilogb(value) < 1 - bias) value = std::copysign(0.0, value);
  }
  return encode_double(type, value);
}

uint64_t stochastic_convert(const Instruction& op, uint64_t code, uint64_t random) {
  Rounding rounding = op.attrs<ConvertAttrs>().rounding;
  rounding.mode = RoundingMode::stochastic;
  // The random operand is a fraction of a step, whatever its width.
  const auto fraction = static_cast<uint32_t>(random << (64 - op.operand(1)->type().bits) >> 32);
  return convert_code(op.operand(0)->type(), op.type(), code, rounding, fraction);
}

}  // namespace

bool compare(CompareAttrs attrs, ElementType type, Element a, Element b) {
  const std::partial_ordering ordering = order(attrs.total_order, type, a, b);
  switch (attrs.direction) {
    case Direction::eq: return std::is_eq(ordering);
    case Direction::ne: return std::is_neq(ordering);
    case Direction::lt: return std::is_lt(ordering);
    case Direction::le: return std::is_lteq(ordering);
    case Direction::gt: return std::is_gt(ordering);
    case Direction::ge: return std::is_gteq(ordering);
  }
  throw InternalError("compare: unknown direction");
}

Element apply(Op op, ElementType type, Element a, Element b) {
  if (type.is_complex()) return apply_complex(op, type, a, b);
  if (type.is_float()) return {apply_float(op, type, a.code, b.code)};
  return {static_cast<uint64_t>(apply_integer(op, type, a.code, b.code)) & low_bits(type.bits)};
}

Element apply(const Instruction& op, std::span<const Element> operands) {
  const ElementType type = op.operand(0)->type();
  const Element a = operands[0];
  const Element b = operands.size() > 1 ? operands[1] : Element{};
  switch (op.op) {
    case Op::clamp: return apply(Op::minimum, type, apply(Op::maximum, type, a, b), operands[2]);
    case Op::compare: return {compare(op.attrs<CompareAttrs>(), type, a, b)};
    case Op::complex: return {a.code, b.code};
    case Op::convert: return convert(type, op.type(), a, op.attrs<ConvertAttrs>().rounding);
    case Op::is_finite: return {std::isfinite(decode_double(type, a.code))};
    case Op::reduce_precision:
      return {reduce_precision(op.attrs<ReducePrecisionAttrs>(), type, a.code)};
    case Op::select: return a.code != 0 ? b : operands[2];
    case Op::stochastic_convert: return {stochastic_convert(op, a.code, b.code)};
    default: return apply(op.op, type, a, b);
  }
}

}  // namespace ulpine::eval
