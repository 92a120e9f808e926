#include "ulpine/types/declared.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "ulpine/support/error.h"

namespace ulpine {
namespace {

// In the order of Specials.
constexpr std::array<std::string_view, 5> kSpecialsNames = {"ieee", "fn", "fnuz", "none", "p3109"};

void require_of_float(bool holds, const FloatFormat& format, std::string_view reason) {
  if (holds) return;
  throw InvalidInput("cannot declare a float with {} exponent and {} mantissa bits: {}",
                     format.exponent_bits, format.mantissa_bits, reason);
}

void check_fields(const FloatFormat& format) {
  const auto require = [&](bool holds, std::string_view reason) {
    require_of_float(holds, format, reason);
  };
  const int64_t bits =
      int64_t{format.exponent_bits} + format.mantissa_bits + (format.is_signed ? 1 : 0);
  require(format.exponent_bits >= 0 && format.mantissa_bits >= 0, "a width is negative");
  require(bits >= 2 && bits <= 32, "it must have 2 to 32 bits in all, counting the sign");
  require(format.exponent_bits <= F64.exponent_bits,
          "more than 11 exponent bits give values outside the range of f64");
  require(format.exponent_bits > 0 || format.has_zero, "without an exponent it must have a zero");
  if (format.specials == Specials::ieee) {
    require(format.exponent_bits > 0, "IEEE infinities and NaNs need an exponent bit");
    require(format.mantissa_bits > 0, "IEEE needs a mantissa bit to tell NaN from infinity");
  }
  if (format.specials == Specials::fnuz) {
    require(format.is_signed, "FNUZ puts NaN in the code of -0, so it needs a sign");
  }
  if (format.specials == Specials::fnuz || format.specials == Specials::p3109) {
    require(format.has_zero, "FNUZ and P3109 formats have a zero");
  }
}

}  // namespace

int default_bias(int exponent_bits, Specials specials) {
  if (exponent_bits == 0) return 0;
  const int half = 1 << (exponent_bits - 1);
  return specials == Specials::fnuz || specials == Specials::p3109 ? half : half - 1;
}

ElementType float_format(const FloatFormat& format) {
  check_fields(format);
  const int bias = format.bias.value_or(default_bias(format.exponent_bits, format.specials));
  const ElementType type = float_type(format.exponent_bits, format.mantissa_bits, bias,
                                      format.specials, format.is_signed, format.has_zero);
  require_of_float(type.max_finite_code() > 0 || !type.has_zero, format,
                   "its special values leave no code for a positive number");
  const bool within_f64 = type.bias == bias && type.max_exponent() <= F64.max_exponent() &&
                          type.least_exponent() >= F64.least_exponent();
  require_of_float(within_f64, format,
                   fmt::format("a bias of {} gives values outside the range of f64", bias));
  return type;
}

ElementType int_format(int bits, bool is_signed) {
  if ((bits < 1 || bits > 8) && bits != 16 && bits != 32 && bits != 64) {
    throw InvalidInput("cannot declare an integer of {} bits: the widths are 1 to 8, 16, 32 and 64",
                       bits);
  }
  return integer_type(bits, is_signed);
}

std::string_view to_string(Specials specials) {
  return kSpecialsNames[static_cast<size_t>(specials)];
}

std::optional<Specials> parse_specials(std::string_view name) {
  const auto* found = std::ranges::find(kSpecialsNames, name);
  if (found == kSpecialsNames.end()) return std::nullopt;
  return static_cast<Specials>(found - kSpecialsNames.begin());
}

}  // namespace ulpine
