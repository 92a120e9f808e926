// Rounding to any float format in any mode, on the integer fields of a value.
#include "ulpine/kernel/builder.h"
#include "ulpine/kernel/float_bits.h"
#include "ulpine/kernel/float_codec.h"
#include "ulpine/support/integers.h"

namespace ulpine::kernel {
namespace {

// The magnitude significand * 2^(exponent - point).
struct Unpacked {
  Value negative;
  Value exponent;     // Signed. floor(log2), wherever that is within the format's normal range.
  Value significand;  // Unsigned.
  int point = 0;
};

// A magnitude as the code below it and the part of a step that it lies past that code.
struct Position {
  Value lower;
  Value fraction;  // In units of 2^-width, rounded down.
  Value inexact;
};

Unpacked unpack_integer(Value x) {
  const Value magnitude = unsigned_bits(is_signed(x.scalar()) ? max(x, -x) : x);
  const Value zeros = count_leading_zeros(magnitude | 1);
  const Value exponent = select(eq(x, 0), -4096, 63 - signed_bits(zeros));
  return {x < 0, exponent, magnitude << zeros, 63};
}

Unpacked unpack_machine_float(Value x, ElementType type) {
  const FloatLayout layout(x);
  const int point = layout.mantissa_bits;
  const Value bits = signed_bits(abs(x));
  Value field = max(bits >> point, 1);
  Value significand = bits - ((field - 1) << point);
  if (type.min_exponent() < layout.min_exponent() || !type.has_zero) {
    // The machine's subnormals may be normal in the format. A cast normalizes them.
    const Value normal = signed_bits(cast(significand, layout.scalar));
    field = field + (normal >> point) - (layout.bias + point);
    significand = select(eq(bits, 0), 0, (normal & low_bits(point)) | layout.hidden_bit());
  }
  const int spare = layout.bits - 1 - point;
  return {has_sign_bit(x), field - layout.bias, unsigned_bits(significand) << spare, point + spare};
}

// x >> count, for any count that is not negative.
Value shifted_out(Value x, Value count) {
  const int width = bits_of(x.scalar());
  return select(count < width, x >> unsigned_bits(count & (width - 1)), 0);
}

Position locate(const Unpacked& value, ElementType type) {
  const int width = bits_of(value.significand.scalar());
  const Value binade = max(value.exponent, type.min_exponent());
  const Value dropped = binade - value.exponent + (value.point - type.mantissa_bits);
  const Value aligned = value.significand << unsigned_bits(max(width - dropped, 0));
  // The significand's hidden bit adds the last 1 to the exponent field.
  const Value field_below = unsigned_bits(binade + (type.bias - 1));
  return {.lower = (field_below << type.mantissa_bits) + shifted_out(value.significand, dropped),
          .fraction = shifted_out(aligned, max(dropped - width, 0)),
          .inexact = ne(aligned, 0)};
}

// Whether a directed mode rounds the magnitude up. Undefined for the other modes.
Value points_outward(RoundingMode mode, Value negative) {
  if (mode == RoundingMode::up) return ~negative;
  if (mode == RoundingMode::down) return negative;
  const bool inward = mode == RoundingMode::toward_zero || mode == RoundingMode::to_odd;
  return inward ? negative.builder().constant(Scalar::boolean, 0) : Value();
}

Value rounds_to_upper(const Position& at, RoundingMode mode, Value negative, Value random) {
  const int width = bits_of(at.fraction.scalar());
  const uint64_t half = uint64_t{1} << (width - 1);
  switch (mode) {
    case RoundingMode::nearest_even: return (at.fraction | (at.lower & 1)) > half;
    case RoundingMode::nearest_away: return at.fraction >= half;
    case RoundingMode::to_odd: return at.inexact & eq(at.lower & 1, 0);
    case RoundingMode::stochastic: return cast(at.fraction >> (width - 32), Scalar::u32) > ~random;
    case RoundingMode::toward_zero:
    case RoundingMode::up:
    case RoundingMode::down: break;
  }
  return at.inexact & points_outward(mode, negative);
}

Value rounded_code(const Unpacked& value, ElementType type, RoundingMode mode, Value random) {
  const Position at = locate(value, type);
  const bool ties_up =
      mode == RoundingMode::nearest_even && type.precision() == 1 && !type.has_zero;
  Value upper =
      rounds_to_upper(at, ties_up ? RoundingMode::nearest_away : mode, value.negative, random);
  // e8m0's first binade rounds up, as in XLA.
  if (ties_up && type == F8E8M0FNU) upper = upper | (eq(at.lower, 0) & at.inexact);
  const Value code = select(upper, at.lower + 1, at.lower);
  return type.has_zero ? code : select(value.exponent < type.min_exponent(), 0, code);
}

}  // namespace

Value round_any_magnitude(Value x, ElementType type, RoundingMode mode, Value random,
                          uint64_t limit) {
  const Unpacked value = is_float(x.scalar()) ? unpack_machine_float(x, type) : unpack_integer(x);
  Value code = min(rounded_code(value, type, mode, random), limit);
  if (const Value outward = points_outward(mode, value.negative); outward.defined()) {
    code = select(outward, code, min(code, type.max_finite_code()));
  }
  return is_float(x.scalar()) ? select(is_finite(x), code, limit) : code;
}

}  // namespace ulpine::kernel
