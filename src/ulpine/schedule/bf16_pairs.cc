#include "ulpine/schedule/bf16_pairs.h"

namespace ulpine {

using kernel::Scalar;
using kernel::Value;

bool may_meet_subnormals(const Reduction& r) {
  if (!r.multiplies_words() || r.stage.hero->type() != F32) return false;
  const int a = r.stage.facts[r.nest.reads[0].array->id].least_exponent;
  const int b = r.stage.facts[r.nest.reads[1].array->id].least_exponent;
  return std::min({a, b, a + b}) < F32.min_exponent();
}

LeastExponent::LeastExponent(kernel::Builder& builder, int lanes)
    : least_({builder.constant(Scalar::u16, 0xffff)}, 2 * lanes) {}

// Doubling drops the sign, and subtracting one then makes a zero the largest.
void LeastExponent::include(Value words, Lanes lanes) const {
  const Value codes = bitcast(words, Scalar::u16);
  least_.update([&](const Values& least) { return Values{min(least[0], codes + codes - 1)}; },
                {2 * lanes.width, 2 * lanes.count});
}

Value LeastExponent::get() const {
  Value least = least_.get()[0];
  for (int half = least.lanes() / 2; half > 0; half /= 2)
    least = min(slice_lanes(least, 0, half), slice_lanes(least, half, half));
  return least >> 8;
}

Value sums_stay_normal(Value least_exponent_a, Value least_exponent_b) {
  // An element with exponent field e is a multiple of 2^(e - bias - mantissa_bits).
  constexpr int kLeastSum = F32.min_exponent() + 2 * (BF16.bias + BF16.mantissa_bits);
  return (min(least_exponent_a, least_exponent_b) > 0) &
         (least_exponent_a + least_exponent_b >= kLeastSum);
}

Value multiply_add_pairs(Value a, Value b, Value total) {
  const auto high = [](Value words) { return bitcast(words & 0xffff0000, Scalar::f32); };
  const auto low = [](Value words) { return bitcast(words << 16, Scalar::f32); };
  return fma(low(a), low(b), fma(high(a), high(b), total));
}

}  // namespace ulpine
