#include "ulpine/passes/specialize.h"

#include "ulpine/hlo/rewrite.h"
#include "ulpine/passes/canonicalize.h"
#include "ulpine/passes/helpers.h"
#include "ulpine/passes/simplify.h"

namespace ulpine {

std::unique_ptr<Module> specialize(const Computation& source, const Dims& results,
                                   const Dims& zeroed) {
  auto module = std::make_unique<Module>();
  const auto body = [&](Builder& b, Instructions arguments) {
    for (const int64_t number : zeroed) arguments[number] = zeros(b, arguments[number]->shape);
    return b.tuple(pick(elements_of(b, inline_on_first(b, source, arguments)), results));
  };
  module->entry = build_computation(*module, source.name, parameter_shapes(source), body);
  remove_empty_arrays(*module);
  // Each round folds one more level of nested conditionals.
  constexpr int kMaxRounds = 4;
  for (int round = 0; round < kMaxRounds; ++round) {
    if (!simplify(*module)) break;
  }
  share_common_subexpressions(*module);
  remove_dead_code(*module->entry);
  return module;
}

std::vector<Shape> parameter_shapes(const Computation& computation) {
  std::vector<Shape> shapes;
  for (const Instruction* parameter : computation.parameters()) shapes.push_back(parameter->shape);
  return shapes;
}

Dims parameters_read(const Computation& computation) {
  const std::vector<Instructions> users = find_users(computation);
  Dims numbers;
  for (const Instruction* parameter : computation.parameters()) {
    if (!users[parameter->id].empty()) numbers.push_back(parameter->index());
  }
  return numbers;
}

Instruction* inline_on_first(Builder& b, const Computation& callee, Instructions arguments) {
  for (size_t i = arguments.size(); i < callee.parameters().size(); ++i) {
    arguments.push_back(zeros(b, callee.parameters()[i]->shape));
  }
  return b.inline_call(*b.module().add_copy(callee), arguments);
}

}  // namespace ulpine
