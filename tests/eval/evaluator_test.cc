// What the evaluator must do where no outside oracle can say: the numerics promise, and the ops
// that JAX does not emit. The values are worked out from each op's definition.
#include <gmock/gmock.h>

#include <map>

#include "support/check.h"
#include "ulpine/hlo/builder.h"

namespace ulpine::test {
namespace {

struct Example {
  const char* name;
  const char* instructions;
  std::vector<double> expected;  // The leaves of the result, one after another.
};

constexpr const char* kComputations = R"(
  sum { a = bf16[] parameter(0)  b = bf16[] parameter(1)  ROOT r = bf16[] add(b, a) }
  difference { a = bf16[] parameter(0)  b = bf16[] parameter(1)  ROOT r = bf16[] subtract(a, b) }
  called_difference {
    a = bf16[] parameter(0)  b = bf16[] parameter(1)
    ROOT r = bf16[] call(a, b), to_apply=difference
  }
  less { a = s2[] parameter(0)  b = s2[] parameter(1)  ROOT r = pred[] compare(a, b), direction=LT }
)";

const double kNan = std::nan("");

const Example kExamples[] = {
    {"each_op_rounds",
     R"(x = bf16[] constant(256)  one = bf16[] constant(1)  y = bf16[] add(x, one)
        ROOT r = f32[] convert(y))",
     {256}},
    {"subnormals_are_kept", "x = f32[] constant(1e-45)  ROOT r = f32[] add(x, x)", {0x1p-148}},
    {"sums_round_once",
     R"(x = bf16[4] constant({1, 1, 1, 1})  i = bf16[] constant(256)
        ROOT r = bf16[] reduce(x, i), dimensions={0}, to_apply=sum)",
     {260}},
    {"other_reducers_round_as_written",
     R"(x = bf16[4] constant({-1, -1, -1, 2})  i = bf16[] constant(256)
        ROOT r = bf16[] reduce(x, i), dimensions={0}, to_apply=called_difference)",
     {254}},
    {"scattered_sums_round_once",
     R"(x = bf16[2] constant({256, 7})  i = u8[3] constant({0, 255, 0})
        u = bf16[3] constant({1, 1, 1})
        ROOT r = bf16[2] scatter(x, i, u), update_window_dims={}, inserted_window_dims={0},
            scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum)",
     {258, 7}},
    {"dots_round_once",
     R"(x = f8e4m3fn[3] constant({4, 1, 1})
        ROOT r = f8e4m3fn[] dot(x, x), lhs_contracting_dims={0}, rhs_contracting_dims={0})",
     {18}},
    {"narrow_integer_dots_widen",
     R"(x = s4[2] constant({-8, 7})  y = u4[2] constant({15, 1})
        ROOT r = s32[] dot(x, y), lhs_contracting_dims={0}, rhs_contracting_dims={0})",
     {-113}},
    {"maximum_and_minimum",
     R"(a = f32[4] constant({-0, 0, nan, 1})  b = f32[4] constant({0, -0, 1, nan})
        high = f32[4] maximum(a, b)  low = f32[4] minimum(a, b)
        ROOT r = (f32[4], f32[4]) tuple(high, low))",
     {0, 0, kNan, kNan, -0.0, -0.0, kNan, kNan}},
    {"narrow_integers_wrap",
     R"(a = s4[3] constant({-8, 7, -7})  b = s4[3] constant({-1, 0, 4})
        q = s4[3] divide(a, b)  h = s4[3] mulhi(a, b)  s = s4[3] shift-right-logical(a, b)
        ROOT r = (s4[3], s4[3], s4[3]) tuple(q, h, s))",
     {-8, -1, -1, 0, 0, -2, 0, 7, 0}},
    {"reduce_precision_to_the_same_fields_does_nothing",
     R"(x = f8e4m3fn[2] constant({448, 0.001953125})
        ROOT r = f8e4m3fn[2] reduce-precision(x), exponent_bits=4, mantissa_bits=3)",
     {448, 0x1p-9}},
    {"stochastic_convert",
     R"(x = f32[3] constant({1.25, 1.25, -1.25})
        bits = u32[3] constant({3221225471, 3221225472, 3221225472})
        ROOT r = s8[3] stochastic-convert(x, bits))",
     {1, 2, -2}},
    {"sub_byte_sort",
     "x = s2[5] constant({1, -2, 0, -1, 1})  ROOT r = s2[5] sort(x), dimensions={0}, to_apply=less",
     {-2, -1, 0, 1, 1}},
    {"smallest_k",
     R"(x = f32[4] constant({2, 0, -0, 0})
        ROOT r = (f32[3], s32[3]) topk(x), k=3, largest=false)",
     {-0.0, 0, 0, 2, 1, 3}},
    {"map",
     R"(a = bf16[2] constant({5, 7})  b = bf16[2] constant({1, 2})
        ROOT r = bf16[2] map(a, b), dimensions={0}, to_apply=difference)",
     {4, 5}},
    {"bitcast_follows_layouts",
     "x = f32[2,3]{1,0} constant({{1, 2, 3}, {4, 5, 6}})  ROOT r = f32[3,2]{0,1} bitcast(x)",
     {1, 4, 2, 5, 3, 6}},
    {"reversed_convolution",
     R"(x = f32[1,1,3] constant({{{1, 2, 3}}})  k = f32[1,1,2] constant({{{10, 1}}})
        ROOT r = f32[1,1,2] convolution(x, k), window={size=2 rhs_reversal=1},
            dim_labels=bf0_oi0->bf0)",
     {21, 32}},
    {"ragged_rows",
     R"(x = f32[4,1] constant({{1}, {2}, {3}, {4}})  n = s32[3] constant({1, 0, 2})
        w = f32[3,1,1] constant({{{10}}, {{nan}}, {{100}}})
        ROOT r = f32[4,1] ragged-dot(x, w, n), lhs_contracting_dims={1}, rhs_contracting_dims={1},
            lhs_ragged_dims={0}, rhs_group_dims={0})",
     {10, 200, 300, 0}},
    {"ragged_depth",
     R"(x = f32[1,4] constant({{1, 2, 3, 4}})  n = s32[2] constant({1, 2})
        w = f32[4,1] constant({{1}, {10}, {100}, {1000}})
        ROOT r = f32[2,1,1] ragged-dot(x, w, n), lhs_contracting_dims={1}, rhs_contracting_dims={0},
            lhs_ragged_dims={1})",
     {1, 320}},
    {"scaled_dot",
     R"(x = f4e2m1fn[1,4] constant({{1, 2, 3, 4}})  s = f8e8m0fnu[1,2] constant({{0.5, 16}})
        w = bf16[1,4] constant({{1, 1, 1, 2}})  t = bf16[] constant(2)
        ROOT r = f32[1,1] scaled-dot(x, w, s, t), lhs_contracting_dims={1}, rhs_contracting_dims={1})",
     {355}},
    {"batch_norm_training",
     R"(x = f32[2,1] constant({{1}, {7}})  s = f32[1] constant({8})  o = f32[1] constant({1})
        ROOT r = (f32[2,1], f32[1], f32[1]) batch-norm-training(x, s, o), epsilon=7, feature_index=1)",
     {-5, 7, 4, 9}},
    {"batch_norm_grad",
     R"(x = f32[2,1] constant({{1}, {7}})  s = f32[1] constant({8})  m = f32[1] constant({4})
        v = f32[1] constant({9})  g = f32[2,1] constant({{0}, {4}})
        ROOT r = (f32[2,1], f32[1], f32[1]) batch-norm-grad(x, s, m, v, g), epsilon=7,
            feature_index=1)",
     {-1.75, 1.75, 3, 4}},
    {"one_device_reduces_to_itself",
     "x = bf16[2] constant({3, 4})  ROOT r = bf16[2] all-reduce(x), replica_groups={}, "
     "to_apply=sum",
     {3, 4}},
};

class Examples : public testing::TestWithParam<Example> {
 protected:
  static std::string text() {
    return fmt::format("HloModule m {} ENTRY main {{ {} }}", kComputations,
                       GetParam().instructions);
  }
};

TEST_P(Examples, Evaluate) {
  const Literal result = evaluate_text(text());
  auto next = GetParam().expected.begin();
  for (const Literal& leaf : result.leaves()) {
    ASSERT_LE(leaf.size(), GetParam().expected.end() - next);
    EXPECT_TRUE(matches(leaf, make_literal(leaf.shape(), {next, next + leaf.size()})));
    next += leaf.size();
  }
  EXPECT_TRUE(next == GetParam().expected.end());
}

// The constants become parameters, so that the compiler cannot fold them with the evaluator.
TEST_P(Examples, Compile) {
  const auto module = parse_hlo(text());
  Computation* with_parameters = module->add_computation("with_parameters");
  Builder builder(*with_parameters);
  CheckOptions options;
  Instructions copies;
  for (const Instruction* op : module->entry->instructions()) {
    if (op->is(Op::constant)) {
      options.arguments.push_back(op->literal());
      copies.push_back(builder.parameter(op->shape));
      continue;
    }
    Instructions operands;
    for (const Instruction* operand : op->operands) operands.push_back(copies[operand->id]);
    copies.push_back(builder.clone(*op, op->shape, operands));
  }
  with_parameters->root = copies[module->entry->root->id];
  module->entry = with_parameters;
  EXPECT_TRUE(compiles_correctly(to_string(*module), options));
}

INSTANTIATE_TEST_SUITE_P(Evaluator, Examples, testing::ValuesIn(kExamples),
                         [](const auto& example) { return example.param.name; });

TEST(Evaluator, SortsToAPermutationWhateverTheComparator) {
  const Literal sorted = evaluate_text(R"(HloModule m
    always { a = s32[] parameter(0)  b = s32[] parameter(1)  ROOT r = pred[] constant(true) }
    ENTRY main {
      x = s32[100] iota(), iota_dimension=0
      ROOT r = s32[100] sort(x), dimensions={0}, to_apply=always
    })");
  Dims values;
  for (int64_t i = 0; i < sorted.size(); ++i)
    values.push_back(static_cast<int64_t>(sorted.code(i)));
  EXPECT_TRUE(std::ranges::is_permutation(values, dims_between(0, 100)));
}

TEST(Evaluator, DrawsUniformValuesBelowTheUpperBound) {
  const Literal draws = evaluate_text(R"(
    low = f8e5m2[] constant(1)  high = f8e5m2[] constant(2)
    ROOT r = f8e5m2[4000] rng(low, high), distribution=rng_uniform)");
  std::map<double, int> counts;
  for (int64_t i = 0; i < draws.size(); ++i) ++counts[decode_double(F8E5M2, draws.code(i))];
  EXPECT_THAT(counts, testing::ElementsAre(testing::Key(1), testing::Key(1.25), testing::Key(1.5),
                                           testing::Key(1.75)));
  for (const auto& [value, count] : counts) EXPECT_NEAR(count, 1000, 150);
}

TEST(Evaluator, RunsLongChains) {
  std::string text = "x0 = s32[] constant(0)  one = s32[] constant(1)\n";
  for (int i = 0; i < 50000; ++i) text += fmt::format("x{} = s32[] add(x{}, one)\n", i + 1, i);
  EXPECT_EQ(evaluate_text(text).code(0), 50000U);
}

TEST(Matches, TellsValuesApart) {
  const auto scalar = [](double value) { return Literal::scalar(BF16, value); };
  EXPECT_TRUE(matches(scalar(kNan), scalar(-kNan)));
  EXPECT_FALSE(matches(scalar(0.0), scalar(-0.0)));
  EXPECT_FALSE(matches(scalar(1), Literal::scalar(F16, 1)));
  EXPECT_TRUE(matches(scalar(260), scalar(256), {.ulps = 2}));
  EXPECT_FALSE(matches(scalar(262), scalar(256), {.ulps = 2}));
  EXPECT_FALSE(matches(scalar(HUGE_VAL), scalar(BF16.max_finite()), {.ulps = 2}));
  EXPECT_FALSE(matches(scalar(kNan), scalar(1), {.absolute = HUGE_VAL}));
}

}  // namespace
}  // namespace ulpine::test
