#include "ulpine/kernel/integer_ops.h"

#include <algorithm>

#include "ulpine/kernel/builder.h"
#include "ulpine/kernel/float_bits.h"
#include "ulpine/support/integers.h"

namespace ulpine::kernel {
namespace {

// `b` is not zero, and the quotient does not overflow.
Value truncated_quotient(Value a, Value b) {
  const int bits = bits_of(a.scalar());
  // The back end multiplies in place of dividing by a constant.
  if (bits == 64 || std::max(a.lanes(), b.lanes()) == 1 || b.constant_bits()) return a / b;
  // Machines divide only floats in vectors. With bits to spare, rounding cannot reach an integer.
  const Scalar real = bits == 32 ? Scalar::f64 : Scalar::f32;
  const Scalar whole = bits == 32 ? a.scalar() : Scalar::i32;
  return cast(cast(cast(cast(a, whole), real) / cast(cast(b, whole), real), whole), a.scalar());
}

Value is_minus_one(Value b) {
  return is_signed(b.scalar()) ? eq(b, -1) : b.builder().constant(Scalar::boolean, 0);
}

Value quotient_unless_zero(Value a, Value b) {
  const Value quotient = truncated_quotient(a, select(eq(b, 0) | is_minus_one(b), 1, b));
  return select(is_minus_one(b), -a, quotient);
}

Value wrapping_power(Value base, Value exponent) {
  if (const auto known = exponent.constant_bits()) {
    Value result = splat(base.builder().constant(base.scalar(), 1), exponent.lanes());
    for (uint64_t bits = *known; bits != 0; bits >>= 1, base = base * base) {
      if (bits % 2 == 1) result = result * base;
    }
    return result;
  }
  const int lanes = std::max(base.lanes(), exponent.lanes());
  const Variable result(splat(base.builder().constant(base.scalar(), 1), lanes));
  const Variable square(base);
  const Variable bits(unsigned_bits(exponent));
  base.builder().loop_while([&] { return any(ne(bits.get(), 0)); },
                            [&] {
                              const Value factor = square.get();
                              result.set(result.get() * select(ne(bits.get() & 1, 0), factor, 1));
                              square.set(factor * factor);
                              bits.set(bits.get() >> 1);
                            });
  return result.get();
}

Value unsigned_high_64(Value a, Value b) {
  const uint64_t low = low_bits(32);
  const Value middle = (a >> 32) * (b & low) + (((a & low) * (b & low)) >> 32);
  const Value other = (a & low) * (b >> 32) + (middle & low);
  return (a >> 32) * (b >> 32) + (middle >> 32) + (other >> 32);
}

// All ones unless the count is too large. A select on a scalar count would become a branch.
Value kept_bits(Value count) {
  return -cast(unsigned_bits(count) < bits_of(count.scalar()), count.scalar());
}

Value within_width(Value count) { return count & (bits_of(count.scalar()) - 1); }

}  // namespace

Value integer_quotient(Value a, Value b) {
  return select(eq(b, 0), -1, quotient_unless_zero(a, b));
}

Value integer_remainder(Value a, Value b) { return a - quotient_unless_zero(a, b) * b; }

Value integer_power(Value base, Value exponent) {
  if (!is_signed(base.scalar())) return wrapping_power(base, exponent);
  const Value power = wrapping_power(base, select(exponent < 0, exponent & 1, exponent));
  return select((exponent < 0) & ne(base, 1) & ne(base, -1), 0, power);
}

Value multiply_high(Value a, Value b) {
  const int bits = bits_of(a.scalar());
  if (bits < 64) {
    const Scalar wide = integer_scalar(2 * bits, is_signed(a.scalar()));
    return cast((cast(a, wide) * cast(b, wide)) >> bits, a.scalar());
  }
  const Value high = cast(unsigned_high_64(unsigned_bits(a), unsigned_bits(b)), a.scalar());
  return is_signed(a.scalar()) ? high - ((a >> 63) & b) - ((b >> 63) & a) : high;
}

Value shift_left(Value a, Value count) { return (a << within_width(count)) & kept_bits(count); }

Value shift_right_logical(Value a, Value count) {
  const Value shifted = unsigned_bits(a) >> unsigned_bits(within_width(count));
  return cast(shifted, a.scalar()) & kept_bits(count);
}

Value shift_right_arithmetic(Value a, Value count) {
  const Value limited = min(unsigned_bits(count), bits_of(a.scalar()) - 1);
  return cast(signed_bits(a) >> signed_bits(limited), a.scalar());
}

}  // namespace ulpine::kernel
