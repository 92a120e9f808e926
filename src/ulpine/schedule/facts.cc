#include "ulpine/schedule/facts.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ulpine/passes/helpers.h"
#include "ulpine/types/codes.h"

namespace ulpine {
namespace {

Facts facts_of_type(ElementType type) {
  if (!type.is_float()) {
    // The least signed integer is a power of two, so it needs no bit more than the others.
    const int precision = std::max(1, type.bits - (type.is_signed ? 1 : 0));
    return {.precision = precision, .max_exponent = type.bits - 1};
  }
  return {.precision = type.precision(),
          .least_exponent = type.min_exponent() - type.mantissa_bits,
          .max_exponent = type.max_exponent(),
          .nans_from = type.has_nan() ? std::optional(type) : std::nullopt};
}

// Whether `type` has the bits for every finite value.
bool fits(const Facts& facts, ElementType type) {
  const Facts room = facts_of_type(type);
  return facts.precision <= room.precision && facts.least_exponent >= room.least_exponent &&
         facts.max_exponent <= room.max_exponent;
}

// Arithmetic passes on the NaN of an operand, or makes the default one.
Facts with_nans_of(Facts result, const Facts& a, const Facts& b) {
  result.nans_from = a.nans_from ? a.nans_from : b.nans_from;
  result.any_nan = a.any_nan || b.any_nan || (b.nans_from && b.nans_from != result.nans_from);
  return result;
}

Facts either(const Facts& a, const Facts& b) {
  return with_nans_of(
      {std::max(a.precision, b.precision), std::min(a.least_exponent, b.least_exponent),
       std::max(a.max_exponent, b.max_exponent)},
      a, b);
}

Facts product_facts(const Facts& a, const Facts& b, ElementType type) {
  const bool power_of_two = a.precision == 1 || b.precision == 1;
  // A product past the type's range becomes infinite, so the finite ones are within it.
  const Facts exact = {a.precision + b.precision - (power_of_two ? 1 : 0),
                       a.least_exponent + b.least_exponent,
                       std::min(a.max_exponent + b.max_exponent + 1, type.max_exponent())};
  return with_nans_of(fits(exact, type) ? exact : facts_of_type(type), a, b);
}

Facts whole_number_facts(Facts facts) {
  facts.least_exponent = std::max(facts.least_exponent, 0);
  if (facts.max_exponent < facts.precision)
    facts.max_exponent = std::max(facts.max_exponent + 1, 0);
  return facts;
}

Facts constant_facts(double value, Facts of_type) {
  of_type.any_nan = std::isnan(value);
  of_type.nans_from.reset();
  if (!std::isfinite(value) || value == 0) return of_type;
  const int exponent = std::ilogb(value);
  const auto significand = static_cast<uint64_t>(std::scalbn(std::abs(value), 63 - exponent));
  const int precision = 64 - std::countr_zero(significand);
  return {precision, exponent + 1 - precision, exponent};
}

Facts facts_of(const Instruction& op, const std::vector<Facts>& known) {
  const ElementType type = op.type();
  if (!type.is_array()) return {};
  Facts plain = facts_of_type(type);
  const auto operand = [&](int i) -> const Facts& { return known[op.operand(i)->id]; };
  if (op.is(Op::broadcast) || op.is(Op::reshape) || op.is(Op::transpose) || op.is(Op::slice) ||
      op.is(Op::dynamic_slice) || op.is(Op::reverse))
    return operand(0);
  if (is_lossless_convert(op)) {
    // Only a machine type is sure to leave a NaN as it is.
    return type == compute_type(type) ? operand(0) : with_nans_of(operand(0), plain, plain);
  }
  if (!type.is_float()) return plain;
  if (op.is(Op::constant)) return constant_facts(decode_double(type, op.literal().code(0)), plain);
  if (op.is(Op::negate) || op.is(Op::abs)) return operand(0);
  if (op.is(Op::floor) || op.is(Op::ceil) || op.is(Op::round_nearest_even) ||
      op.is(Op::round_nearest_afz)) {
    return whole_number_facts(operand(0));
  }
  if (op.is(Op::multiply)) return product_facts(operand(0), operand(1), type);
  if (op.is(Op::add) || op.is(Op::subtract) || op.is(Op::divide))
    return with_nans_of(plain, operand(0), operand(1));
  if (op.is(Op::maximum) || op.is(Op::minimum)) return either(operand(0), operand(1));
  if (kind_of(op.op) == OpKind::function && type == compute_type(type)) {
    return with_nans_of(plain, operand(0), known[op.operands.back()->id]);
  }
  plain.any_nan = type == compute_type(type);
  return plain;
}

}  // namespace

std::vector<Facts> find_facts(const Computation& computation) {
  std::vector<Facts> facts;
  for (const Instruction* op : computation.instructions()) facts.push_back(facts_of(*op, facts));
  return facts;
}

kernel::Known known_for(const Facts& facts, ElementType type) {
  if (!type.is_float()) return {};
  const bool plain_nans = !facts.any_nan && facts.nans_from.value_or(type) == type;
  // Only this kind of format has every special value, and all the numbers below its top binade's
  // end.
  const bool complete = type.specials == Specials::ieee && type.is_signed && type.has_zero;
  return {.plain_nans = plain_nans, .exact = complete && fits(facts, type)};
}

}  // namespace ulpine
