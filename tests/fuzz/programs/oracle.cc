#include "fuzz/programs/oracle.h"

#include <bit>
#include <cmath>

#include "support/random.h"
#include "ulpine/eval/evaluator.h"
#include "ulpine/hlo/builder.h"
#include "ulpine/hlo/combiner.h"

namespace ulpine::fuzz {
namespace {

bool is_inexact(ElementType type) { return type.is_float() || type.is_complex(); }
bool holds_nan(const Literal& x) { return is_inexact(x.type()) && BitSpan(x).has_nan; }
bool is_all_finite(const BitSpan& span) { return !span.has_nan && !span.has_infinity; }
bool has_signed_zero_for_nan(ElementType type) { return type.is_float() && !type.has_nan(); }

// Whether f32 holds every partial sum of `terms` values that lie between these bits.
bool sums_exactly(int high, int low, int64_t terms) {
  if (high < low) return true;
  high += static_cast<int>(std::bit_width<uint64_t>(terms));
  return high - low <= F32.precision() && high <= F32.max_exponent() && low >= F32.least_exponent();
}

// The number of values that one element of the result may combine.
int64_t term_count(const Instruction& op) {
  const Shape& first = op.operand(0)->shape;
  if (op.is(Op::reduce)) return product(pick(first.dims(), op.dims())) + 1;
  if (op.is(Op::reduce_window)) {
    int64_t count = 1;
    for (const WindowDim& dim : op.attrs<WindowAttrs>().window) count *= dim.size;
    return count + 1;
  }
  if (op.is(Op::convolution)) {
    const Shape& kernel = op.operand(1)->shape;
    return kernel.size() /
           std::max<int64_t>(kernel.dim(op.attrs<ConvolutionAttrs>().kernel_output), 1);
  }
  if (op.called.empty()) return product(pick(first.dims(), op.attrs<DotAttrs>().lhs_contracting));
  return op.operand(op.is(Op::scatter) ? std::ssize(op.operands) / 2 : 1)->shape.size() + 1;
}

bool contracts_exactly(const Instruction& op, const Literals& operands) {
  int high = 1, low = 0;
  for (const Literal& factor : std::span(operands).first(op.is(Op::scaled_dot) ? 4 : 2)) {
    if (!is_inexact(op.type()) && !is_inexact(factor.type())) continue;
    const BitSpan span(factor);
    // Padding may be multiplied or skipped, and complex infinities depend on the formula.
    const bool keeps_specials = op.is(Op::dot) && op.type().is_float() && op.type().has_nan();
    if (!is_all_finite(span) && !keeps_specials) return false;
    if (span.high < span.low) continue;
    if (span.high > 40 || span.low < -40) return false;
    high += span.high;
    low += span.low;
  }
  return sums_exactly(high, low, term_count(op));
}

bool combines_exactly(const Instruction& op, const Literals& operands) {
  const Computation& combiner = *op.called.back();
  const bool is_plain = combining_op(combiner).has_value() && !op.is(Op::select_and_scatter);
  if (!is_plain && std::ranges::any_of(operands, holds_nan)) return false;
  if (!is_sum_or_product(combiner)) return true;
  int high = -2000, low = 2000;
  for (const Literal& operand : operands) {
    if (!is_inexact(operand.type())) continue;
    const BitSpan span(operand);
    if (operand.type().is_complex() && !is_all_finite(span)) return false;
    high = std::max(high, span.high);
    low = std::min(low, span.low);
  }
  const int64_t terms = term_count(op);
  if (high < low || combining_op(combiner, 0) == Op::add) return sums_exactly(high, low, terms);
  return !operands[0].type().is_complex() && (std::max(high, 1) - std::min(low, 0)) * terms <= 24;
}

// A format with no NaN turns one into a zero whose sign is that of the NaN, which is not promised.
bool makes_nan(const Instruction& op, const Literals& operands) {
  Module module;
  Builder b(*module.add_computation("wide"));
  Instructions wide;
  for (const Literal& operand : operands) wide.push_back(b.convert(b.constant(operand), F64));
  b.computation().root = b.add(op.op, wide);
  return holds_nan(evaluate(b.computation(), {}));
}

bool sees_sign_of_nan(const Instruction& op) {
  switch (op.op) {
    case Op::bitcast:
    case Op::bitcast_convert:
    case Op::sort:
    case Op::topk: return true;
    case Op::compare: return op.attrs<CompareAttrs>().total_order;
    case Op::convert:
    case Op::stochastic_convert: return has_signed_zero_for_nan(op.type());
    default: return false;
  }
}

bool is_determined(const Instruction& op, const Literals& operands) {
  if (kind_of(op.op) == OpKind::accumulate) {
    return op.called.empty() ? contracts_exactly(op, operands) : combines_exactly(op, operands);
  }
  if (sees_sign_of_nan(op)) return std::ranges::none_of(operands, holds_nan);
  const bool is_partial =
      kind_of(op.op) == OpKind::function || op.is(Op::divide) || op.is(Op::remainder);
  return !is_partial || !has_signed_zero_for_nan(op.type()) || !makes_nan(op, operands);
}

bool is_approximate(const Instruction& op) {
  if (op.is(Op::batch_norm_inference)) return true;
  if (op.operands.empty() || !is_inexact(op.operand(0)->type())) return false;
  const ElementType type = op.operand(0)->type();
  if (kind_of(op.op) == OpKind::function) return type.bits > 16 || op.operands.size() > 1;
  return type.is_complex() &&
         (op.is(Op::multiply) || op.is(Op::divide) || op.is(Op::abs) || op.is(Op::sign));
}

std::optional<Literal> run_loop(const Instruction& op, Literal state,
                                const Approximator& approximate) {
  constexpr int kMostTurns = 3000;  // Shrinking can make a loop endless.
  for (int turn = 0; turn < kMostTurns; ++turn) {
    const std::optional<Literal> goes_on = required_result(*op.called[0], {state}, approximate);
    if (!goes_on) break;
    if (goes_on->code(0) == 0) return state;
    std::optional<Literal> next = required_result(*op.called[1], {state}, approximate);
    if (!next) break;
    state = std::move(*next);
  }
  return std::nullopt;
}

}  // namespace

BitSpan::BitSpan(const Literal& array) {
  const ElementType type = array.type().component();
  for (int64_t i = 0, count = test::code_count(array); i < count; ++i) {
    const double value = decode_double(type, array.code(i));
    has_nan |= std::isnan(value);
    has_infinity |= std::isinf(value);
    if (value == 0 || !std::isfinite(value)) continue;
    int exponent = 0;
    const auto digits = static_cast<uint64_t>(std::abs(std::frexp(value, &exponent)) * 0x1p53);
    high = std::max(high, exponent);
    low = std::min(low, exponent - 53 + std::countr_zero(digits));
  }
}

std::optional<Literal> required_result(const Instruction& op, const Literals& operands,
                                       const Approximator& approximate) {
  if (op.is(Op::call) || op.is(Op::fusion)) {
    return required_result(*op.called[0], operands, approximate);
  }
  if (op.is(Op::while_)) return run_loop(op, operands[0], approximate);
  if (op.is(Op::conditional)) {
    const uint64_t code = operands[0].code(0);
    const uint64_t branch =
        std::min(operands[0].type() == PRED ? 1 - code : code, op.called.size() - 1);
    return required_result(*op.called[branch], {operands[1 + branch]}, approximate);
  }
  if (!is_determined(op, operands)) return std::nullopt;
  return is_approximate(op) ? approximate(op, operands) : evaluate(op, operands);
}

std::optional<Literal> required_result(const Computation& computation, const Literals& arguments,
                                       const Approximator& approximate) {
  Literals values;
  for (const Instruction* op : computation.instructions()) {
    Literals operands;
    for (const Instruction* operand : op->operands) operands.push_back(values[operand->id]);
    std::optional<Literal> value = op->is(Op::parameter)
                                       ? arguments[op->index()].row_major()
                                       : required_result(*op, operands, approximate);
    if (!value) return std::nullopt;
    values.push_back(std::move(*value));
  }
  return values[computation.root->id];
}

}  // namespace ulpine::fuzz
