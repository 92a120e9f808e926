#include "ulpine/kernel/math/support.h"

#include <algorithm>
#include <bit>
#include <span>

#include "ulpine/kernel/builder.h"
#include "ulpine/kernel/float_bits.h"

namespace ulpine::kernel::math {
namespace {

using Coefficients = std::span<const double>;

Coefficients coefficients_for(const Polynomial& polynomial, Value x) {
  return x.scalar() == Scalar::f32 ? polynomial.f32 : polynomial.f64;
}

Operand estrin(Coefficients terms, Value x) {
  if (terms.size() == 1) return terms[0];
  const size_t half = std::bit_ceil(terms.size()) / 2;
  Value power = x;
  for (size_t degree = 1; degree < half; degree *= 2) power = power * power;
  return fma(estrin(terms.subspan(half), x), power, estrin(terms.first(half), x));
}

// A chain longer than this leaves the processor idle, so all but two terms go by Estrin's scheme.
constexpr size_t kLongestChain = 9;

Operand horner(Coefficients terms, Value x) {
  if (terms.size() == 1) return terms[0];
  return fma(horner(terms.subspan(1), x), x, terms[0]);
}

}  // namespace

Value Polynomial::operator()(Value x) const {
  const Coefficients terms = coefficients_for(*this, x);
  if (terms.size() <= kLongestChain) return horner(terms, x).value;
  return fma(fma(estrin(terms.subspan(2), x), x, terms[1]), x, terms[0]);
}

Value Polynomial::in_parallel(Value x) const { return estrin(coefficients_for(*this, x), x).value; }

double by_precision(Value x, double f32, double f64) {
  return x.scalar() == Scalar::f32 ? f32 : f64;
}

Value Whole::power_of_two() const {
  return float_from_bits(bits << FloatLayout(value).mantissa_bits);
}

Value Whole::scale(Value x) const {
  if (x.builder().machine().scales_floats) return kernel::scale(x, value);
  const FloatLayout layout(x);
  const Value both = bits + layout.bias;
  const Value first = both >> 1;
  return x * float_from_bits(first << layout.mantissa_bits) *
         float_from_bits((both - first) << layout.mantissa_bits);
}

Whole nearest_whole(Value x, double factor) {
  const FloatLayout layout(x);
  // The last place of a sum with this is 1.
  const double shifter = 1.5 * static_cast<double>(layout.hidden_bit()) + layout.bias;
  const Value sum = factor == 1 ? x + shifter : fma(x, factor, shifter);
  return {sum - shifter, unsigned_bits(sum)};
}

Value mend_rare_lanes(Value usual, Value is_rare, const std::function<Value()>& rare) {
  const Variable result(usual);
  const auto mend = [&] { result.set(select(is_rare, rare(), usual)); };
  usual.builder().branch(any(is_rare), mend, {}, Likelihood::rare);
  return result.get();
}

}  // namespace ulpine::kernel::math
