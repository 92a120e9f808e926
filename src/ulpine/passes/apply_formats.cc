#include "ulpine/passes/apply_formats.h"

#include <array>
#include <cmath>
#include <map>

#include "ulpine/hlo/metadata.h"
#include "ulpine/hlo/rewrite.h"
#include "ulpine/hlo/scanner.h"
#include "ulpine/passes/block_scaling.h"
#include "ulpine/passes/flatten.h"
#include "ulpine/passes/helpers.h"
#include "ulpine/passes/retype.h"
#include "ulpine/types/codes.h"

namespace ulpine {
namespace {

template <typename Test>
bool handles_any_type(const Instruction& op, Test test) {
  const auto holds = [&](const Instruction* value) {
    return std::ranges::any_of(value->shape.leaves(), test, &Shape::type);
  };
  return holds(&op) || std::ranges::any_of(op.operands, holds);
}

// JAX sends these as long series, whose steps were chosen for one type.
bool is_step_of_special_function(const Instruction& op) {
  constexpr auto kExpanded = std::to_array<std::string_view>(
      {"digamma", "erf_inv", "erfc", "lgamma", "nextafter", "polygamma", "zeta"});
  const std::string name = op_name_of(op);
  return std::ranges::count(kExpanded, name.substr(name.rfind('/') + 1)) > 0;
}

// Hardware takes scaled blocks into a product, and gives plain sums.
bool multiplies_blocks(const Instruction& op) {
  return op.is(Op::dot) || op.is(Op::ragged_dot) || op.is(Op::convolution);
}

// Blocks run along the dimension that a product sums over, and otherwise along the last.
int64_t block_axis(const Instruction& op, int64_t position) {
  if (const auto* conv = std::get_if<ConvolutionAttrs>(&op.attributes)) {
    return position == 0 ? conv->input_feature : conv->kernel_input;
  }
  const auto* dot = std::get_if<DotAttrs>(&op.attributes);
  if (dot == nullptr || dot->lhs_contracting.empty()) return -1;
  return (position % 2 == 0 ? dot->lhs_contracting : dot->rhs_contracting).back();
}

// The value in every element of `op`, if that is a constant.
std::optional<double> uniform_float(const Instruction* op) {
  while (op->is(Op::broadcast) || op->is(Op::convert)) op = op->operand(0);
  if (!op->is(Op::constant) || !op->type().is_float() || op->shape.size() != 1) return std::nullopt;
  return decode_double(op->type(), op->literal().code(0));
}

// An infinity that a program spells, as in a mask or at the start of a maximum, stands for the most
// extreme value. Converting it to a format that has none would give NaN.
Expr saturate_infinite_constant(Expr x, ElementType element) {
  const std::optional<double> value = uniform_float(x.op());
  if (!value || !std::isinf(*value) || element.has_infinity()) return x;
  return x.like(*value > 0 ? element.max_finite() : element.lowest_finite());
}

Expr round_to_format(Expr x, const BlockFormat& format, int64_t axis = -1) {
  if (!format.scale && format.element.is_float()) return x.to(format.element).to(x.type());
  const bool fills_no_block = x.shape().rank() == 0 || uniform_float(x.op());
  if (x.shape().size() == 0 || (format.scale && fills_no_block)) return x;
  return round_to(x, {.format = format, .axis = axis, .saturate = true});
}

// The value of the policy attribute in `{name="text",other={...}}`.
std::optional<std::string> policy_text_of(const Instruction& op) {
  const std::string* attributes = op.annotations.find("frontend_attributes");
  if (attributes == nullptr || attributes->find(kPolicyAttribute) == std::string::npos) return {};
  std::optional<std::string> text;
  Scanner scanner(*attributes, "frontend_attributes");
  scanner.list("{", "}", [&] {
    const bool is_policy = scanner.word("a name") == kPolicyAttribute;
    scanner.expect("=");
    const std::string_view value = scanner.raw_value();
    if (is_policy) text = Scanner(value, kPolicyAttribute).quoted();
  });
  return text;
}

bool carries_policies(const Module& module) {
  return std::ranges::any_of(module.computations(), [](const Computation* computation) {
    return std::ranges::any_of(computation->instructions(), [](const Instruction* op) {
      return policy_text_of(*op).has_value();
    });
  });
}

}  // namespace

bool takes_format(const Instruction& op) {
  const OpKind kind = kind_of(op.op);
  if (kind == OpKind::source || kind == OpKind::movement || kind == OpKind::plumbing) return false;
  if (op.is(Op::rng) || (!can_retype(op.op) && !is_indivisible_call(op))) return false;
  return handles_any_type(op, &ElementType::is_float) &&
         !handles_any_type(op, &ElementType::is_complex) && !is_step_of_special_function(op);
}

FormattedOp::FormattedOp(const Instruction& op, const FormatPolicy& policy)
    : op_(&op),
      policy_(&policy),
      scope_(scope_in(op_name_of(op))),
      takes_format_(takes_format(op)) {}

std::optional<BlockFormat> FormattedOp::format_of(ElementType type) const {
  return takes_format_ ? policy_->format_for(scope_, op_->op, type) : std::nullopt;
}

bool FormattedOp::changes() const {
  return takes_format_ &&
         handles_any_type(*op_, [&](ElementType type) { return format_of(type).has_value(); });
}

// Other formats have no arithmetic, so the op runs in its own types between roundings.
bool FormattedOp::computes_in(const BlockFormat& format) const {
  return !format.scale && format.element.is_float() && can_retype(op_->op);
}

Expr FormattedOp::rounded_operand(Expr operand, int64_t position) const {
  const std::optional<BlockFormat> format = format_of(operand.type());
  return format ? round_to_format(operand, *format, block_axis(*op_, position)) : operand;
}

Instruction* FormattedOp::build(Builder& b, Instructions operands) const {
  for (int64_t i = 0; i < std::ssize(operands); ++i) {
    const Expr operand(b, operands[i]);
    const std::optional<BlockFormat> format = format_of(operand.type());
    if (!format) continue;
    operands[i] = computes_in(*format) ? saturate_infinite_constant(operand, format->element).op()
                                       : rounded_operand(operand, i).op();
  }
  const TypePolicy arithmetic = [&](const Instruction&, int64_t, ElementType type) {
    const std::optional<BlockFormat> format = format_of(type);
    return format && computes_in(*format) ? format->element : type;
  };
  Instruction* result = build_retyped(b, *op_, std::move(operands), arithmetic);
  return multiplies_blocks(*op_) ? result : round_results(b, result);
}

Instruction* FormattedOp::round_results(Builder& b, Instruction* value) const {
  if (value->shape.is_tuple()) {
    Instructions elements = elements_of(b, value);
    for (Instruction*& element : elements) element = round_results(b, element);
    return b.tuple(std::move(elements));
  }
  const std::optional<BlockFormat> format = format_of(value->type());
  return format && !computes_in(*format) ? round_to_format({b, value}, *format).op() : value;
}

bool apply_format_policies(Module& module) {
  if (!carries_policies(module)) return false;
  std::map<std::string, FormatPolicy> policies;
  const auto apply = [&](Builder& b, Instruction& op) -> Instruction* {
    const std::optional<std::string> text = policy_text_of(op);
    if (!text) return nullptr;
    if (!policies.contains(*text)) policies.emplace(*text, FormatPolicy::parse(*text));
    const FormattedOp formatted(op, policies.at(*text));
    return formatted.changes() ? formatted.build(b, op.operands) : nullptr;
  };
  for (Computation* computation : flatten_calls(module)) rewrite(*computation, apply);
  module.remove_unreachable_computations();
  for (const Computation* computation : module.computations()) {
    for (Instruction* op : computation->instructions()) {
      if (policy_text_of(*op)) op->annotations.erase("frontend_attributes");
    }
  }
  return true;
}

}  // namespace ulpine
