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
  std::vector<uint64_t> values(size_t{1} << type.bits);
  for (size_t i = 0; i < values.size(); ++i) values[i] = convert_code(type, compute_type(type), i);
  return lookup(code.builder().constant_bits(value_scalar(type), values), code);
}

bool nan_replaces_minus_zero(ElementType type) {
  return type.is_signed && type.has_zero && !type.has_negative_zero();
}

// `number` has the bits, as an f16, f32 or f64, that a code's magnitude gave when it was read as a
// finite number. `magnitude` is the code's, moved up by `shift`. The top bit of `sign` is the
// code's.
Value add_specials_and_sign(ElementType type, Value magnitude, int shift, Value number,
                            Value sign) {
  const int bits = bits_of(number.scalar());
  const ElementType machine = bits == 16 ? F16 : bits == 32 ? F32 : F64;
  const uint64_t sign_bit = uint64_t{1} << (bits - 1), nan = machine.nan_code();
  const uint64_t infinity = type.infinity_code() << shift;
  if (type.has_infinity())
    number = select(eq(magnitude, infinity), machine.infinity_code(), number);
  if (type.specials == Specials::ieee) {
    number = select(signed_bits(magnitude) > infinity, nan, number);
  } else if (type.has_nan() && !nan_replaces_minus_zero(type)) {
    number = select(eq(magnitude, type.nan_code() << shift), nan, number);
  }
  if (type.is_signed) number = number | (sign & sign_bit);
  if (!nan_replaces_minus_zero(type)) return number;
  return select(eq(number, sign_bit), sign_bit | nan, number);
}

bool suits_byte_tables(ElementType type, Value code) {
  const Machine& machine = code.builder().machine();
  return machine.permutes_bytes && code.scalar() == Scalar::u8 && code.lanes() > machine.lanes() &&
         type.bits == 8 && type.is_signed && cast_preserves_values(type, BF16);
}

// Looks up the two bytes of each magnitude's bf16, for a whole register of codes at once.
Value decode_by_byte_tables(ElementType type, Value code) {
  const auto plane = [&](int shift) {
    std::vector<uint64_t> bytes(128);
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = convert_code(type, BF16, i) >> shift;
    const Value found = lookup(code.builder().constant_bits(Scalar::u8, bytes), code);
    if (!nan_replaces_minus_zero(type)) return found;
    return select(eq(code, 0x80), convert_code(type, BF16, 0x80) >> shift, found);
  };
  const int lanes = code.lanes();
  const Value bytes = shuffle(plane(0), plane(8) | (code & 0x80),
                              lane_list(4 * lanes, [&](int i) { return i / 4 + i % 2 * lanes; }));
  return float_from_bits(bitcast(bytes, Scalar::u32) & 0xFFFF0000);
}

// f16 would read such a format's top binade as infinities and NaNs, so its values are halved.
bool overflows_f16_fields(ElementType type) {
  return type.exponent_bits == F16.exponent_bits && type.specials != Specials::ieee;
}

bool fits_in_f16_fields(ElementType type) {
  return type.has_zero && type.exponent_bits <= F16.exponent_bits &&
         type.mantissa_bits <= F16.mantissa_bits - (overflows_f16_fields(type) ? 1 : 0) &&
         value_scalar(type) == Scalar::f32 && std::abs(type.bias) < 100;
}

// The code's fields at the places of f16's, with copies of the sign in the exponent's spare bits.
Value spread_to_f16(ElementType type, Value code) {
  const int shift = F16.mantissa_bits - type.mantissa_bits;
  if (type.bits + shift == 16 || !type.is_signed) return cast(code, Scalar::u16) << shift;
  if (type.bits == 8) return unsigned_bits(cast(cast(code, Scalar::i8), Scalar::i16) << shift);
  const int unused = 16 - type.bits;
  return unsigned_bits((cast(code, Scalar::i16) << unused) >> (unused - shift));
}

// The bits of the f16 whose value is the code's times a power of two.
Value as_scaled_f16(ElementType type, Value code) {
  const int shift = F16.mantissa_bits - type.mantissa_bits;
  const Value spread = spread_to_f16(type, code);
  if (type.exponent_bits == 4 && type.is_signed && type.mantissa_bits > 0 &&
      (type.specials == Specials::ieee || type.specials == Specials::fn)) {
    // Bit 14 is a copy of the sign. Only special codes carry into it, and they need it set.
    return spread ^ ((spread + (0x4000 - ((type.max_finite_code() + 1) << shift))) & 0x4000);
  }
  const uint64_t mask = low_bits(magnitude_bits(type)) << shift;
  const Value magnitude = spread & mask;
  if (overflows_f16_fields(type)) {
    // The two lowest binades become subnormal.
    const Value half = max(signed_bits(magnitude) - 0x400, signed_bits(magnitude >> 1));
    return add_specials_and_sign(type, magnitude, shift, unsigned_bits(half), spread);
  }
  if (type.exponent_bits == F16.exponent_bits)
    return spread & (mask | (type.is_signed ? 0x8000 : 0));
  return add_specials_and_sign(type, magnitude, shift, magnitude, spread);
}

// The machine's convert normalizes subnormals at no cost.
Value decode_through_f16(ElementType type, Value code) {
  const Value value = cast(bitcast(as_scaled_f16(type, code), Scalar::f16), Scalar::f32);
  const int exponent = F16.bias - type.bias + (overflows_f16_fields(type) ? 1 : 0);
  return exponent == 0 ? value : value * std::ldexp(1.0, exponent);
}

// Reads every code as a normal number and then mends the lowest binade. Scaling a subnormal would
// take fewer instructions, but over a hundred cycles on Intel's processors.
Value magnitude_by_rebiasing(ElementType type, Value magnitude) {
  const FloatLayout layout(value_scalar(type));
  const Value bits = (magnitude << (layout.mantissa_bits - type.mantissa_bits)) +
                     (layout.bias - type.bias) * layout.hidden_bit();
  const Value normal = float_from_bits(bits);
  if (type.bias == layout.bias) {
    // As in e8m0: the lowest binade is normal in the format, and subnormal in the machine.
    return float_from_bits(max(bits, (bits + layout.hidden_bit()) >> 1));
  }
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
  const Value sign = code << (layout.bits - type.bits);
  return float_from_bits(add_specials_and_sign(type, magnitude, 0, unsigned_bits(value), sign));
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
  if (const std::optional<uint64_t> bits = code.constant_bits()) {
    const uint64_t value = convert_code(type, compute_type(type), *bits & low_bits(type.bits));
    return splat(code.builder().constant_bits(layout.scalar, {value}), code.lanes());
  }
  if (is_prefix_of(type, layout.scalar)) return float_from_bits(wide << (layout.bits - type.bits));
  if (type.bits <= kMaxLookupBits) return decode_by_lookup(type, wide);
  if (suits_byte_tables(type, code)) return decode_by_byte_tables(type, code);
  const bool suits_f16 = code.builder().machine().converts_f16 && fits_in_f16_fields(type);
  return suits_f16 ? decode_through_f16(type, code) : decode_by_arithmetic(type, wide);
}

}  // namespace ulpine::kernel
