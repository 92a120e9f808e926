// The exponential and the functions that are built on it.
#include <numbers>

#include "ulpine/kernel/float_bits.h"
#include "ulpine/kernel/math/coefficients.h"
#include "ulpine/kernel/math/routines.h"

namespace ulpine::kernel::math {
namespace {

using std::numbers::ln2;
using std::numbers::log2e;

// Beyond these powers of two a result is zero or infinite, even if it is halved.
double vanishing_exponent(Value x) { return by_precision(x, -152, -1077); }
double overflowing_exponent(Value x) { return by_precision(x, 130, 1026); }
// Beyond this, exp(-x) is lost beside 1.
double saturating_argument(Value x) { return by_precision(x, 20, 40); }

// x = n ln(2) + high + low, where high is exact and low is tiny.
struct ReducedByLn2 {
  explicit ReducedByLn2(Value x) : n(nearest_whole(x, log2e)), high(fma(n.value, -ln2, x)) {}

  Value low() const { return n.value * -ln2_error(high); }
  Value rest() const { return fma(n.value, -ln2_error(high), high); }
  Value exp_of_rest() const { return fma(fma(kExp(rest()), rest(), 1), rest(), 1); }

  Whole n;
  Value high;
};

Value below_overflow(Value x) { return at_most(x, overflowing_exponent(x) * ln2); }
Value above_vanishing(Value x) { return at_least(x, vanishing_exponent(x) * ln2); }

// exp(|x|) / 2, which is finite for a little longer than exp(|x|).
Value half_exp(Value x) {
  const ReducedByLn2 reduced(below_overflow(abs(x)));
  return reduced.n.scale(reduced.exp_of_rest() * 0.5);
}

// addend + 2^(x * factor), where the power is a normal number and its last bits matter little.
Value add_exp2(double addend, Value x, double factor) {
  const Whole n = nearest_whole(x, factor);
  const Value rest = factor == 1 ? x - n.value : fma(x, factor, -n.value);
  return fma(n.power_of_two() * rest, kShortExp2.in_parallel(rest), n.power_of_two() + addend);
}

}  // namespace

Value exp(Value x) {
  const ReducedByLn2 reduced(above_vanishing(below_overflow(x)));
  return reduced.n.scale(reduced.exp_of_rest());
}

Value exp2(Value x) {
  x = at_least(at_most(x, overflowing_exponent(x)), vanishing_exponent(x));
  const Whole n = nearest_whole(x, 1);
  const Value rest = x - n.value;
  return n.scale(fma(kExp2(rest), rest, 1));
}

// Works on half the result, so that 2^n cannot overflow before the result does.
Value expm1(Value x) {
  const double largest = (FloatLayout(x).bias + 1.25) * ln2;
  const ReducedByLn2 reduced(at_least(at_most(x, largest), -saturating_argument(x)));
  const Value half = Whole{reduced.n.value, reduced.n.bits - 1}.power_of_two();
  const Value rest = reduced.rest();
  const Value tail = fma(rest * rest, kExp(rest), reduced.low());
  const Value result = fma(half, tail, fma(half, reduced.high, half - 0.5));
  return select(abs(x) < 0x1p-60, x, result + result);
}

Value logistic(Value x) {
  const ReducedByLn2 reduced(above_vanishing(-abs(x)));
  const Value small = reduced.n.scale(reduced.exp_of_rest());
  const Value numerator = select(x < 0, small, 1);
  const Value inverse = 1 / (1 + small);
  // One Newton step removes the roundings of the sum and the quotient.
  const Value estimate = numerator * inverse;
  return fma(fma(-estimate, small, numerator - estimate), inverse, estimate);
}

Value sinh(Value x) {
  const Value a = abs(x);
  const Value near_zero = fma(a * a * kSinh(a * a), a, a);
  return add_sign(select(a < 1, near_zero, half_exp(x) - 0.25 / half_exp(x)), x);
}

Value cosh(Value x) { return half_exp(x) + 0.25 / half_exp(x); }

// Recurrent networks wait for each tanh, so this one keeps its chains short.
Value tanh(Value x) {
  const Value a = abs(x);
  const Value near_zero = fma(a * a * a, kTanh(a * a), a);
  const Value far = 1 - 2 / add_exp2(1, at_most(a, saturating_argument(x) / 2), 2 * log2e);
  return add_sign(select(a >= 0.75, far, near_zero), x);
}

Value short_tanh(Value x) {
  const Value excess = add_exp2(-1, at_most(abs(x), saturating_argument(x) / 2), 2 * log2e);
  return add_sign(excess / (excess + 2), x);
}

Value erf(Value x) {
  const Value a = abs(x);
  const Value near_zero = fma(a, kErf(a * a), a);
  const Value far = -add_exp2(-1, kErfc(at_most(a - 1, by_precision(x, 3, 5))), 1);
  return add_sign(select(a >= 1, far, near_zero), x);
}

}  // namespace ulpine::kernel::math
