// From the code of a float format to its value.
#include <cmath>
#include <vector>

#include "ulpine/kernel/builder.h"
#include "ulpine/kernel/float_bits.h"
#include "ulpine/kernel/float_codec.h"
#include "ulpine/support/integers.h"
#include "ulpine/types/codes.h"

namespace ulpine::kernel {
namespace {

constexpr int kMaxLookupBits = 4;

Value decode_by_lookup(ElementType type, Value code) {
  const FloatLayout layout(value_scalar(type));
  std::vector<uint64_t> values(size_t{1} << type.bits);
  for (size_t i = 0; i < values.size(); ++i) values[i] = layout.bits_of(decode_double(type, i));
  return lookup(code.builder().constant_bits(layout.scalar, values), code);
}

bool fits_in_f16_fields(ElementType type) {
  // With five bits, f16 would read a finite top binade as infinities and NaNs.
  const int exponent_bits = F16.exponent_bits - (type.specials == Specials::ieee ? 0 : 1);
  return type.has_zero && type.exponent_bits <= exponent_bits &&
         type.mantissa_bits <= F16.mantissa_bits && value_scalar(type) == Scalar::f32 &&
         std::abs(type.bias) < 100;
}

// The sign, exponent and mantissa, each at the place of f16's.
Value f16_fields(ElementType type, Value code) {
  const int top = 16 - magnitude_bits(type) - 1;
  const int shift = F16.mantissa_bits - type.mantissa_bits;
  const uint64_t magnitude = low_bits(magnitude_bits(type)) << shift;
  if (!type.is_signed) return (cast(code, Scalar::u16) << shift) & magnitude;
  if (top == shift) return cast(code, Scalar::u16) << shift;
  const Value extended = type.bits == 8 ? cast(cast(code, Scalar::i8), Scalar::i16) << shift
                                        : (cast(code, Scalar::i16) << top) >> (top - shift);
  return unsigned_bits(extended) & (0x8000 | magnitude);
}

// The machine's convert normalizes subnormals at no cost.
Value decode_through_f16(ElementType type, Value code) {
  const Value value = cast(bitcast(f16_fields(type, code), Scalar::f16), Scalar::f32);
  return type.bias == F16.bias ? value : value * std::ldexp(1.0, F16.bias - type.bias);
}

// Reads every code as a normal number and then mends the lowest binade. Scaling a subnormal would
// take fewer instructions, but over a hundred cycles on Intel's processors.
Value magnitude_by_rebiasing(ElementType type, Value magnitude) {
  const FloatLayout layout(value_scalar(type));
  const Value bits = (magnitude << (layout.mantissa_bits - type.mantissa_bits)) +
                     (layout.bias - type.bias) * layout.hidden_bit();
  const Value normal = float_from_bits(bits);
  if (type.bias == layout.bias)
    return float_from_bits(max(bits, (bits + layout.hidden_bit()) >> 1));
  if (!type.has_zero) return normal;
  return min(normal, normal + (normal - std::ldexp(1.0, type.min_exponent())));
}

// For formats that reach into the machine's subnormals.
Value magnitude_by_scaling(ElementType type, Value magnitude) {
  const FloatLayout layout(value_scalar(type));
  const int lowest = type.has_zero ? 1 : 0;
  const Value field = max(signed_bits(magnitude >> type.mantissa_bits), lowest);
  const Value significand = signed_bits(magnitude) - ((field - 1) << type.mantissa_bits);
  const Value exponent = field - (type.bias + type.mantissa_bits);
  return cast(significand, layout.scalar) * power_of_two(exponent >> 1) *
         power_of_two(exponent - (exponent >> 1));
}

Value decode_by_arithmetic(ElementType type, Value code) {
  const FloatLayout layout(value_scalar(type));
  const Value magnitude = code & low_bits(magnitude_bits(type));
  const Value value = type.bias < layout.bias + (type.has_zero ? 0 : 1)
                          ? magnitude_by_rebiasing(type, magnitude)
                          : magnitude_by_scaling(type, magnitude);
  return type.is_signed ? add_sign(value, code << (layout.bits - type.bits)) : value;
}

// Replaces what the codes of infinities and NaNs gave when they were read as numbers.
Value mend_specials(ElementType type, Value code, Value value) {
  const FloatLayout layout(value);
  const auto special = [&](double magnitude) {
    return add_sign(code.builder().constant(layout.scalar, magnitude), value);
  };
  const Value magnitude = signed_bits(code & low_bits(magnitude_bits(type)));
  if (type.has_infinity()) {
    value = select(eq(magnitude, type.infinity_code()), special(kInfinity), value);
  }
  switch (type.specials) {
    case Specials::ieee: return select(magnitude > type.infinity_code(), special(kNan), value);
    case Specials::fn: return select(eq(magnitude, type.nan_code()), special(kNan), value);
    case Specials::fnuz:
    case Specials::p3109:
      return select(eq(code & low_bits(type.bits), type.nan_code()), type.is_signed ? -kNan : kNan,
                    value);
    case Specials::none: break;
  }
  return value;
}

}  // namespace

bool is_prefix_of(ElementType type, Scalar scalar) {
  const ElementType whole = scalar == Scalar::f32 ? F32 : F64;
  return type.mantissa_bits > 0 &&
         type == float_type(whole.exponent_bits, type.mantissa_bits, whole.bias, Specials::ieee);
}

Value decode_float(ElementType type, Value code) {
  const FloatLayout layout(value_scalar(type));
  const Value wide = cast(code, layout.unsigned_scalar);
  if (is_prefix_of(type, layout.scalar)) return float_from_bits(wide << (layout.bits - type.bits));
  if (type.bits <= kMaxLookupBits) return decode_by_lookup(type, wide);
  if (code.builder().machine().converts_f16 && fits_in_f16_fields(type)) {
    const Value value = decode_through_f16(type, code);
    return type.exponent_bits == F16.exponent_bits ? value : mend_specials(type, wide, value);
  }
  return mend_specials(type, wide, decode_by_arithmetic(type, wide));
}

}  // namespace ulpine::kernel
