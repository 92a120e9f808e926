#include "ulpine/kernel/math/functions.h"

#include <cmath>

#include "ulpine/kernel/builder.h"
#include "ulpine/kernel/float_bits.h"
#include "ulpine/kernel/math/routines.h"
#include "ulpine/kernel/math/support.h"
#include "ulpine/support/error.h"
#include "ulpine/support/integers.h"

namespace ulpine::kernel::math {
namespace {

Value routine(Op op, Value x, Value y) {
  switch (op) {
    case Op::acos: return acos(x);
    case Op::acosh: return acosh(x);
    case Op::asin: return asin(x);
    case Op::asinh: return asinh(x);
    case Op::atan2: return atan2(x, y);
    case Op::atanh: return atanh(x);
    case Op::cbrt: return cbrt(x);
    case Op::cos: return cos(x);
    case Op::cosh: return cosh(x);
    case Op::erf: return erf(x);
    case Op::exp: return exp(x);
    case Op::exp2: return exp2(x);
    case Op::expm1: return expm1(x);
    case Op::log: return log(x);
    case Op::log1p: return log1p(x);
    case Op::logistic: return logistic(x);
    case Op::power: return power(x, y);
    case Op::rsqrt: return 1 / sqrt(x);
    case Op::sin: return sin(x);
    case Op::sinh: return sinh(x);
    case Op::sqrt: return sqrt(x);
    case Op::tan: return tan(x);
    case Op::tanh: return tanh(x);
    default: throw InternalError("{} is not a function", op);
  }
}

Value routine_in_f64(Op op, Value x, Value y) {
  return routine(op, widened(x), y.defined() ? widened(y) : y);
}

// An f32 that rounds to `type` as the f64 `y` does: `y` rounded to odd, with two bits to spare.
Value narrowed_for(ElementType type, Value y) {
  const uint64_t dropped = low_bits(F64.mantissa_bits - type.mantissa_bits - 2);
  const Value bits = unsigned_bits(y);
  return cast(float_from_bits((bits | ((bits & dropped) + dropped)) & ~dropped), Scalar::f32);
}

// Applies `body` to one register of the f32 operands at a time, in a loop, so that rare code is not
// compiled once for each register of a wide vector. `y` may be undefined.
Value by_registers(Value x, Value y, const std::function<Value(Value, Value)>& body) {
  const int step = x.builder().machine().lanes();
  const int lanes = x.lanes();
  if (lanes <= step || (y.defined() && y.lanes() > 1)) return body(x, y);
  // Operands leave this queue at the front as their results join it at the back.
  const Variable queue(x);
  x.builder().loop(lanes / step, [&](Value) {
    const Value waiting = queue.get();
    const Value result = slice_lanes(body(slice_lanes(waiting, 0, step), y), 0, lanes);
    queue.set(shuffle(waiting, result, lane_list(lanes, [&](int i) { return i + step; })));
  });
  return queue.get();
}

// Whether the f32 `y` is so near the midpoint of two values of `type` that its error may have put
// it on the wrong side.
Value is_near_midpoint(Value y, ElementType type) {
  constexpr uint64_t kMargin = 2;  // Every routine's error is less than this many last places.
  Value aligned = y;
  if (type.min_exponent() > F32.min_exponent()) {
    // Moves the subnormals into one binade, where their midpoints have the bits that others have.
    aligned = max(abs(y), fma(abs(y), 0.5, std::ldexp(0.5, type.min_exponent())));
  }
  const int dropped = F32.mantissa_bits - type.mantissa_bits;
  const Value past_margin = unsigned_bits(aligned) + (kMargin - (uint64_t{1} << (dropped - 1)));
  return eq(past_margin & (low_bits(dropped) & -(2 * kMargin)), 0);
}

// Whether the f32 routine rounds right for every input. The tests try them all.
bool needs_no_check(Op op, ElementType type) {
  if (type == F32 || op == Op::sqrt) return true;
  if (type == F16) return op == Op::rsqrt || op == Op::tanh;
  return type == BF16 && arity_of(op) == 1;
}

}  // namespace

Value apply_function(Op op, ElementType type, Value x, Value y) {
  if (op == Op::tanh && type == BF16) return short_tanh(x);
  if (x.scalar() == Scalar::f64 || needs_no_check(op, type)) return routine(op, x, y);
  if (!type.has_zero || type.min_exponent() < F32.min_exponent()) return routine_in_f64(op, x, y);
  const Value usual = routine(op, x, y);
  return mend_rare_lanes(usual, is_near_midpoint(usual, type), [&] {
    return by_registers(
        x, y, [&](Value a, Value b) { return narrowed_for(type, routine_in_f64(op, a, b)); });
  });
}

}  // namespace ulpine::kernel::math
