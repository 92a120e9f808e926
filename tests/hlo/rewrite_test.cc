#include "ulpine/hlo/rewrite.h"

#include <gtest/gtest.h>

#include "ulpine/hlo/text.h"
#include "ulpine/hlo/verifier.h"

namespace ulpine {
namespace {

void expect_rewrite(std::string_view before, std::string_view after, const Rewriter& rewriter) {
  const auto module = parse_hlo(before);
  EXPECT_EQ(rewrite(*module, rewriter), before != after);
  verify(*module);
  EXPECT_EQ(to_string(*module), to_string(*parse_hlo(after)));
}

Instruction* cancel_negations(Builder& /*builder*/, Instruction& op) {
  if (!op.is(Op::negate) || !op.operand(0)->is(Op::negate)) return nullptr;
  return op.operand(0)->operand(0);
}

TEST(Rewrite, RemovesDeadCodeButNotSideEffects) {
  expect_rewrite(R"(x = f32[] parameter(0)
                    unused = f32[] parameter(1)
                    a = f32[] negate(x)
                    b = f32[] negate(a)
                    r = f32[2] rng(b, b), distribution=rng_uniform
                    ROOT c = f32[] abs(b))",
                 R"(x = f32[] parameter(0)
                    unused = f32[] parameter(1)
                    r = f32[2] rng(x, x), distribution=rng_uniform
                    ROOT c = f32[] abs(x))",
                 cancel_negations);
}

TEST(Rewrite, DropsWhatWasBuiltInVain) {
  constexpr std::string_view text = "x = f32[] parameter(0)  y = f32[] abs(x)";
  expect_rewrite(text, text, [](Builder& builder, Instruction& op) -> Instruction* {
    builder.unary(Op::floor, &op);
    return nullptr;
  });
}

TEST(Rewrite, MovesControlEdgesAndMetadata) {
  expect_rewrite(R"(x = f32[] parameter(0)
                    a = f32[] abs(x)
                    b = f32[] ceil(x), control-predecessors={a}, metadata={op_name="b"}
                    c = f32[] add(a, x), control-predecessors={b})",
                 R"(x = f32[] parameter(0)
                    a = f32[] abs(x)
                    floor = f32[] floor(x), control-predecessors={a}, metadata={op_name="b"}
                    c = f32[] add(a, x), control-predecessors={floor})",
                 [](Builder& builder, Instruction& op) {
                   return op.is(Op::ceil) ? builder.unary(Op::floor, op.operand(0)) : nullptr;
                 });
}

TEST(Rewrite, KeepsAnInstructionThatItsReplacementUses) {
  expect_rewrite("x = f32[] parameter(0)  y = f32[] abs(x)",
                 "x = f32[] parameter(0)  floor = floor(x)  y = abs(floor)  floor.1 = floor(y)",
                 [](Builder& builder, Instruction& op) { return builder.unary(Op::floor, &op); });
}

TEST(Rewrite, HandlesALongChain) {
  Module module;
  module.entry = module.add_computation("main");
  Builder builder(*module.entry);
  Instruction* value = builder.parameter(Shape(F32, {2}));
  for (int i = 0; i < 50'001; ++i) value = builder.unary(Op::negate, value);
  module.entry->root = value;
  const auto copy = parse_hlo(to_string(module))->clone();
  EXPECT_TRUE(rewrite(*copy, cancel_negations));
  EXPECT_EQ(copy->entry->size(), 2);
}

constexpr std::string_view kDiamond = R"(
  leaf { x = f32[] parameter(0)  y = f32[] rng(x, x), distribution=rng_uniform }
  left { x = f32[] parameter(0)  y = f32[] call(x), to_apply=leaf }
  x = f32[] parameter(0)
  a = f32[] call(x), to_apply=left
  b = f32[] call(a), to_apply=leaf)";

TEST(Module, ListsAndCopiesEachComputationOnceAfterItsCallees) {
  const auto module = parse_hlo(kDiamond)->clone();
  verify(*module);
  std::vector<std::string> names;
  for (const Computation* computation : module->computations()) names.push_back(computation->name);
  EXPECT_EQ(names, std::vector<std::string>({"leaf", "left", "main"}));
  EXPECT_TRUE(module->entry->instructions()[1]->has_side_effect());
}

TEST(Verifier, RefusesRecursionAndUseBeforeDefinition) {
  const auto recursive = parse_hlo(kDiamond);
  recursive->entry->root->called[0] = recursive->entry;
  EXPECT_THROW(verify(*recursive), InvalidInput);

  const auto unordered = parse_hlo(kDiamond);
  unordered->entry->instructions()[1]->operands[0] = unordered->entry->root;
  EXPECT_THROW(verify(*unordered), InvalidInput);
}

}  // namespace
}  // namespace ulpine
