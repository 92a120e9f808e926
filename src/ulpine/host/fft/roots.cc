#include "ulpine/host/fft/roots.h"

#include <algorithm>
#include <array>
#include <bit>
#include <numbers>

#include "ulpine/support/integers.h"

namespace ulpine::host {
namespace {

// Up to this many bits of a power index the first table alone, which saves a rounding.
constexpr int kLeastFineBits = 10;

// Taking out quarter turns in integers keeps the angle small, and those roots exact.
std::complex<double> root_of_unity(int64_t power, int64_t order) {
  constexpr std::array<std::complex<double>, 4> kQuarters = {{{1, 0}, {0, 1}, {-1, 0}, {0, -1}}};
  const int64_t quarters = floor_div(8 * power + order, 2 * order);
  const double rest = static_cast<double>(4 * power - quarters * order) / order;
  return kQuarters[quarters & 3] * std::polar(1.0, std::numbers::pi / 2 * rest);
}

}  // namespace

Roots::Roots(int64_t order, Direction direction)
    : fine_bits_(std::max<int>(kLeastFineBits, std::bit_width<uint64_t>(order) / 2)) {
  const int64_t sign = static_cast<int64_t>(direction), step = int64_t{1} << fine_bits_;
  for (int64_t power = 0; power < std::min(step, order); ++power) {
    fine_.push_back(root_of_unity(sign * power, order));
  }
  for (int64_t power = 0; power < order; power += step) {
    coarse_.push_back(root_of_unity(sign * power, order));
  }
}

std::complex<double> Roots::operator()(int64_t power) const {
  return coarse_[power >> fine_bits_] * fine_[power & low_bits(fine_bits_)];
}

}  // namespace ulpine::host
