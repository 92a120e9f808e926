// What fusion keeps out of memory. schedules_test.cc checks the kernels that it leads to.
#include "support/check.h"
#include "ulpine/passes/pipeline.h"

namespace ulpine {
namespace {

// The results of the fusions in the entry, once the evaluator has agreed with them.
std::string fused_shapes(std::string_view body, DotUnits units = {}) {
  const std::string text = fmt::format(R"(HloModule m
add {{ a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = f32[] add(a, b) }}
ENTRY main {{ zero = f32[] constant(0)  {} }})",
                                       body);
  const std::unique_ptr<Module> module = parse_hlo(text);
  optimize_for_cpu(*module, units);
  EXPECT_TRUE(
      test::computes_the_same(*parse_hlo(text), *module, {.values = test::Values::small_integers}));
  std::string shapes;
  for (const Instruction* op : module->entry->instructions()) {
    if (op->is(Op::fusion)) shapes += (shapes.empty() ? "" : " ") + to_string(op->shape);
  }
  return shapes;
}

TEST(Fusion, RunsARowNormInOneKernel) {
  EXPECT_EQ(fused_shapes(R"(x = f32[40,500] parameter(0)  e = f32[40,500] multiply(x, x)
                            s = f32[40] reduce(e, zero), dimensions={1}, to_apply=add
                            b = f32[40,500] broadcast(s), dimensions={0}  ROOT r = f32[40,500] divide(e, b))"),
            "f32[40,500]");
}

TEST(Fusion, LeavesAColumnNormInTwo) {
  EXPECT_EQ(
      fused_shapes(
          R"(x = f32[300,300] parameter(0)  s = f32[300] reduce(x, zero), dimensions={0}, to_apply=add
                            b = f32[300,300] broadcast(s), dimensions={1}  ROOT r = f32[300,300] subtract(x, b))"),
      "f32[300] f32[300,300]");
}

TEST(Fusion, NeverStoresDecodedWeights) {
  EXPECT_EQ(
      fused_shapes(
          R"(x = f32[40,64] parameter(0)  codes = s4[50,64] parameter(1)  scales = f32[50] parameter(2)
                            wide = f32[50,64] convert(codes)  spread = f32[50,64] broadcast(scales), dimensions={0}
                            w = f32[50,64] multiply(wide, spread)
                            d = f32[40,50] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={1}
                            ROOT r = bf16[40,50] convert(d))"),
      "bf16[40,50]");
}

TEST(Fusion, StoresTheNarrowFormOfASharedValue) {
  EXPECT_EQ(fused_shapes(R"(x = bf16[300,300] parameter(0)  y = bf16[300,300] multiply(x, x)
                            t = bf16[300,300] transpose(y), dimensions={1,0}  ROOT r = bf16[300,300] add(y, t))"),
            "bf16[300,300] bf16[300,300]");
}

TEST(Fusion, ReadsAStencilBeforeItsUpdate) {
  EXPECT_EQ(fused_shapes(R"(x = f32[100] parameter(0)  left = f32[98] slice(x), slice={[0:98]}
                            right = f32[98] slice(x), slice={[2:100]}  sum = f32[98] add(left, right)
                            one = s32[] constant(1)  ROOT r = f32[100] dynamic-update-slice(x, sum, one))"),
            "f32[98] f32[100]");
}

TEST(Fusion, NarrowsDotsForEveryKindOfCpu) {
  constexpr std::string_view kBytes = R"(x = s8[40,30] parameter(0)  w = s8[30,20] parameter(1)
      ROOT r = s32[40,20] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0})";
  EXPECT_EQ(fused_shapes(kBytes), "s16[40,30] s32[40,20]");
  EXPECT_EQ(fused_shapes(kBytes, {.byte_quads = true}), "(s8[40,32], s32[40]) s32[40,20]");

  constexpr std::string_view kFloats =
      R"(x = f8e4m3fn[40,30] parameter(0)  w = bf16[30,20] parameter(1)
      ROOT r = f32[40,20] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0})";
  EXPECT_EQ(fused_shapes(kFloats), "f32[40,30] f32[40,20]");
  EXPECT_EQ(fused_shapes(kFloats, {.bf16_pairs = true}), "bf16[40,30] f32[40,20]");
}

TEST(Fusion, MultipliesScaledWeightsInBf16WhereTheyFit) {
  const auto shapes_for = [](std::string_view element, std::string_view scale) {
    return fused_shapes(fmt::format(R"(x = bf16[40,32] parameter(0)  e = {}[20,32] parameter(1)
        s = {}[20] parameter(2)  wide = f32[20,32] convert(e)  step = f32[20] convert(s)
        steps = f32[20,32] broadcast(step), dimensions={{0}}  w = f32[20,32] multiply(wide, steps)
        ROOT r = f32[40,20] dot(x, w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{1}})",
                                    element, scale),
                        {.bf16_pairs = true});
  };
  EXPECT_EQ(shapes_for("f4e2m1fn", "f8e8m0fnu"), "f32[40,20]");
  EXPECT_EQ(shapes_for("f6e3m2fn", "f8e8m0fnu"), "f32[40,20]");
  EXPECT_EQ(shapes_for("f8e4m3fn", "f8e8m0fnu"), "f32[40,32] f32[40,20]");  // Too small.
  EXPECT_EQ(shapes_for("f4e2m1fn", "f16"), "f32[40,32] f32[40,20]");        // Too precise.
}

}  // namespace
}  // namespace ulpine
