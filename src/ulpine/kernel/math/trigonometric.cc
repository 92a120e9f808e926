// Sine, cosine, tangent and their inverses.
#include <array>
#include <numbers>

#include "ulpine/kernel/float_bits.h"
#include "ulpine/kernel/math/coefficients.h"
#include "ulpine/kernel/math/routines.h"

namespace ulpine::kernel::math {
namespace {

using std::numbers::pi;

// pi / 2 as a sum of three floats.
constexpr std::array kHalfPi32 = {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50};
constexpr std::array kHalfPi64 = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54,
                                  -0x1.f1976b7ed8fbcp-110};

const std::array<double, 3>& half_pi_parts(Value x) {
  return x.scalar() == Scalar::f32 ? kHalfPi32 : kHalfPi64;
}

// |x| as a number of quarter turns, of which the low bits are kept, and the rest in radians.
struct Angle {
  Value quarters;
  Value rest;
};

Angle reduce_angle(Value x) {
  const Whole quarters = nearest_whole(abs(x), 2 / pi);
  Value rest = abs(x);
  for (const double part : half_pi_parts(x)) {
    rest = fma(quarters.value, -part, rest);
  }
  return {quarters.bits - FloatLayout(x).bias, rest};
}

// Beyond this the three parts of pi / 2 are too few.
Value is_huge_angle(Value x) { return abs(x) > by_precision(x, 0x1p20, 0x1p40); }

Value flip_sign(Value x, Value bits) {
  return float_from_bits(unsigned_bits(x) ^ (bits & FloatLayout(x).sign_bit()));
}

Value sine_of(const Angle& angle) {
  const Value square = angle.rest * angle.rest;
  const Value sine = fma(square * angle.rest, kSin(square), angle.rest);
  const Value cosine = fma(square, kCos(square), 1);
  const Value magnitude = select(eq(angle.quarters & 1, 0), sine, cosine);
  return flip_sign(magnitude, angle.quarters << (bits_of(square.scalar()) - 2));
}

Value cosine_of(const Angle& angle) { return sine_of({angle.quarters + 1, angle.rest}); }

Value unless_huge(Value x, Value usual, std::string_view function) {
  return mend_rare_lanes(usual, is_huge_angle(x),
                         [&] { return cast(call(function, widened(x)), x.scalar()); });
}

Value other_leg(Value x) { return sqrt(fma(-x, x, 1)); }

}  // namespace

Value sin(Value x) {
  return unless_huge(x, flip_sign(sine_of(reduce_angle(x)), unsigned_bits(x)), "sin");
}

Value cos(Value x) { return unless_huge(x, cosine_of(reduce_angle(x)), "cos"); }

Value tan(Value x) {
  if (x.scalar() == Scalar::f64) return call("tan", x);
  const Angle angle = reduce_angle(widened(x));
  const Value quotient = cast(sine_of(angle) / cosine_of(angle), Scalar::f32);
  return unless_huge(x, flip_sign(quotient, unsigned_bits(x)), "tan");
}

Value asin(Value x) {
  if (x.scalar() == Scalar::f64) return call("asin", x);
  return cast(atan2(widened(x), other_leg(widened(x))), Scalar::f32);
}

Value acos(Value x) {
  if (x.scalar() == Scalar::f64) return call("acos", x);
  return cast(atan2(other_leg(widened(x)), widened(x)), Scalar::f32);
}

// The angle of the nearest axis, plus or minus the arctangent of a slope of at most 1.
Value atan2(Value y, Value x) {
  const Value is_steep = abs(y) > abs(x);
  const Value near = select(is_steep, abs(x), abs(y));
  const Value far = select(is_steep, abs(y), abs(x));
  // Two zeros and two infinities have no quotient.
  const Value size = select(eq(near, far), cast(far > 0, x.scalar()), near / far);
  const Value slope = select(is_steep ^ has_sign_bit(x), -size, size);
  const Value quarters = select(is_steep, 1, 1 - with_sign_of(x, 1));
  const auto& half_pi = half_pi_parts(x);
  const Value tail = fma(slope * slope * slope, kAtan(slope * slope), quarters * half_pi[1]);
  return add_sign(fma(quarters, half_pi[0], slope) + tail, y);
}

}  // namespace ulpine::kernel::math
