// Declaring a format. The result is an ordinary ElementType, equal to the named type if one has the
// same description.
#pragma once

#include <optional>
#include <string_view>

#include "ulpine/types/element_type.h"

namespace ulpine {

struct FloatFormat {
  int exponent_bits = 0;
  int mantissa_bits = 0;
  std::optional<int> bias;  // Unset: default_bias().
  Specials specials = Specials::ieee;
  bool is_signed = true;
  bool has_zero = true;
};

// A float of 2 to 32 bits whose values all lie in f64. Throws InvalidInput, with the reason, if
// there is no such format.
ElementType float_format(const FloatFormat& format);

// An integer of 1 to 8, 16, 32 or 64 bits. Throws InvalidInput for any other width.
ElementType int_format(int bits, bool is_signed = true);

// 2^(exponent_bits - 1) for FNUZ and P3109 formats, and one less for the others.
int default_bias(int exponent_bits, Specials specials);

std::string_view to_string(Specials specials);
std::optional<Specials> parse_specials(std::string_view name);

}  // namespace ulpine
