// Runs ops in the formats that a policy gives them, while their inputs and outputs keep their
// types. docs/audit.md has the rules.
#pragma once

#include "ulpine/passes/expr.h"
#include "ulpine/passes/format_policy.h"

namespace ulpine {

// The frontend attribute that holds a policy's text. On a call, it holds for all that is called.
inline constexpr std::string_view kPolicyAttribute = "ulpine_retype";

// Whether an op computes on real numbers. Those that only move or convert them round nothing.
bool takes_format(const Instruction& op);

// One op of a flattened module, under a policy.
class FormattedOp {
 public:
  FormattedOp(const Instruction& op, const FormatPolicy& policy);

  // What the op uses in place of `type`, if anything.
  std::optional<BlockFormat> format_of(ElementType type) const;
  bool changes() const;

  // `operand`, at this position, as its format holds it. It keeps its type.
  Expr rounded_operand(Expr operand, int64_t position) const;
  // The op, in its formats, on operands of its own types.
  Instruction* build(Builder& b, Instructions operands) const;

 private:
  bool computes_in(const BlockFormat& format) const;
  Instruction* round_results(Builder& b, Instruction* value) const;

  const Instruction* op_;
  const FormatPolicy* policy_;
  std::string scope_;
  bool takes_format_;
};

// Applies the policies that instructions carry as attributes, and removes them.
bool apply_format_policies(Module& module);

}  // namespace ulpine
