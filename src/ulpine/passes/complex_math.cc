// The formulas are written for f64, with guards against overflow and cancellation. c64 is widened
// to use them and then rounded, so its parts are almost always correctly rounded. The square root,
// tangent and inverse functions follow Kahan, "Branch cuts for complex elementary functions".
#include "ulpine/passes/complex_math.h"

#include <cmath>
#include <numbers>

namespace ulpine {
namespace {

using Z = ComplexExpr;
using std::numbers::ln2;
using std::numbers::pi;

// Squares of values up to this do not overflow.
constexpr double kSafeToSquare = 0x1p500;

Z choose(Expr condition, Z z, Z w) {
  return {select(condition, z.re, w.re), select(condition, z.im, w.im)};
}
Z filled(Z like, double re) { return {like.re.like(re), like.re.like(0)}; }
Z converted(Z z, ElementType type) { return {z.re.to(type), z.im.to(type)}; }
Z scaled(Z z, auto factor) { return {z.re * factor, z.im * factor}; }
Z plus_one(Z z) { return {z.re + 1, z.im}; }
Z negated(Z z) { return {-z.re, -z.im}; }
Z times_i(Z z) { return {-z.im, z.re}; }
Z over_i(Z z) { return {z.im, -z.re}; }
Z times(Z z, Z w) { return {z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re}; }

Expr is_infinite(Expr x) { return equal(abs(x), HUGE_VAL); }
Expr is_infinite(Z z) { return is_infinite(z.re) | is_infinite(z.im); }
Expr has_finite_parts(Z z) { return is_finite(z.re) & is_finite(z.im); }
Expr equals_real(Z z, double re) { return equal(z.re, re) & equal(z.im, 0); }
Expr larger_part(Z z) { return max(abs(z.re), abs(z.im)); }
Expr smaller_part(Z z) { return min(abs(z.re), abs(z.im)); }
Expr is_huge(Z z) { return (abs(z.re) > kSafeToSquare) | (abs(z.im) > kSafeToSquare); }

// (smaller / larger)^2, and 0 at zero.
Expr squared_ratio(Z z) {
  const Expr larger = larger_part(z);
  const Expr ratio = select(equal(larger, 0), 0, smaller_part(z) / larger);
  return ratio * ratio;
}

Expr magnitude_of(Z z) {
  return select(is_infinite(z), HUGE_VAL, larger_part(z) * sqrt(1 + squared_ratio(z)));
}

// Where the quotient came out as NaN, recovers the infinities and zeros that C requires.
Z recover_quotient(Z quotient, Z z, Z w) {
  const auto direction = [](Z v) -> Z {
    return {copysign(is_infinite(v.re).to(F64), v.re), copysign(is_infinite(v.im).to(F64), v.im)};
  };
  const auto over = [](Z a, Z b) { return times(a, {b.re, -b.im}); };
  Z special =
      choose(is_infinite(w) & has_finite_parts(z), scaled(over(z, direction(w)), 0), quotient);
  special = choose(is_infinite(z) & has_finite_parts(w), scaled(over(direction(z), w), HUGE_VAL),
                   special);
  special = choose(equals_real(w, 0), scaled(z, copysign(w.re.like(HUGE_VAL), w.re)), special);
  return choose(is_nan(quotient.re) & is_nan(quotient.im), special, quotient);
}

// Smith's method, which divides through by the larger part of w.
Z quotient_of(Z z, Z w) {
  const Expr shrink = select(max(larger_part(z), larger_part(w)) > 0x1p1022, 0.5, z.re.like(1));
  const Expr turn = abs(w.re) < abs(w.im);
  const Z top = scaled(choose(turn, over_i(z), z), shrink);
  const Z bottom = scaled(choose(turn, over_i(w), w), shrink);
  const Expr ratio = bottom.im / bottom.re, size = bottom.re + bottom.im * ratio;
  return recover_quotient({(top.re + top.im * ratio) / size, (top.im - top.re * ratio) / size}, z,
                          w);
}

// growth * factor, where growth is about weight * e^x and may overflow though the product does not.
Expr grown(Expr growth, Expr x, double weight, Expr factor) {
  const Expr root = exp(x * 0.5);
  return select(equal(factor, 0), factor,
                select(x > 700, root * weight * factor * root, growth * factor));
}

Z exp_of(Z z) {
  const Expr growth = exp(z.re);
  const Z result = {grown(growth, z.re, 1, cos(z.im)), grown(growth, z.re, 1, sin(z.im))};
  const Z at_infinity = {growth, select(z.re < 0, 0, result.im)};
  return choose(is_infinite(z.re) & ~is_finite(z.im), at_infinity, result);
}

// e^x cos y - 1 is rearranged so that nothing cancels near zero.
Z expm1_of(Z z) {
  const Z plain = exp_of(z);
  const Expr half_sine = sin(z.im * 0.5);
  const Expr near_zero = expm1(z.re) * cos(z.im) - 2 * half_sine * half_sine;
  return {select(abs(z.re) < 1, near_zero, plain.re - 1), plain.im};
}

Expr log_magnitude(Z z) {
  const Expr larger = larger_part(z), smaller = smaller_part(z);
  const Expr near_one = (larger > 0.5) & (larger < 2);
  const Expr excess =
      select(near_one, (larger - 1) * (larger + 1) + smaller * smaller, squared_ratio(z));
  return select(is_infinite(z), HUGE_VAL, select(near_one, 0, log(larger)) + 0.5 * log1p(excess));
}

Z log_of(Z z) { return {log_magnitude(z), atan2(z.im, z.re)}; }

Z log1p_of(Z z) {
  const Z plain = log_of(plus_one(z));
  const Expr near_zero = 0.5 * log1p(z.re * (2 + z.re) + z.im * z.im);
  return {select((z.re > -0.75) & (larger_part(z) < 1), near_zero, plain.re), plain.im};
}

Z sqrt_of(Z z) {
  const Expr larger = larger_part(z);
  const Expr root_scale =
      select(larger > 0x1p1000, 0.5, select(larger < 0x1p-1000, 0x1p54, larger.like(1)));
  const Z fitted = scaled(z, root_scale * root_scale);
  const Expr major = sqrt((abs(fitted.re) + magnitude_of(fitted)) * 0.5) / root_scale;
  const Expr minor = select(equal(larger, 0), 0, abs(z.im) / (2 * major));
  const Z root = {select(z.re < 0, minor, major), copysign(select(z.re < 0, major, minor), z.im)};
  return choose(is_infinite(z.im), {abs(z.im), z.im}, root);
}

Z power_of(Z z, Z w) {
  // A real exponent only scales, which keeps 0 * infinity out of the product.
  const Z logarithm = log_of(z);
  const Z general = exp_of(choose(equal(w.im, 0), scaled(logarithm, w.re), times(w, logarithm)));
  const Z result = choose(equals_real(z, 0) & (w.re > 0), filled(z, 0), general);
  return choose(equals_real(w, 0) | equals_real(z, 1), filled(z, 1), result);
}

Expr sinh_times(Expr x, Expr factor) {
  const Expr size = grown(abs(x).apply(Op::sinh), abs(x), 0.5, factor);
  return select(equal(x, 0) & is_nan(factor), x, size * copysign(x.like(1), x));
}

Expr cosh_times(Expr x, Expr factor) { return grown(x.apply(Op::cosh), abs(x), 0.5, factor); }

Z sinh_of(Z z) {
  const Expr re = select(is_infinite(z.re) & ~is_finite(z.im), z.re, sinh_times(z.re, cos(z.im)));
  return {re, cosh_times(z.re, sin(z.im))};
}

Z cosh_of(Z z) {
  const Expr re =
      select(is_infinite(z.re) & ~is_finite(z.im), HUGE_VAL, cosh_times(z.re, cos(z.im)));
  return {re, sinh_times(z.re, sin(z.im))};
}

Z tanh_of(Z z) {
  const Expr tangent = z.im.apply(Op::tan), secant_squared = 1 + tangent * tangent;
  const Expr s = z.re.apply(Op::sinh), divisor = 1 + secant_squared * s * s;
  const Z near = {select(equal(z.re, 0), z.re, secant_squared * sqrt(1 + s * s) * s / divisor),
                  select(equal(z.im, 0), z.im, tangent / divisor)};
  // Past 22, tanh x is 1 to within rounding.
  const Z far = {copysign(z.re.like(1), z.re), 4 * tangent / secant_squared * exp(-2 * abs(z.re))};
  const Z result = choose((abs(z.re) > 22) & is_finite(z.im), far, near);
  return choose(is_infinite(z.re) & ~is_finite(z.im), {far.re, copysign(z.im.like(0), z.im)},
                result);
}

// What asin and acos share: the two roots, and the imaginary part of asin.
struct InverseSine {
  explicit InverseSine(Z z)
      : below(sqrt_of(plus_one(negated(z)))),
        above(sqrt_of(plus_one(z))),
        im(select(is_huge(z), copysign(log_magnitude(z) + ln2, z.im),
                  (below.re * above.im - below.im * above.re).apply(Op::asinh))) {}

  Z below, above;
  Expr im;
};

Z asin_of(Z z) {
  const InverseSine parts(z);
  const Expr angle = atan2(z.re, select(is_huge(z), abs(z.im), times(parts.below, parts.above).re));
  return {select(equal(z.re, 0), z.re, angle), parts.im};
}

Z acos_of(Z z) {
  const InverseSine parts(z);
  const Expr angle =
      select(is_huge(z), atan2(abs(z.im), z.re), 2 * atan2(parts.below.re, parts.above.re));
  return {select(equal(z.re, 0), pi / 2, angle), -parts.im};
}

Z acosh_of(Z z) {
  const Z angle = acos_of(z);
  return {abs(angle.im), copysign(angle.re, z.im)};
}

Z atanh_of(Z z) {
  const Expr x = abs(z.re), y = z.im, size = magnitude_of(scaled(z, 0.5));
  Expr re = 0.25 * log1p(4 * x / ((1 - x) * (1 - x) + y * y));
  // Beside the pole, y squared may underflow.
  re = select(equal(x, 1) & (abs(y) < 1 / kSafeToSquare), 0.5 * (ln2 - log(abs(y))), re);
  re = select(is_huge(z), x * 0.25 / size / size, re);
  re = select(is_infinite(z) | equal(x, 0), 0, re);
  const Expr im = 0.5 * atan2(2 * y, (1 - x) * (1 + x) - y * y);
  const Expr at_infinity = is_infinite(z) | (is_huge(z) & has_finite_parts(z));
  return {copysign(re, z.re), select(at_infinity & ~is_nan(y), copysign(y.like(pi / 2), y), im)};
}

// -i log((w + iz) / sqrt(z^2 + w^2)).
Z atan2_of(Z z, Z w) {
  const Z zz = times(z, z), ww = times(w, w);
  const Z root = sqrt_of({zz.re + ww.re, zz.im + ww.im});
  return over_i(log_of(quotient_of({w.re - z.im, w.im + z.re}, root)));
}

Z sign_of(Z z) {
  const Z fitted =
      scaled(z, select(is_huge(z), 0.5, select(larger_part(z) < 0x1p-1000, 0x1p54, z.re.like(1))));
  const Expr size = magnitude_of(fitted);
  return choose(equal(size, 0), z, {fitted.re / size, fitted.im / size});
}

Z apply_in_f64(Op op, Z z, Z w) {
  switch (op) {
    case Op::acos: return acos_of(z);
    case Op::acosh: return acosh_of(z);
    case Op::asin: return asin_of(z);
    case Op::asinh: return over_i(asin_of(times_i(z)));
    case Op::atan2: return atan2_of(z, w);
    case Op::atanh: return atanh_of(z);
    case Op::cbrt: return power_of(z, filled(z, 1.0 / 3));
    case Op::cos: return cosh_of(times_i(z));
    case Op::cosh: return cosh_of(z);
    case Op::divide: return quotient_of(z, w);
    case Op::exp: return exp_of(z);
    case Op::exp2: return exp_of(scaled(z, ln2));
    case Op::expm1: return expm1_of(z);
    case Op::log: return log_of(z);
    case Op::log1p: return log1p_of(z);
    case Op::logistic: return quotient_of(filled(z, 1), plus_one(exp_of(negated(z))));
    case Op::multiply: return times(z, w);
    case Op::power: return power_of(z, w);
    case Op::rsqrt: return quotient_of(filled(z, 1), sqrt_of(z));
    case Op::sign: return sign_of(z);
    case Op::sin: return over_i(sinh_of(times_i(z)));
    case Op::sinh: return sinh_of(z);
    case Op::sqrt: return sqrt_of(z);
    case Op::tan: return over_i(tanh_of(times_i(z)));
    case Op::tanh: return tanh_of(z);
    default: throw Unsupported("{} is not defined on complex numbers", op);
  }
}

}  // namespace

Expr complex_abs(ComplexExpr z) {
  if (z.re.type() == F64) return magnitude_of(z);
  const Z wide = converted(z, F64);
  return select(is_infinite(z), HUGE_VAL, sqrt(wide.re * wide.re + wide.im * wide.im).to(F32));
}

Expr complex_compare(CompareAttrs attrs, ComplexExpr z, ComplexExpr w) {
  const Expr tied = binary(Op::compare, z.re, w.re, CompareAttrs{Direction::eq, attrs.total_order});
  return select(tied, binary(Op::compare, z.im, w.im, attrs),
                binary(Op::compare, z.re, w.re, attrs));
}

ComplexExpr complex_apply(Op op, ComplexExpr z, ComplexExpr w) {
  if (op == Op::add || op == Op::subtract) return {binary(op, z.re, w.re), binary(op, z.im, w.im)};
  if (op == Op::negate) return negated(z);
  if (op == Op::maximum) return choose(complex_compare({Direction::ge}, z, w), z, w);
  if (op == Op::minimum) return choose(complex_compare({Direction::le}, z, w), z, w);
  return converted(apply_in_f64(op, converted(z, F64), converted(w, F64)), z.re.type());
}

}  // namespace ulpine
