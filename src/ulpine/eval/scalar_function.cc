#include "ulpine/eval/scalar_function.h"

#include <algorithm>
#include <array>

#include "ulpine/eval/evaluator.h"
#include "ulpine/eval/scalar.h"

namespace ulpine::eval {
namespace {

bool runs_on_elements(const Computation& computation) {
  return std::ranges::all_of(computation.instructions(), [&](const Instruction* op) {
    if (op->is(Op::tuple)) return op == computation.root;
    return op->shape.is_array() && op->shape.rank() == 0 &&
           (op->is(Op::parameter) || op->is(Op::constant) || is_elementwise(op->op));
  });
}

}  // namespace

ScalarFunction::ScalarFunction(const Computation& computation)
    : computation_(&computation),
      is_elementwise_(runs_on_elements(computation)),
      values_(computation.size()) {}

std::span<const Element> ScalarFunction::operator()(std::span<const Element> arguments) {
  results_.clear();
  if (is_elementwise_) {
    run_on_elements(arguments);
  } else {
    run_on_literals(arguments);
  }
  return results_;
}

void ScalarFunction::run_on_elements(std::span<const Element> arguments) {
  for (const Instruction* op : computation_->instructions()) {
    if (op->is(Op::parameter)) {
      values_[op->id] = arguments[op->index()];
    } else if (op->is(Op::constant)) {
      values_[op->id] = element_at(op->literal(), 0);
    } else if (op->is(Op::tuple)) {
      for (const Instruction* result : op->operands) results_.push_back(values_[result->id]);
    } else {
      std::array<Element, 3> operands;
      std::ranges::transform(op->operands, operands.begin(),
                             [&](const Instruction* operand) { return values_[operand->id]; });
      values_[op->id] = eval::apply(*op, operands);
    }
  }
  if (!computation_->root->is(Op::tuple)) results_.push_back(values_[computation_->root->id]);
}

void ScalarFunction::run_on_literals(std::span<const Element> arguments) {
  std::vector<Literal> scalars;
  for (const Instruction* parameter : computation_->parameters()) {
    scalars.push_back(filled_array(parameter->shape, arguments[parameter->index()]));
  }
  for (const Literal& leaf : evaluate(*computation_, scalars).leaves()) {
    results_.push_back(element_at(leaf, 0));
  }
}

}  // namespace ulpine::eval
