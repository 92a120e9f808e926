#include "ulpine/kernel/codec.h"

#include <algorithm>
#include <cmath>

#include "ulpine/kernel/float_bits.h"
#include "ulpine/kernel/float_codec.h"
#include "ulpine/support/error.h"
#include "ulpine/support/integers.h"

namespace ulpine::kernel {
namespace {

// The bits of an integer type that count toward its largest value.
int positive_bits(ElementType type) { return type.bits - (type.is_signed ? 1 : 0); }
int positive_bits(Scalar scalar) { return bits_of(scalar) - (is_signed(scalar) ? 1 : 0); }

Value decode_integer_code(ElementType type, Value code) {
  const Value bits = cast(code, value_scalar(type));
  if (type.bits == bits_of(bits.scalar())) return bits;
  const Value field = bits & low_bits(type.bits);
  if (!type.is_signed) return field;
  // x86 cannot shift bytes, so this beats a pair of shifts.
  const uint64_t sign = uint64_t{1} << (type.bits - 1);
  return (field ^ sign) - sign;
}

Value round_magnitude(Value x, RoundingMode mode, Value random) {
  const Value lower = floor(abs(x));
  const Value fraction = abs(x) - lower;
  Value goes_up = fraction >= 0.5;
  if (mode == RoundingMode::to_odd) goes_up = (fraction > 0) & eq(floor(lower * 0.5), lower * 0.5);
  if (mode == RoundingMode::stochastic) goes_up = cast(fraction * 0x1p32, Scalar::u32) > ~random;
  return add_sign(select(goes_up, lower + 1, lower), x);
}

// `x` is whole, or is to be truncated.
Value saturate_float(Value x, ElementType type) {
  const int bits = positive_bits(type);
  const double limit = std::ldexp(1.0, bits);
  // Machines convert floats only to 32 and 64 bits, and to signed integers best.
  const Scalar wide = bits < 32 ? Scalar::i32 : bits < 64 ? Scalar::i64 : Scalar::u64;
  const Value raised = type.is_signed ? select(is_nan(x), 0, max(x, -limit)) : max(x, 0);
  const bool holds_largest = bits <= FloatLayout(x).mantissa_bits;
  const Value result = holds_largest ? cast(min(raised, limit - 1), wide)
                                     : select(x >= limit, low_bits(bits), cast(raised, wide));
  return cast(result, value_scalar(type));
}

Value saturate_integer(Value x, ElementType type) {
  const int bits = positive_bits(type);
  const bool narrows = bits < positive_bits(x.scalar());
  if (narrows) x = min(x, low_bits(bits));
  if (is_signed(x.scalar()) && !type.is_signed) x = max(x, 0);
  if (is_signed(x.scalar()) && type.is_signed && narrows) x = max(x, ~low_bits(bits));
  return cast(x, value_scalar(type));
}

Value integer_value(Value x, ElementType type, Rounding rounding, Value random, Known known) {
  if (is_float(x.scalar())) {
    const RoundingMode mode = rounding.mode.value_or(RoundingMode::toward_zero);
    const bool cast_rounds = known.exact || mode == RoundingMode::toward_zero;
    return saturate_float(cast_rounds ? x : round_to_integer(x, mode, random), type);
  }
  if (known.exact) return cast(x, value_scalar(type));
  return rounding.saturate ? saturate_integer(x, type) : decode_integer_code(type, x);
}

}  // namespace

Scalar value_scalar(ElementType type) {
  const ElementType machine = compute_type(type);
  if (machine.is_boolean()) return Scalar::boolean;
  if (machine.is_integer()) return integer_scalar(machine.bits, machine.is_signed);
  if (machine.is_float()) return machine == F32 ? Scalar::f32 : Scalar::f64;
  throw InternalError("no register holds a value of type {}", type);
}

Scalar code_scalar(ElementType type) {
  return integer_scalar(std::max(bits_of(value_scalar(type)), 8), false);
}

Value decode(ElementType type, Value code) {
  if (type.is_boolean()) return ne(code, 0);
  return type.is_integer() ? decode_integer_code(type, code) : decode_float(type, code);
}

Value round_to_integer(Value x, RoundingMode mode, Value random) {
  switch (mode) {
    case RoundingMode::nearest_even: return round_even(x);
    case RoundingMode::toward_zero: return trunc(x);
    case RoundingMode::up: return ceil(x);
    case RoundingMode::down: return floor(x);
    case RoundingMode::nearest_away:
    case RoundingMode::to_odd:
    case RoundingMode::stochastic: break;
  }
  return round_magnitude(x, mode, random);
}

Converted convert(Value x, ElementType type, Rounding rounding, Value random, Known known) {
  if (type.is_boolean()) {
    const Value value = cast(x, Scalar::boolean);
    return {value, cast(value, Scalar::u8)};
  }
  if (x.scalar() == Scalar::boolean) x = cast(x, Scalar::u8);
  if (type.is_float()) return convert_to_float(x, type, rounding, random, known);
  const Value value = integer_value(x, type, rounding, random, known);
  return {value, cast(value, code_scalar(type)) & low_bits(type.bits)};
}

}  // namespace ulpine::kernel
