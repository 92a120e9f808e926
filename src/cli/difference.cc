#include "cli/difference.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ulpine/types/codes.h"

namespace ulpine::cli {

Difference measure_difference(const Literal& got, const Literal& expected) {
  const ElementType type = expected.type().component();
  const int64_t parts = expected.type().is_complex() ? 2 : 1;
  Difference result;
  double largest = 0;
  int64_t last_counted = -1;
  for (int64_t i = 0, codes = expected.size() * parts; i < codes; ++i) {
    const double x = decode_double(type, got.code(i)), y = decode_double(type, expected.code(i));
    if (std::isfinite(y)) largest = std::max(largest, std::abs(y));
    if (got.code(i) == expected.code(i) || (std::isnan(x) && std::isnan(y))) continue;
    if (std::exchange(last_counted, i / parts) != i / parts) ++result.count;
    const bool is_measurable = type.is_float() && std::isfinite(x) && std::isfinite(y);
    result.error = std::max(result.error, is_measurable ? std::abs(x - y) : HUGE_VAL);
  }
  if (result.error > 0) result.error /= largest;
  return result;
}

double default_tolerance(ElementType type) {
  const ElementType part = type.component();
  const double step = std::ldexp(1.0, -part.mantissa_bits);
  return part.mantissa_bits >= F32.mantissa_bits ? 256 * step : step;
}

}  // namespace ulpine::cli
