// From a machine value to a float format: its code, and the value of that code.
#include <algorithm>
#include <bit>
#include <cmath>

#include "ulpine/kernel/builder.h"
#include "ulpine/kernel/float_bits.h"
#include "ulpine/kernel/float_codec.h"
#include "ulpine/support/integers.h"

namespace ulpine::kernel {
namespace {

// One convert, with its defaults filled in.
struct Conversion {
  ElementType type;
  RoundingMode mode;
  bool saturate;
  Value random;
  Known known;

  bool is_nearest_even() const { return mode == RoundingMode::nearest_even; }
  bool clamps() const { return saturate || !type.has_nan(); }
  // The code of an overflowing magnitude. If it is not the largest finite one, it is the next.
  uint64_t limit() const { return type.max_finite_code() + (clamps() ? 0 : 1); }
  // Roundings treat NaN as an overflow, which is right in these cases.
  bool overflow_is_nan() const { return !clamps() && !type.has_infinity(); }
};

// `x` with its NaNs and its range made fit for a rounding that minds neither.
Value tamed(Value x, const Conversion& to) {
  if (to.saturate) x = at_least(at_most(x, to.type.max_finite()), -to.type.max_finite());
  if (to.known.plain_nans || to.known.exact) return x;
  return select(is_nan(x), with_sign_of(x, kNan), x);
}

Converted round_by_machine(Value x, Scalar scalar) {
  const Value rounded = cast(x, scalar);
  return {rounded, unsigned_bits(rounded)};
}

// A carry out of the mantissa is the right step to the next binade, or to infinity.
Converted round_to_prefix(Value x, const Conversion& to) {
  const int dropped = bits_of(x.scalar()) - to.type.bits;
  const uint64_t step = uint64_t{1} << dropped;
  Value bits = unsigned_bits(x);
  if (to.mode == RoundingMode::stochastic) {
    bits = bits + (to.random >> (32 - dropped));
  } else if (!to.known.exact) {
    // An odd code tips a tie. An `or` does that as well as a sum, and merges with the `and`.
    bits = (bits | ((bits >> dropped) & 1)) + (step / 2 - 1);
  }
  return {float_from_bits(bits & -step), bits >> dropped};
}

// The code for a zero or a negative value in a format that lacks it.
uint64_t lacking_code(const Conversion& to) { return to.clamps() ? 0 : to.type.nan_code(); }

bool must_mend_nans(Value x, const Conversion& to) {
  return is_float(x.scalar()) && !to.overflow_is_nan();
}

Value unsigned_code(Value x, Value magnitude, const Conversion& to) {
  const Value is_lacking = to.type.has_zero ? (x < 0) & ne(magnitude, 0) : x <= 0;
  const Value code = select(is_lacking, lacking_code(to), magnitude);
  if (!must_mend_nans(x, to)) return code;
  return select(is_nan(x), to.type.has_nan() ? to.type.nan_code() : 0, code);
}

Value signed_code(Value x, Value magnitude, const Conversion& to) {
  const ElementType type = to.type;
  const bool mends_nans = must_mend_nans(x, to);
  if (!type.has_zero) magnitude = select(eq(x, 0), lacking_code(to), magnitude);
  if (mends_nans && type.has_nan()) magnitude = select(is_nan(x), type.nan_code(), magnitude);
  if (!is_float(x.scalar()) && !is_signed(x.scalar())) return magnitude;

  const uint64_t sign_bit = uint64_t{1} << magnitude_bits(type);
  const Value sign = (unsigned_bits(x) >> (bits_of(x.scalar()) - type.bits)) & -sign_bit;
  const Value code = magnitude | sign;
  if (type.has_zero && !type.has_negative_zero()) return select(eq(magnitude, 0), 0, code);
  // Without a NaN to give, ml_dtypes gives the zero of the other sign.
  return mends_nans && !type.has_nan() ? select(is_nan(x), sign ^ sign_bit, code) : code;
}

// Gives a rounded magnitude its sign, and gives codes to what the format has no number for.
Value finish_code(Value x, Value magnitude, const Conversion& to) {
  return to.type.is_signed ? signed_code(x, magnitude, to) : unsigned_code(x, magnitude, to);
}

// The same for a value, of a signed format that has a zero.
Value finish_value(Value x, Value magnitude, const Conversion& to) {
  const ElementType type = to.type;
  const double beyond = type.has_infinity() ? kInfinity : kNan;
  if (!to.clamps()) magnitude = select(magnitude > type.max_finite(), beyond, magnitude);
  if (must_mend_nans(x, to) && type.has_nan()) magnitude = select(is_nan(x), kNan, magnitude);
  const Value value = add_sign(magnitude, x);
  if (type.has_nan()) return type.has_negative_zero() ? value : value + 0.0;
  return select(is_nan(x), with_sign_of(-x, 0), value);
}

int top_binade(ElementType type) { return std::max(type.max_exponent(), type.min_exponent()); }

bool can_round_by_addition(const FloatLayout& layout, const Conversion& to) {
  const int dropped = layout.mantissa_bits - to.type.mantissa_bits;
  return to.is_nearest_even() && to.type.has_zero && to.type.mantissa_bits > 0 && dropped > 1 &&
         to.type.bits < layout.mantissa_bits && to.type.min_exponent() >= layout.min_exponent() &&
         top_binade(to.type) + dropped + 2 <= layout.bias;
}

// Adds a number so large that its last place is the format's step at `x`, which makes the machine
// round, subnormals included. The low bits of the sum then count steps.
Converted round_by_addition(Value x, const Conversion& to) {
  const FloatLayout layout(x);
  const ElementType type = to.type;
  const int dropped = layout.mantissa_bits - type.mantissa_bits;
  const double top_step = std::ldexp(1.0, top_binade(type) - type.mantissa_bits);
  const Value magnitude = min(abs(x), type.max_finite() + (to.clamps() ? 0 : top_step));
  const uint64_t least_binade = layout.bits_of(std::ldexp(1.0, type.min_exponent()));
  const Value binade = max(signed_bits(magnitude) & layout.exponent_mask(), least_binade);

  // An even number of steps in the addend itself changes the exponent's bias for free.
  const uint64_t mask = low_bits(std::max<int>(magnitude_bits(type), std::bit_width(to.limit())));
  const uint64_t rebias = -(least_binade >> dropped) & mask;
  const double factor =
      std::ldexp(static_cast<double>(layout.hidden_bit() + rebias), -type.mantissa_bits);
  const auto add_multiple = [&](double times, Value addend) {
    const Value unit = float_from_bits(binade);
    return x.builder().machine().has_fma ? fma(unit, times, addend) : unit * times + addend;
  };
  const Value sum = add_multiple(factor, magnitude);
  const Value code =
      finish_code(x, (unsigned_bits(sum) + (unsigned_bits(binade) >> dropped)) & mask, to);
  return {type.is_signed ? finish_value(x, add_multiple(-factor, sum), to) : Value(), code};
}

// A block scale is f32's exponent field after a carry from the top bit of the mantissa. The bits of
// 2^-127, the least scale, look like a tie and are not one.
Converted round_to_e8m0(Value x, const Conversion& to) {
  const FloatLayout layout(x);
  const uint64_t half = layout.hidden_bit() / 2;
  const Value bits = unsigned_bits(x);
  const Value field = select(eq(bits, half), 0, (bits + half) >> layout.mantissa_bits);
  return {.code = finish_code(x, select(is_nan(x), to.limit(), min(field, to.limit())), to)};
}

Converted round_by_fields(Value x, const Conversion& to) {
  const Value magnitude = round_any_magnitude(x, to.type, to.mode, to.random, to.limit());
  return {.code = finish_code(x, magnitude, to)};
}

// Leaves the value undefined where decoding the code is as cheap as any other way.
Converted round_float(Value x, const Conversion& to) {
  const Scalar scalar = value_scalar(to.type);
  if (to.type == F64 || (to.type == F32 && (to.is_nearest_even() || x.scalar() == Scalar::f32))) {
    if (x.scalar() == scalar && !to.saturate) return round_by_machine(x, scalar);
    return round_by_machine(tamed(scalar == Scalar::f64 ? cast(x, scalar) : x, to), scalar);
  }
  if (scalar == Scalar::f64) x = cast(x, scalar);
  const bool is_f32 = x.scalar() == Scalar::f32;
  if (to.type == F16 && is_f32 && to.is_nearest_even() && x.builder().machine().converts_f16) {
    return round_by_machine(tamed(x, to), Scalar::f16);
  }
  if (to.type == F8E8M0FNU && is_f32 && to.is_nearest_even()) return round_to_e8m0(x, to);
  const bool adds_noise = to.mode == RoundingMode::stochastic && is_f32;
  if (is_prefix_of(to.type, x.scalar()) && (to.is_nearest_even() || adds_noise)) {
    return round_to_prefix(tamed(x, to), to);
  }
  if (can_round_by_addition(FloatLayout(x), to)) return round_by_addition(x, to);
  return round_by_fields(x, to);
}

// Machines convert signed integers of 32 bits best.
Value integer_as_float(Value x, Scalar scalar) {
  return cast(bits_of(x.scalar()) < 32 ? cast(x, Scalar::i32) : x, scalar);
}

Converted round_integer(Value x, Conversion to) {
  const int bits = bits_of(x.scalar());
  to.known.plain_nans = true;
  if (to.is_nearest_even() && (to.type == F32 || to.type == F64)) {
    return round_float(integer_as_float(x, value_scalar(to.type)), to);
  }
  if (bits == 64) return round_by_fields(x, to);
  return round_float(integer_as_float(x, bits < 32 ? Scalar::f32 : Scalar::f64), to);
}

bool holds_all_integers(ElementType type, Scalar scalar) {
  return cast_preserves_values(integer_type(bits_of(scalar), is_signed(scalar)), type);
}

}  // namespace

Converted convert_to_float(Value x, ElementType type, Rounding rounding, Value random,
                           Known known) {
  const Scalar scalar = value_scalar(type);
  const bool from_float = is_float(x.scalar());
  const bool exact = from_float ? known.exact && !rounding.saturate
                                : known.exact || holds_all_integers(type, x.scalar());
  if (exact) {
    const Value value = from_float ? cast(x, scalar) : integer_as_float(x, scalar);
    const Conversion to = {type, RoundingMode::nearest_even, false, {}, {.exact = true}};
    return {value, cast(round_float(value, to).code, code_scalar(type))};
  }
  const RoundingMode mode = rounding.mode.value_or(RoundingMode::nearest_even);
  const Conversion to = {type, mode, rounding.saturate, random, {.plain_nans = known.plain_nans}};
  const Converted result = from_float ? round_float(x, to) : round_integer(x, to);
  const Value code = cast(result.code, code_scalar(type));
  return {result.value.defined() ? cast(result.value, scalar) : decode_float(type, code), code};
}

}  // namespace ulpine::kernel
