#include "ulpine/kernel/float_bits.h"

#include "ulpine/kernel/builder.h"
#include "ulpine/types/codes.h"

namespace ulpine::kernel {
namespace {

Scalar float_as_wide_as(Value x) { return bits_of(x.scalar()) == 32 ? Scalar::f32 : Scalar::f64; }

}  // namespace

FloatLayout::FloatLayout(Scalar scalar)
    : scalar(scalar),
      unsigned_scalar(scalar == Scalar::f32 ? Scalar::u32 : Scalar::u64),
      signed_scalar(scalar == Scalar::f32 ? Scalar::i32 : Scalar::i64),
      bits(kernel::bits_of(scalar)),
      mantissa_bits(scalar == Scalar::f32 ? 23 : 52),
      bias(scalar == Scalar::f32 ? 127 : 1023) {}

Value unsigned_bits(Value x) { return bitcast(x, integer_scalar(bits_of(x.scalar()), false)); }
Value signed_bits(Value x) { return bitcast(x, integer_scalar(bits_of(x.scalar()), true)); }
Value float_from_bits(Value bits) { return bitcast(bits, float_as_wide_as(bits)); }

Value widened(Value x) {
  const std::optional<uint64_t> bits = x.constant_bits();
  if (!bits || x.scalar() == Scalar::f64) return cast(x, Scalar::f64);
  return splat(x.builder().constant_bits(Scalar::f64, {convert_code(F32, F64, *bits)}), x.lanes());
}

Value has_sign_bit(Value x) { return signed_bits(x) < 0; }
Value is_finite(Value x) { return abs(x) < kInfinity; }

Value add_sign(Value x, Value source) {
  return float_from_bits(unsigned_bits(x) | (unsigned_bits(source) & FloatLayout(x).sign_bit()));
}

Value with_sign_of(Value source, double magnitude) {
  return add_sign(source.builder().constant(source.scalar(), magnitude), source);
}

Value power_of_two(Value exponent) {
  const FloatLayout layout(float_as_wide_as(exponent));
  return float_from_bits((exponent + layout.bias) << layout.mantissa_bits);
}

}  // namespace ulpine::kernel
