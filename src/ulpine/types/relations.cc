#include "ulpine/types/relations.h"

#include <bit>
#include <climits>
#include <cmath>
#include <tuple>

#include "ulpine/types/codes.h"

namespace ulpine {
namespace {

auto precision_rank(ElementType type) {
  const bool is_float = type.component().is_float();
  return std::tuple(type.is_complex(), is_float ? type.max_exponent() : INT_MIN,
                    is_float ? type.precision() : 0, type.bits, type.is_signed);
}

}  // namespace

bool can_represent(ElementType type, double value) {
  if (std::isnan(value)) return type.has_nan();
  // Truncation keeps 2^63 apart from the largest s64, which is nearest to it.
  const Rounding truncate = {.mode = RoundingMode::toward_zero};
  const uint64_t held = convert_code(type, F64, encode_double(type, value), truncate);
  const auto wanted = std::bit_cast<uint64_t>(value);
  const bool both_zero = (held | wanted) << 1 == 0;
  return held == wanted || both_zero;
}

bool fits_in_integer_type(ElementType type, int64_t value) {
  const uint64_t code = convert_code(S64, type, value, {.saturate = true});
  return decode_integer(type, code) == value;
}

ElementType higher_precision_type(ElementType a, ElementType b) {
  return precision_rank(a) < precision_rank(b) ? b : a;
}

}  // namespace ulpine
