#include "ulpine/types/element_type.h"

#include <algorithm>
#include <bit>

#include "ulpine/support/integers.h"
#include "ulpine/types/codes.h"

namespace ulpine {
namespace {

uint64_t all_ones_magnitude(ElementType type) {
  return low_bits(type.exponent_bits + type.mantissa_bits);
}

bool holds_integers(ElementType from, ElementType to) {
  if (from.is_signed && !to.is_signed) return false;
  const int digits = from.bits - (from.is_signed ? 1 : 0);
  if (to.is_integer()) return digits <= to.bits - (to.is_signed ? 1 : 0);
  return to.has_zero && digits <= to.precision() && to.least_exponent() <= 0 &&
         std::max(from.max_finite(), -from.lowest_finite()) <= to.max_finite();
}

bool holds_floats(ElementType from, ElementType to) {
  const bool holds_specials = from.is_signed <= to.is_signed && from.has_zero <= to.has_zero &&
                              from.has_negative_zero() <= to.has_negative_zero() &&
                              from.has_infinity() <= to.has_infinity() &&
                              from.has_nan() <= to.has_nan();
  // Positive doubles are ordered as their codes, which no flush-to-zero mode can disturb.
  const bool holds_largest =
      std::bit_cast<uint64_t>(from.max_finite()) <= std::bit_cast<uint64_t>(to.max_finite());
  return holds_specials && holds_largest && from.precision() <= to.precision() &&
         from.least_exponent() >= to.least_exponent() &&
         (to.has_zero || from.min_exponent() >= to.min_exponent());
}

// Rounding twice is harmless if the first rounding keeps 2p + 2 bits (Figueroa, 1995). That must
// hold among f32's subnormals too.
bool computes_in_f32(ElementType type) {
  return 2 * type.precision() + 2 <= F32.precision() && type.max_exponent() <= F32.max_exponent() &&
         type.least_exponent() - F32.least_exponent() >= type.precision() + 2;
}

}  // namespace

int ElementType::max_exponent() const {
  const uint64_t code = max_finite_code();
  const int field = static_cast<int>(code >> mantissa_bits);
  if (field > 0 || !has_zero) return field - bias;
  return least_exponent() + static_cast<int>(std::bit_width(code)) - 1;
}

uint64_t ElementType::max_finite_code() const {
  if (is_boolean() || is_integer()) return low_bits(bits - (is_signed ? 1 : 0));
  if (has_infinity()) return infinity_code() - 1;
  return all_ones_magnitude(*this) - (specials == Specials::fn ? 1 : 0);
}

uint64_t ElementType::infinity_code() const {
  if (specials == Specials::p3109) return all_ones_magnitude(*this) - (is_signed ? 0 : 1);
  return low_bits(exponent_bits) << mantissa_bits;
}

uint64_t ElementType::nan_code() const {
  const uint64_t ones = all_ones_magnitude(*this);
  switch (specials) {
    case Specials::ieee: return infinity_code() | (uint64_t{1} << mantissa_bits >> 1);
    case Specials::fn: return ones;
    case Specials::fnuz:
    case Specials::p3109: return is_signed ? ones + 1 : ones;
    case Specials::none: break;
  }
  return is_signed ? ones + 1 : 0;
}

double ElementType::max_finite() const { return decode_double(component(), max_finite_code()); }

double ElementType::lowest_finite() const {
  if (!is_signed) return decode_double(component(), 0);
  return is_integer() ? decode_double(*this, max_finite_code() + 1) : -max_finite();
}

double ElementType::min_positive() const { return decode_double(component(), has_zero ? 1 : 0); }

ElementType ElementType::component() const {
  if (!is_complex()) return *this;
  return float_type(exponent_bits, mantissa_bits, bias, specials, is_signed, has_zero);
}

bool cast_preserves_values(ElementType from, ElementType to) {
  if (from == to) return true;
  if (from.bits == 0 || to.bits == 0 || to.is_boolean()) return false;
  if (from.is_complex() && !to.is_complex()) return false;
  if (from.is_boolean() || from.is_integer()) return holds_integers(from, to.component());
  return !to.is_integer() && holds_floats(from.component(), to.component());
}

ElementType compute_type(ElementType type) {
  if (type.is_integer() && type.bits < 8) return integer_type(8, type.is_signed);
  if (!type.is_float() || type == F32) return type;
  return computes_in_f32(type) ? F32 : F64;
}

}  // namespace ulpine
