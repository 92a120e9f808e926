#include "ulpine/types/rounding.h"

#include <algorithm>
#include <array>

#include "ulpine/support/error.h"

namespace ulpine {
namespace {

// In the order of RoundingMode.
constexpr std::array<std::string_view, 7> kRoundingNames = {
    "nearest_even", "nearest_away", "toward_zero", "up", "down", "to_odd", "stochastic"};

}  // namespace

std::string_view to_string(RoundingMode mode) { return kRoundingNames[static_cast<size_t>(mode)]; }

std::optional<RoundingMode> parse_rounding_mode(std::string_view name) {
  const auto* found = std::ranges::find(kRoundingNames, name);
  if (found == kRoundingNames.end()) return std::nullopt;
  return static_cast<RoundingMode>(found - kRoundingNames.begin());
}

RoundingMode rounding_mode_named(std::string_view name) {
  if (const auto mode = parse_rounding_mode(name)) return *mode;
  throw InvalidInput(
      "'{}' is not a rounding mode: choose nearest_even, nearest_away, toward_zero, up, down, "
      "to_odd or stochastic",
      name);
}

}  // namespace ulpine
