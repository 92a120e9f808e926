// sort and topk: the pass that finds their keys, and the compiled programs.
#include "support/check.h"
#include "ulpine/hlo/verifier.h"
#include "ulpine/passes/sort_keys.h"

namespace ulpine {
namespace {

using test::Values;

// The bodies of comparators. Operand 0 gives a0 and b0, of the type $T, and so on.
constexpr const char* kLess = "ROOT r = pred[] compare(a0, b0), direction=LT";
constexpr const char* kGreater = "ROOT r = pred[] compare(b0, a0), direction=LT";
constexpr const char* kTotal = "ROOT r = pred[] compare(a0, b0), direction=GT, type=TOTALORDER";
// As JAX sorts: the zeros tie, and NaNs come last.
constexpr const char* kNumPy = R"(
    zero = $T[] constant(0)
    nan = $T[] constant(nan)
    az = pred[] compare(a0, zero), direction=EQ
    an = pred[] compare(a0, a0), direction=NE
    as = $T[] select(az, zero, a0)
    a = $T[] select(an, nan, as)
    bz = pred[] compare(b0, zero), direction=EQ
    bn = pred[] compare(b0, b0), direction=NE
    bs = $T[] select(bz, zero, b0)
    b = $T[] select(bn, nan, bs)
    ROOT r = pred[] compare(a, b), direction=LT, type=TOTALORDER)";
constexpr const char* kMagnitude = R"(
    a = $T[] abs(a0)
    b = $T[] abs(b0)
    ROOT r = pred[] compare(a, b), direction=LT)";
constexpr const char* kOrChain = R"(
    less = pred[] compare(a0, b0), direction=LT
    tie = pred[] compare(a0, b0), direction=EQ
    next = pred[] compare(a1, b1), direction=GT
    both = pred[] and(tie, next)
    ROOT r = pred[] or(less, both))";
constexpr const char* kSelectChain = R"(
    less = pred[] compare(a0, b0), direction=LT
    differ = pred[] compare(b0, a0), direction=NE
    next = pred[] compare(a1, b1), direction=LT
    ROOT r = pred[] select(differ, less, next))";
// These have no keys. The first is an order all the same.
constexpr const char* kNotGreaterOrEqual = R"(
    no = pred[] compare(a0, b0), direction=GE
    ROOT r = pred[] not(no))";
constexpr const char* kLopsided = R"(
    a = $T[] negate(a0)
    ROOT r = pred[] compare(a, b0), direction=LT)";
constexpr const char* kTieOnAnotherKey = R"(
    less = pred[] compare(a0, b0), direction=LT
    tie = pred[] compare(a1, b1), direction=EQ
    next = pred[] compare(a1, b1), direction=GT
    both = pred[] and(tie, next)
    ROOT r = pred[] or(less, both))";

struct SortCase {
  const char* comparator;
  std::vector<const char*> types;
  const char* sizes;
  int dim = 0;
  Values values = Values::special;
};

const SortCase kKeyedSorts[] = {
    {kLess, {"u32"}, "5,3", 1},
    {kLess, {"s32"}, "1030,70", 1},
    {kGreater, {"s64"}, "300"},
    {kLess, {"u64"}, "7,19", 1},
    {kGreater, {"u8"}, "3,40,2", 1},
    {kLess, {"s4"}, "33,3"},
    {kLess, {"pred", "s32"}, "50"},
    {kTotal, {"f32"}, "2,500", 1},
    {kTotal, {"f64"}, "90"},
    {kTotal, {"f8e5m2"}, "400"},
    {kTotal, {"f8e4m3fnuz", "s32"}, "400"},
    {kTotal, {"f8e8m0fnu"}, "100"},
    {kTotal, {"f6e2m3fn", "u2"}, "9,31", 1},
    {kLess, {"f32", "s32"}, "200", 0, Values::small_integers},
    {kLess, {"f4e2m1fn", "s32"}, "99"},
    {kNumPy, {"f32"}, "3,100", 1},
    {kNumPy, {"f32"}, "2048,8", 1},
    {kNumPy, {"f32"}, "2048,8", 1, Values::ordinary},
    {kNumPy, {"bf16", "s32"}, "6,64", 1},
    {kNumPy, {"f64", "c64"}, "120,2"},
    {kMagnitude, {"s16"}, "80", 0, Values::small_integers},
    {kOrChain, {"s8", "f16", "f32"}, "150", 0, Values::small_integers},
    {kOrChain, {"s64", "u64", "s32"}, "150"},
    {kSelectChain, {"f32", "s32", "u16"}, "4,45", 1, Values::small_integers},
    {kLess, {"f32", "s32"}, "4,1", 1},
    {kLess, {"f32"}, "4,0", 0},
};

const SortCase kOtherSorts[] = {
    {kNotGreaterOrEqual, {"bf16", "s32"}, "3,77,2", 1, Values::small_integers},
    {kNotGreaterOrEqual, {"f6e3m2fn", "s4", "pred"}, "5,41", 1},
    {kLopsided, {"s32", "f64"}, "130"},
    {kTieOnAnotherKey, {"s32", "u8"}, "60", 0, Values::small_integers},
};

std::string sort_text(const SortCase& sort) {
  std::string scalars, arrays, operands, shapes;
  for (size_t i = 0; i < sort.types.size(); ++i) {
    const std::string shape = fmt::format("{}[{}]", sort.types[i], sort.sizes);
    scalars += fmt::format("a{0} = {1}[] parameter({2})\nb{0} = {1}[] parameter({3})\n", i,
                           sort.types[i], 2 * i, 2 * i + 1);
    arrays += fmt::format("x{0} = {1} parameter({0})\n", i, shape);
    operands += fmt::format("{}x{}", i > 0 ? ", " : "", i);
    shapes += (i > 0 ? ", " : "") + shape;
  }
  std::string body = sort.comparator;
  for (size_t at = 0; (at = body.find("$T")) != std::string::npos;) {
    body.replace(at, 2, sort.types[0]);
  }
  return fmt::format(
      "HloModule m\norder {{\n{}{}\n}}\nENTRY main {{\n{}"
      "ROOT y = {} sort({}), dimensions={{{}}}, is_stable=true, to_apply=order\n}}",
      scalars, body, arrays, sort.types.size() > 1 ? "(" + shapes + ")" : shapes, operands,
      sort.dim);
}

// Whether the pass leaves only what the runtime's quick paths take.
bool becomes_words(const std::string& text) {
  const std::unique_ptr<Module> module = parse_hlo(text);
  sort_by_keys(*module);
  verify(*module);
  for (const Computation* computation : module->computations()) {
    for (const Instruction* op : computation->instructions()) {
      if (op->is(Op::sort) && !is_word_sort(*op)) return false;
      if (op->is(Op::topk) && !is_word_topk(*op)) return false;
    }
  }
  return true;
}

// NaNs must keep their bits too, which test::matches does not ask.
testing::AssertionResult gives_the_evaluators_bits(const std::string& text, Values values) {
  std::unique_ptr<Module> module = parse_hlo(text);
  const std::vector<Literal> arguments = test::random_arguments(*module->entry, values);
  const Literal want = evaluate(*module->entry, arguments);
  const Literal got = compile(std::move(module))->run(arguments);
  if (got == want) return testing::AssertionSuccess();
  return testing::AssertionFailure() << test::matches(got, want).message() << "\n" << text;
}

TEST(Sort, ByKeys) {
  for (const SortCase& sort : kKeyedSorts) {
    EXPECT_TRUE(becomes_words(sort_text(sort))) << sort_text(sort);
    EXPECT_TRUE(gives_the_evaluators_bits(sort_text(sort), sort.values));
  }
}

TEST(Sort, ByAnyComparator) {
  for (const SortCase& sort : kOtherSorts) {
    EXPECT_FALSE(becomes_words(sort_text(sort))) << sort_text(sort);
    EXPECT_TRUE(gives_the_evaluators_bits(sort_text(sort), sort.values));
  }
}

TEST(Sort, RowsOfEveryShortLength) {
  for (const char* type : {"u32", "u64"}) {
    for (const int length : {2, 3, 4, 7, 8, 9, 16, 17, 31, 32, 33, 64, 65}) {
      const std::string sizes = fmt::format("20,{}", length);
      EXPECT_TRUE(
          gives_the_evaluators_bits(sort_text({kLess, {type}, sizes.c_str(), 1}), Values::special));
    }
  }
}

TEST(TopK, MatchesTheEvaluator) {
  const std::tuple<const char*, int, int> cases[] = {
      {"f32", 8, 2},     {"f32", 33, 1},  {"f32", 1000, 5},    {"f32", 3000, 200}, {"f32", 90, 90},
      {"bf16", 700, 24}, {"f64", 100, 7}, {"f8e4m3fn", 99, 9}, {"s32", 1000, 25},  {"u32", 200, 3},
      {"s4", 65, 4},     {"pred", 70, 6}, {"s64", 50, 3},      {"f32", 1, 1},      {"f32", 40, 0}};
  bool largest = false;
  for (const auto& [type, length, k] : cases) {
    const std::string text = fmt::format(
        "x = {0}[3,{1}] parameter(0)\nROOT y = ({0}[3,{2}], s32[3,{2}]) topk(x), k={2}, "
        "largest={3}",
        type, length, k, largest = !largest);
    EXPECT_TRUE(becomes_words(text)) << text;
    EXPECT_TRUE(gives_the_evaluators_bits(text, Values::special));
    EXPECT_TRUE(gives_the_evaluators_bits(text, Values::ordinary));
  }
}

// Every key then beats the bound.
TEST(TopK, OfAscendingRows) {
  for (const int k : {3, 40}) {
    EXPECT_TRUE(test::compiles_correctly(
        fmt::format("x = f32[1000] iota(), iota_dimension=0\n"
                    "ROOT y = (f32[{0}], s32[{0}]) topk(x), k={0}, largest=true",
                    k)));
  }
}

}  // namespace
}  // namespace ulpine
