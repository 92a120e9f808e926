// How a convert treats a value that its result type cannot hold.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace ulpine {

enum class RoundingMode : uint8_t {
  nearest_even,
  nearest_away,
  toward_zero,
  up,
  down,
  to_odd,
  // Takes 32 random bits r for each element. With f the fraction of a step by which the magnitude
  // exceeds its lower neighbour, it rounds away from zero if floor(f * 2^32) + r >= 2^32.
  stochastic,
};

struct Rounding {
  // Unset: nearest-even to a float type and toward zero to an integer type, as in HLO.
  std::optional<RoundingMode> mode;
  // Values out of range, infinities included, give the nearest finite value; NaN stays NaN. Float
  // to integer always saturates. Integer to integer wraps unless this is set.
  bool saturate = false;

  friend constexpr bool operator==(const Rounding&, const Rounding&) = default;
};

std::string_view to_string(RoundingMode mode);
std::optional<RoundingMode> parse_rounding_mode(std::string_view name);
RoundingMode rounding_mode_named(std::string_view name);  // Throws InvalidInput.

}  // namespace ulpine
