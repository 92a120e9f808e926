// The element type converter and legalization, which share one mechanism.
#include "ulpine/passes/retype.h"

#include "passes/programs.h"
#include "ulpine/passes/legalize.h"
#include "ulpine/passes/type_converter.h"

namespace ulpine::test {
namespace {

bool bf16_to_f32(Module& module) { return convert_element_type(module, BF16, F32); }

TEST(TypeConverter, LeavesBoundariesAndBitsAlone) {
  const auto module = program(R"(
      x = $[2] parameter(0)  c = $[2] constant({1, 2})  k = token[] after-all()
      in = ($[2], token[]) infeed(k)  y = $[2] get-tuple-element(in), index=0
      out = token[] outfeed(y, k), outfeed_shape=$[2]
      f = $[2] custom-call(x), custom_call_target="foreign"  b = u16[2] bitcast-convert(f)
      w = f64[2] convert(c)  ROOT r = (u16[2], f64[2], $[2]) tuple(b, w, x))",
                              BF16);
  const std::string text = to_string(*module);
  EXPECT_FALSE(bf16_to_f32(*module));
  EXPECT_EQ(to_string(*module), text);
}

TEST(TypeConverter, WrapsEachOpAndCancelsNothing) {
  const std::pair<std::string, std::string> cases[] = {
      {"a = $[4] add(x, x)  ROOT r = $[2,2] reshape(a)",
       "convert:f32 convert:f32 add:f32 convert:bf16 convert:f32 reshape:f32 convert:bf16"},
      {"ROOT r = pred[4] is-finite(x)", "convert:f32 is-finite:pred"},
      {"ROOT r = $[4] iota(), iota_dimension=0", "iota:f32 convert:bf16"},
      {"ROOT r = ($[2], s32[2]) topk(x), k=2",
       "convert:f32 topk get-tuple-element:f32 get-tuple-element:s32 convert:bf16 tuple"},
      {"t = ($[4]) tuple(x)  ROOT r = ($[4]) opt-barrier(t)", "tuple opt-barrier"}};
  for (const auto& [body, expected] : cases) {
    const auto before = program("x = $[4] parameter(0)\n" + body, BF16);
    const auto converted = after(*before, bf16_to_f32);
    EXPECT_EQ(outline(*converted->entry), expected);
    EXPECT_TRUE(computes_the_same(*before, *converted));
    EXPECT_FALSE(convert_element_type(*before, BF16, BF16));
  }
}

TEST(TypeConverter, RewritesCalledComputationsSoAReduceRoundsAtEachStep) {
  const auto module = program(
      "x = $[300] parameter(0)  z = $[] constant(0)  ROOT r = $[] reduce(x, z), dimensions={0}, "
      "to_apply=sum",
      BF16);
  const Literal ones = make_literal(Shape(BF16, {300}), std::vector<double>(300, 1));
  EXPECT_TRUE(bf16_to_f32(*module));
  EXPECT_EQ(outline(*module->entry->root->called[0]),
            "convert:f32 convert:f32 add:f32 convert:bf16");
  EXPECT_TRUE(matches(evaluate(*module->entry, std::vector{ones}), Literal::scalar(BF16, 256)));
}

TEST(TypeConverter, MovesControlEdgesAndRemovesTheOriginals) {
  const auto module = after(*program(R"(
      a = $[] constant(0)  b = $[] constant(1)
      first = $[3] rng(a, b), distribution=rng_uniform
      ROOT second = $[3] rng(a, b), distribution=rng_uniform, control-predecessors={first})",
                                     BF16),
                            bf16_to_f32);
  Instructions draws = module->entry->instructions();
  std::erase_if(draws, [](const Instruction* op) { return !op->is(Op::rng); });
  ASSERT_EQ(draws.size(), 2);
  EXPECT_EQ(draws[0]->type(), F32);
  EXPECT_EQ(draws[1]->type(), F32);
  EXPECT_EQ(draws[1]->control_predecessors, Instructions{draws[0]});
}

TEST(TypeConverter, RefusesAnOpThatProducesTheTypeFromOthers) {
  const auto module = program(
      "x = f32[2] parameter(0)  ROOT r = $[] dot(x, x), lhs_contracting_dims={0}, "
      "rhs_contracting_dims={0}",
      BF16);
  EXPECT_THAT([&] { bf16_to_f32(*module); }, throws<Unsupported>("dot produces it"));
}

TEST(Retype, NarrowsTheOpsThatAPolicyChooses) {
  const auto before = program(R"(
      x = $[4] parameter(0)  z = $[] constant(0)  s = $[4] sine(x)
      ROOT r = $[] reduce(s, z), dimensions={0}, to_apply=sum)");
  const auto narrowed = after(*before, [](Module& module) {
    retype(module, [](const Instruction& op, int64_t, ElementType type) {
      return op.is(Op::reduce) ? F8E5M2 : type;
    });
  });
  EXPECT_EQ(outline(*narrowed->entry),
            "constant:f32 sine:f32 convert:f8e5m2 convert:f8e5m2 reduce:f8e5m2 convert:f32");
}

TEST(Retype, ConvertsNestedTuplesLeafByLeaf) {
  const auto before = program(
      "x = (s32[], ($[2], $[])) parameter(0)  ROOT r = (s32[], ($[2], $[])) opt-barrier(x)", BF16);
  const auto widened = after(*before, [](Module& module) {
    retype(module,
           [](const Instruction&, int64_t, ElementType type) { return compute_type(type); });
  });
  EXPECT_THAT(to_string(*widened),
              testing::ContainsRegex(R"(\(s32\[\], \(f32\[2\].*, f32\[\]\)\) opt-barrier)"));
  EXPECT_TRUE(computes_the_same(*before, *widened));
}

std::unique_ptr<Module> legalized(const Module& module, const Target& target) {
  auto result = after(module, [&](Module& copy) { legalize(copy, target); });
  EXPECT_TRUE(report_legalization(*result, target).empty()) << to_string(*result);
  return result;
}

TEST(Targets, WidenFloorAndCeilBeforeV6e) {
  for (const std::string op : {"floor", "ceil"}) {
    const auto module = program("x = $[65536] parameter(0)  ROOT r = $[65536] " + op + "(x)", BF16);
    for (const std::string_view name : builtin_target_names()) {
      const bool native = name == "tpu-v6e" || name == "tpu-v7";
      const auto legal = legalized(*module, builtin_target(name));
      EXPECT_EQ(outline(*legal->entry),
                native ? op + ":bf16" : "convert:f32 " + op + ":f32 convert:bf16");
      EXPECT_TRUE(computes_the_same(*module, *legal, {.arguments = {every_code(BF16)}}));
    }
  }
  EXPECT_EQ(builtin_target("tpu-v5e").lookup(Op::floor, BF16), (Verdict{Support::widened, true}));
  EXPECT_EQ(builtin_target("tpu-v5e").lookup(Op::add, BF16), (Verdict{Support::widened, false}));
}

TEST(Targets, KeepValuesWhileWidening) {
  const std::string dot =
      "ROOT r = f32[] dot(x, x), lhs_contracting_dims={0}, rhs_contracting_dims={0}";
  const std::string sum =
      "i = $[] parameter(1)  ROOT r = $[] reduce(x, i), dimensions={0}, to_apply=sum";
  const struct {
    const char* target;
    ElementType type;
    std::string body, expected;
  } cases[] = {
      {"tpu-v4", S4, "ROOT r = $[500] negate(x)", "convert:s32 negate:s32 convert:s4"},
      {"tpu-v4", BF16, "ROOT r = s2[500] convert(x)", "convert:f32 convert:s2"},
      {"tpu-v4", BF16,
       "a = f32[500] convert(x)  m = f32[500] multiply(a, a)  ROOT r = s4[500] convert(m)",
       "convert:f32 multiply:f32 convert:s32 constant:s32 broadcast:s32 maximum:s32 constant:s32 "
       "broadcast:s32 minimum:s32 convert:s4"},
      {"tpu-v6e", BF16, "ROOT r = s4[500] convert(x)", "convert:s4"},
      {"tpu-v6e", F8E4M3FN, dot, "convert:f32 convert:f32 dot:f32"},
      {"tpu-v7", F8E4M3FN, dot, "dot:f32"},
      {"tpu-v6e", BF16, sum, "reduce:bf16"},
      {"cpu", BF16, sum, "convert:f32 convert:f32 reduce:f32 convert:bf16"},
      {"cpu", BF16, "ROOT r = $[500] sort(x), dimensions={0}, to_apply=below", "sort:bf16"},
      {"cpu", BF16, "ROOT r = $[500] tanh(x)", "tanh:bf16"}};
  for (const auto& c : cases) {
    const auto module = program("x = $[500] parameter(0)\n" + c.body, c.type);
    const auto legal = legalized(*module, builtin_target(c.target));
    EXPECT_EQ(outline(*legal->entry), c.expected) << c.target;
    EXPECT_TRUE(computes_the_same(*module, *legal, {.values = Values::small_integers}));
  }
}

TEST(Targets, ReportWhatTheyWidenAndRefuse) {
  const auto module = program(
      "x = $[4] parameter(0)  a = $[4] floor(x)  b = $[4] floor(a)  ROOT c = $[4] cbrt(b)", BF16);
  const Target& target = builtin_target("tpu-v4");
  EXPECT_THAT(format_findings(report_legalization(*module, target), target),
              testing::ContainsRegex("floor +bf16 +widened to f32 \\(assumed\\) +2 +a, line "
                                     "[0-9]+\ncbrt +bf16 +refused +1 +c"));
  EXPECT_THAT([&] { legalize(*module, target); },
              throws<Unsupported>("tpu-v4 cannot run cbrt on bf16"));
}

TEST(Targets, ReadAnAuthorsTable) {
  const Target target = Target::parse(
      "\xEF\xBB\xBFname mine # A comment.\r\nlike cpu\r\nnative add: f16\r\nassumed refused dot.1 "
      ": all");
  EXPECT_EQ(target.name(), "mine");
  EXPECT_EQ(target.lookup(Op::add, F16).support, Support::native);
  EXPECT_EQ(target.lookup(Op::add, BF16).support, Support::widened);
  EXPECT_EQ(target.lookup(Op::dot, F32, 0).support, Support::native);
  EXPECT_EQ(target.lookup(Op::dot, F32, 1), (Verdict{Support::refused, true}));

  const std::pair<const char*, const char*> faults[] = {
      {"\nnative flor : bf16", "t.txt:2:8: unknown op 'flor'"},
      {"native add : bf17", "t.txt:1:14: unknown element type 'bf17'"},
      {"native add bf16", "expected 'native OPS : TYPES'"},
      {"native add :", "expected types after ':'"},
      {"native add : f16 -> f32", "for convert alone"},
      {"assumed", "expected native, widened, refused"},
      {"like tpu-v9", "the built-in ones are cpu, tpu-v4"}};
  for (const auto& fault : faults) {
    EXPECT_THAT([&] { Target::parse(fault.first, "t.txt"); }, throws<InvalidInput>(fault.second));
  }
  EXPECT_THAT([] { load_target("tpu-v9"); }, throws<InvalidInput>("neither a readable file"));
}

}  // namespace
}  // namespace ulpine::test
