#include "ulpine/types/codes.h"

#include <algorithm>
#include <bit>

#include "ulpine/support/integers.h"

namespace ulpine {
namespace {

// A value of any type, exactly. A finite one is significand * 2^exponent.
struct Exact {
  enum class Kind : uint8_t { finite, infinite, nan };

  Kind kind = Kind::finite;
  bool negative = false;
  uint64_t significand = 0;
  int exponent = 0;

  bool is_zero() const { return kind == Kind::finite && significand == 0; }
  int floor_log2() const { return exponent + static_cast<int>(std::bit_width(significand)) - 1; }
};

// A magnitude in steps. The fraction counts 2^-64ths, and its last bit stands for any beyond it.
struct Steps {
  uint64_t whole = 0;
  uint64_t fraction = 0;
};

constexpr uint64_t kHalfStep = uint64_t{1} << 63;

uint64_t sign_bit_of(ElementType type) {
  return type.is_signed ? uint64_t{1} << (type.bits - 1) : 0;
}

Exact unpack_float(ElementType type, uint64_t code) {
  const bool negative = (code & sign_bit_of(type)) != 0;
  const uint64_t magnitude = code & ~sign_bit_of(type);
  if (magnitude > type.max_finite_code()) {
    const bool infinite = type.has_infinity() && magnitude == type.infinity_code();
    return {.kind = infinite ? Exact::Kind::infinite : Exact::Kind::nan, .negative = negative};
  }
  if (type.has_nan() && code == type.nan_code()) {
    return {.kind = Exact::Kind::nan, .negative = negative};
  }
  const int field = static_cast<int>(magnitude >> type.mantissa_bits);
  if (field == 0 && type.has_zero) {
    return {.negative = negative, .significand = magnitude, .exponent = type.least_exponent()};
  }
  const uint64_t hidden_bit = uint64_t{1} << type.mantissa_bits;
  return {.negative = negative,
          .significand = hidden_bit | (magnitude & (hidden_bit - 1)),
          .exponent = field - type.bias - type.mantissa_bits};
}

Exact unpack_code(ElementType type, uint64_t code) {
  if (type.is_float()) return unpack_float(type, code);
  const auto extended = static_cast<uint64_t>(decode_integer(type, code));
  const bool negative = (code & sign_bit_of(type)) != 0;
  return {.negative = negative, .significand = negative ? -extended : extended};
}

// Divides by 2^step_exponent. The quotient must be below 2^64.
Steps count_steps(const Exact& value, int step_exponent) {
  const int shift = step_exponent - value.exponent;
  if (shift <= 0) return {.whole = value.significand << -shift};
  if (shift < 64) return {value.significand >> shift, value.significand << (64 - shift)};
  const int lost_bits = std::min(shift - 64, 64);
  const uint64_t kept = lost_bits == 64 ? 0 : value.significand >> lost_bits;
  return {.fraction = kept | ((value.significand & low_bits(lost_bits)) != 0 ? 1 : 0)};
}

// Whether a magnitude `fraction` past its lower neighbour goes to the upper one.
bool rounds_away(RoundingMode mode, bool negative, bool lower_is_odd, uint64_t fraction,
                 uint32_t random) {
  switch (mode) {
    case RoundingMode::nearest_even:
      return fraction > kHalfStep || (fraction == kHalfStep && lower_is_odd);
    case RoundingMode::nearest_away: return fraction >= kHalfStep;
    case RoundingMode::toward_zero: return false;
    case RoundingMode::up: return fraction != 0 && !negative;
    case RoundingMode::down: return fraction != 0 && negative;
    case RoundingMode::to_odd: return fraction != 0 && !lower_is_odd;
    case RoundingMode::stochastic: return ((fraction >> 32) + random) >> 32 != 0;
  }
  return false;
}

// The code of a finite, nonzero value's magnitude, as if the exponent field had no upper limit.
uint64_t round_magnitude(ElementType type, const Exact& value, RoundingMode mode, uint32_t random) {
  if (!type.has_zero && value.floor_log2() < type.min_exponent()) return 0;
  const int binade = std::max(value.floor_log2(), type.min_exponent());
  const Steps steps = count_steps(value, binade - type.mantissa_bits);
  // The hidden bit in `whole` adds the last 1 to the exponent field.
  const int64_t field_below = binade + type.bias - 1;
  const uint64_t lower = (static_cast<uint64_t>(field_below) << type.mantissa_bits) + steps.whole;
  if (mode == RoundingMode::nearest_even && !type.has_zero && type.mantissa_bits == 0) {
    // As in XLA, where e8m0's first binade is rounded as an f32 subnormal.
    mode = type == F8E8M0FNU && lower == 0 && !value.negative ? RoundingMode::up
                                                              : RoundingMode::nearest_away;
  }
  return lower +
         (rounds_away(mode, value.negative, lower % 2 == 1, steps.fraction, random) ? 1 : 0);
}

uint64_t with_sign(ElementType type, bool negative, uint64_t magnitude) {
  const bool unsigned_zero = magnitude == 0 && type.has_zero && !type.has_negative_zero();
  return negative && !unsigned_zero ? magnitude | sign_bit_of(type) : magnitude;
}

uint64_t pack_nan(ElementType type, bool negative) {
  return type.has_nan() ? with_sign(type, negative, type.nan_code())
                        : with_sign(type, !negative, 0);
}

uint64_t pack_overflow(ElementType type, bool negative, bool clamp) {
  if (clamp || !type.has_nan()) return with_sign(type, negative, type.max_finite_code());
  return with_sign(type, negative, type.has_infinity() ? type.infinity_code() : type.nan_code());
}

// For a zero or a negative value that the format lacks.
uint64_t pack_underflow(ElementType type, bool negative, bool clamp) {
  return with_sign(type, negative, clamp || !type.has_nan() ? 0 : type.nan_code());
}

bool never_overflows(RoundingMode mode, bool negative) {
  return mode == RoundingMode::toward_zero || mode == RoundingMode::to_odd ||
         mode == (negative ? RoundingMode::up : RoundingMode::down);
}

uint64_t pack_float(ElementType type, const Exact& value, Rounding rounding, uint32_t random) {
  if (value.kind == Exact::Kind::nan) return pack_nan(type, value.negative);
  if (value.is_zero()) {
    return type.has_zero ? with_sign(type, value.negative, 0)
                         : pack_underflow(type, value.negative, rounding.saturate);
  }
  const RoundingMode mode = rounding.mode.value_or(RoundingMode::nearest_even);
  const bool finite = value.kind == Exact::Kind::finite;
  const uint64_t magnitude = finite ? round_magnitude(type, value, mode, random) : ~uint64_t{0};
  if (value.negative && !type.is_signed && (magnitude != 0 || !type.has_zero)) {
    return pack_underflow(type, true, rounding.saturate);
  }
  if (magnitude <= type.max_finite_code()) return with_sign(type, value.negative, magnitude);
  return pack_overflow(type, value.negative,
                       rounding.saturate || (finite && never_overflows(mode, value.negative)));
}

// Saturates.
uint64_t pack_integer(ElementType type, const Exact& value, RoundingMode mode, uint32_t random) {
  if (value.kind == Exact::Kind::nan || value.is_zero()) return 0;
  uint64_t magnitude = value.negative ? sign_bit_of(type) : type.max_finite_code();
  if (value.kind == Exact::Kind::finite && value.floor_log2() < 64) {
    const Steps steps = count_steps(value, 0);
    const bool away =
        rounds_away(mode, value.negative, steps.whole % 2 == 1, steps.fraction, random);
    magnitude = std::min(magnitude, steps.whole + (away ? 1 : 0));
  }
  return (value.negative ? -magnitude : magnitude) & low_bits(type.bits);
}

}  // namespace

double decode_double(ElementType type, uint64_t code) {
  return std::bit_cast<double>(convert_code(type, F64, code));
}

int64_t decode_integer(ElementType type, uint64_t code) {
  return static_cast<int64_t>((code ^ sign_bit_of(type)) - sign_bit_of(type));
}

uint64_t encode_double(ElementType type, double value, Rounding rounding, uint32_t random) {
  return convert_code(F64, type, std::bit_cast<uint64_t>(value), rounding, random);
}

uint64_t convert_code(ElementType from, ElementType to, uint64_t code, Rounding rounding,
                      uint32_t random) {
  if (from == to && !rounding.saturate) return code;
  const Exact value = unpack_code(from, code);
  if (to.is_boolean()) return value.is_zero() ? 0 : 1;
  if (to.is_float()) return pack_float(to, value, rounding, random);
  if (from.is_float() || rounding.saturate) {
    return pack_integer(to, value, rounding.mode.value_or(RoundingMode::toward_zero), random);
  }
  return static_cast<uint64_t>(decode_integer(from, code)) & low_bits(to.bits);
}

}  // namespace ulpine
