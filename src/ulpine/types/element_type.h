// ElementType: a small value that describes a number format.
//
// Nothing in ulpine switches on which named type it has. Code asks the description (kind, bits,
// bias, special values), so a declared format works wherever a named one does.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "ulpine/support/format.h"

namespace ulpine {

enum class TypeKind : uint8_t {
  boolean,
  integer,
  floating,
  complex,
  token,
  tuple,
  opaque,
  extended
};

// Which codes of a float format are not finite numbers.
enum class Specials : uint8_t {
  ieee,   // The top exponent holds the infinities and NaNs.
  fn,     // No infinity. The all-ones magnitude is NaN.
  fnuz,   // No infinity. The code of -0 is the only NaN.
  none,   // Every code is finite, and overflow saturates.
  p3109,  // The all-ones magnitude is infinity. The code of -0 (unsigned: the top code) is NaN.
};

struct ElementType {
  TypeKind kind = TypeKind::token;
  uint8_t bits = 0;  // Significant bits: 1 for pred, both parts for a complex type.
  bool is_signed = false;

  // Floats only. A complex type holds those of its parts.
  uint8_t exponent_bits = 0;
  uint8_t mantissa_bits = 0;  // Stored bits, without the hidden one.
  int16_t bias = 0;
  Specials specials = Specials::none;
  bool has_zero = true;  // If not, exponent 0 is an ordinary binade, as in e8m0.

  // Extended types only: see extended.h.
  uint16_t extended_number = 0;
  uint16_t extended_bytes = 0;

  friend constexpr bool operator==(const ElementType&, const ElementType&) = default;

  constexpr bool is_boolean() const { return kind == TypeKind::boolean; }
  constexpr bool is_integer() const { return kind == TypeKind::integer; }
  constexpr bool is_float() const { return kind == TypeKind::floating; }
  constexpr bool is_complex() const { return kind == TypeKind::complex; }
  constexpr bool is_extended() const { return kind == TypeKind::extended; }
  constexpr bool is_array() const { return bits != 0 || is_extended(); }

  // Bits that one element takes in memory. Sub-byte types are packed, low bits first; pred takes a
  // byte; wider formats take the next power of two.
  constexpr int storage_bits() const {
    if (is_boolean()) return 8;
    if (is_extended()) return 8 * extended_bytes;
    int width = bits < 8 ? bits : 8;
    while (width < bits) width *= 2;
    return width;
  }
  constexpr bool is_sub_byte() const { return is_array() && storage_bits() < 8; }

  // Float traits.
  constexpr bool has_infinity() const {
    return specials == Specials::ieee || specials == Specials::p3109;
  }
  constexpr bool has_nan() const { return specials != Specials::none; }
  constexpr bool has_negative_zero() const {
    return is_signed && has_zero && specials != Specials::fnuz && specials != Specials::p3109;
  }
  constexpr int precision() const { return mantissa_bits + 1; }
  constexpr int min_exponent() const { return (has_zero ? 1 : 0) - bias; }  // Of a normal value.
  // Every value is a multiple of 2 to this power.
  constexpr int least_exponent() const { return min_exponent() - mantissa_bits; }
  int max_exponent() const;          // floor(log2(max_finite())).
  uint64_t max_finite_code() const;  // The code of the largest finite value.
  uint64_t infinity_code() const;    // Of +infinity.
  uint64_t nan_code() const;         // The NaN that a convert gives for a positive NaN.
  double max_finite() const;         // Integers too.
  double lowest_finite() const;      // Integers too.
  double min_positive() const;

  ElementType component() const;  // The type of each part of a complex type, or else this one.
};

constexpr ElementType integer_type(int bits, bool is_signed) {
  return {.kind = TypeKind::integer, .bits = static_cast<uint8_t>(bits), .is_signed = is_signed};
}

constexpr ElementType float_type(int exponent_bits, int mantissa_bits, int bias, Specials specials,
                                 bool is_signed = true, bool has_zero = true) {
  return {.kind = TypeKind::floating,
          .bits = static_cast<uint8_t>(exponent_bits + mantissa_bits + (is_signed ? 1 : 0)),
          .is_signed = is_signed,
          .exponent_bits = static_cast<uint8_t>(exponent_bits),
          .mantissa_bits = static_cast<uint8_t>(mantissa_bits),
          .bias = static_cast<int16_t>(bias),
          .specials = specials,
          .has_zero = has_zero};
}

constexpr ElementType complex_type(ElementType component) {
  component.kind = TypeKind::complex;
  component.bits *= 2;
  return component;
}

// XLA's named types.
inline constexpr ElementType PRED = {.kind = TypeKind::boolean, .bits = 1};
inline constexpr ElementType S1 = integer_type(1, true), U1 = integer_type(1, false);
inline constexpr ElementType S2 = integer_type(2, true), U2 = integer_type(2, false);
inline constexpr ElementType S4 = integer_type(4, true), U4 = integer_type(4, false);
inline constexpr ElementType S8 = integer_type(8, true), U8 = integer_type(8, false);
inline constexpr ElementType S16 = integer_type(16, true), U16 = integer_type(16, false);
inline constexpr ElementType S32 = integer_type(32, true), U32 = integer_type(32, false);
inline constexpr ElementType S64 = integer_type(64, true), U64 = integer_type(64, false);
inline constexpr ElementType F4E2M1FN = float_type(2, 1, 1, Specials::none);
inline constexpr ElementType F6E2M3FN = float_type(2, 3, 1, Specials::none);
inline constexpr ElementType F6E3M2FN = float_type(3, 2, 3, Specials::none);
inline constexpr ElementType F8E3M4 = float_type(3, 4, 3, Specials::ieee);
inline constexpr ElementType F8E4M3 = float_type(4, 3, 7, Specials::ieee);
inline constexpr ElementType F8E4M3FN = float_type(4, 3, 7, Specials::fn);
inline constexpr ElementType F8E4M3FNUZ = float_type(4, 3, 8, Specials::fnuz);
inline constexpr ElementType F8E4M3B11FNUZ = float_type(4, 3, 11, Specials::fnuz);
inline constexpr ElementType F8E5M2 = float_type(5, 2, 15, Specials::ieee);
inline constexpr ElementType F8E5M2FNUZ = float_type(5, 2, 16, Specials::fnuz);
inline constexpr ElementType F8E8M0FNU = float_type(8, 0, 127, Specials::fn, false, false);
inline constexpr ElementType BF16 = float_type(8, 7, 127, Specials::ieee);
inline constexpr ElementType F16 = float_type(5, 10, 15, Specials::ieee);
inline constexpr ElementType F32 = float_type(8, 23, 127, Specials::ieee);
inline constexpr ElementType F64 = float_type(11, 52, 1023, Specials::ieee);
inline constexpr ElementType C64 = complex_type(F32), C128 = complex_type(F64);
inline constexpr ElementType TOKEN = {.kind = TypeKind::token};
inline constexpr ElementType TUPLE = {.kind = TypeKind::tuple};
inline constexpr ElementType OPAQUE = {.kind = TypeKind::opaque};

// The named types that arrays can hold.
std::span<const ElementType> named_array_types();

// The name in HLO text: "bf16". A declared format's name spells its whole description, so it
// parses back with no registry.
std::string to_string(ElementType type);
std::optional<ElementType> parse_element_type(std::string_view name);
// For names that users type: takes NumPy's too, and throws InvalidInput with the reason.
ElementType element_type_named(std::string_view name);

// Whether `to` holds every value of `from`, special ones included.
bool cast_preserves_values(ElementType from, ElementType to);

// The machine type (pred, s8 to u64, f32, f64) in which an op on `type` is computed. Rounding its
// result to `type` gives what rounding the exact result would, for + - * / and sqrt, in
// formats of up to 24 mantissa bits.
ElementType compute_type(ElementType type);

}  // namespace ulpine
