// The logarithm and the functions that are built on it.
#include <cmath>
#include <numbers>

#include "ulpine/kernel/builder.h"
#include "ulpine/kernel/float_bits.h"
#include "ulpine/kernel/math/coefficients.h"
#include "ulpine/kernel/math/routines.h"

namespace ulpine::kernel::math {
namespace {

constexpr double kLn2 = std::numbers::ln2;

// The number (1 + excess) / 2^doublings, with 1 + excess between sqrt(1/2) and sqrt(2). Counting
// this way round keeps the sign of a zero in log1p.
struct NearOne {
  Value excess;
  Value doublings;
};

// What to add to the bits of a positive normal `x` to bring it near 1.
Value exponent_step(Value x) {
  const FloatLayout layout(x);
  return (layout.bits_of(std::numbers::sqrt2) - signed_bits(x)) & -layout.hidden_bit();
}

Value stepped(Value x, Value step) { return float_from_bits(signed_bits(x) + step); }

// From the upper 32 bits, since not every machine converts 64-bit integers in vectors.
Value step_count(Value step, Scalar scalar) {
  const FloatLayout layout(scalar);
  const int lower = layout.bits - 32;
  return cast(cast(step >> lower, Scalar::i32) >> (layout.mantissa_bits - lower), scalar);
}

// The doublings whose logarithm is right for zero, negative numbers, infinity and NaN too.
Value with_special_cases(Value x, Value doublings) {
  const Value unbounded = select(eq(x, 0), kInfinity, select(x > 0, -x, kNan));
  const FloatLayout layout(x);
  return select(unsigned_bits(x) - 1 < layout.exponent_mask() - 1, doublings, unbounded);
}

NearOne bring_near_one(Value x) {
  const FloatLayout layout(x);
  const Value is_subnormal = x < std::ldexp(1.0, layout.min_exponent());
  const Value normal = select(is_subnormal, x * layout.hidden_bit(), x);
  const Value step = exponent_step(normal);
  const Value count = step_count(step, layout.scalar);
  return {stepped(normal, step) - 1,
          with_special_cases(x, select(is_subnormal, count + layout.mantissa_bits, count))};
}

// The same for 1 + x, without rounding that sum.
NearOne bring_sum_near_one(Value x) {
  const FloatLayout layout(x);
  const Value step = exponent_step(1 + x);
  const Value unit = float_from_bits(max(step + layout.bits_of(1), 0));
  return {stepped(x, step) - (1 - unit),
          with_special_cases(1 + x, step_count(step, layout.scalar))};
}

Value log_of(const NearOne& x) {
  return fma(x.doublings, -kLn2, fma(x.excess * x.excess, kLog(x.excess), x.excess));
}

// log(1 + a + b + tiny), for finite a and b that are not negative. Its callers have rounded
// already, so it gathers the small terms first and keeps the errors of its sums.
Value log1p_of_sum(Value a, Value b, Operand tiny) {
  const Value sum = a + b;
  const Value lost = (max(a, b) - sum) + min(a, b) + tiny;
  const auto [excess, doublings] = bring_sum_near_one(sum);
  const Value small = fma(doublings, -ln2_error(sum), lost / (1 + sum));
  return fma(doublings, -kLn2, fma(excess * excess, kLog(excess), small) + excess);
}

// Beyond this, asinh(x) and acosh(x) are log(2x), and x^2 may overflow.
constexpr double kHuge = 0x1p28;

Value log_of_double(Value x) {
  const NearOne reduced = bring_near_one(x);
  return log_of({reduced.excess, reduced.doublings - 1});
}

// log2(x), to 37 bits in f64, for an f32.
Value wide_log2(Value x) {
  const NearOne reduced = bring_near_one(x);
  const Value excess = widened(reduced.excess);
  const Value ratio = excess / (excess + 2);
  return fma(ratio, kPowerLog(ratio * ratio), widened(-reduced.doublings));
}

// In f32 the spare bits of f64 make every result that f32 can hold exact, such as 3^2.
Value any_power(Value x, Value y) {
  if (x.scalar() == Scalar::f64) return call("pow", x, y);
  const Value exponent = select(eq(abs(x), 1), 0, y);
  const Value wide = exp2(wide_log2(abs(x)) * widened(exponent));
  const Value magnitude = select(eq(exponent, 0), 1, cast(wide, Scalar::f32));
  const Value is_whole = eq(floor(y), y);
  const Value is_odd = is_whole & ne(floor(y * 0.5), y * 0.5);
  const Value is_complex = (x < 0) & is_finite(x) & ~is_whole;
  return select(is_complex, kNan, select(is_odd, add_sign(magnitude, x), magnitude));
}

}  // namespace

Value log(Value x) { return log_of(bring_near_one(x)); }

Value log1p(Value x) { return log_of(bring_sum_near_one(x)); }

Value asinh(Value x) {
  const Value a = abs(x);
  const Value usual = log1p_of_sum(a, a * a / (1 + sqrt(fma(a, a, 1))), 0);
  return add_sign(mend_rare_lanes(usual, a > kHuge, [&] { return log_of_double(a); }), x);
}

Value acosh(Value x) {
  const Value t = x - 1;
  const Value root = sqrt(fma(t, t, t + t));
  const Value root_error = fma(t, t, fma(-root, root, t + t)) / at_least(root + root, 0x1p-60);
  const Value usual = select(x >= 1, log1p_of_sum(root, t, root_error), kNan);
  return mend_rare_lanes(usual, x > kHuge, [&] { return log_of_double(x); });
}

Value atanh(Value x) {
  const Value a = abs(x);
  // The logarithm of 1 + 2q, where q = a / (1 - a) = estimate + error.
  const Value divisor = 1 - a;
  const Value inverse = 1 / divisor;
  const Value estimate = a * inverse;
  const Value error = fma(estimate, a - (1 - divisor), fma(-estimate, divisor, a)) * inverse;
  const Value inside = 0.5 * log1p_of_sum(estimate, estimate, error + error);
  return add_sign(select(a < 1, inside, select(eq(a, 1), a * kInfinity, kNan)), x);
}

// One Newton step on an exact residual, so that a perfect cube gives its root exactly.
Value cbrt(Value x) {
  const Value is_tiny = abs(x) < 0x1p-60;
  const Value a = select(is_tiny, abs(x) * 0x1p90, abs(x));
  const Value guess = exp2(log(a) * (std::numbers::log2e / 3));
  const Value square = guess * guess;
  const Value residual = fma(-guess, fma(guess, guess, -square), fma(-guess, square, a));
  const Value root = guess + residual / (3 * square);
  return select(ne(x, 0) & is_finite(x), add_sign(select(is_tiny, root * 0x1p-30, root), x), x);
}

// Common exponents take a few instructions when they are constants. They take the same ones when
// they are not, so that the result does not depend on what the compiler knows.
Value power(Value x, Value y) {
  const Value root = sqrt(select(eq(x, -kInfinity), kInfinity, x + 0.0));
  const std::pair<double, Value> common[] = {
      {1, x}, {2, x * x}, {3, x * x * x}, {-1, 1 / x}, {0.5, root}};
  Value result = any_power(x, y);
  for (const auto& [exponent, value] : common) {
    // The builder folds comparisons of bits, but not of floats.
    result = select(eq(unsigned_bits(y), FloatLayout(y).bits_of(exponent)), value, result);
  }
  return result;
}

}  // namespace ulpine::kernel::math
