// Every schedule against the evaluator, at sizes on both sides of its vectors, tiles and
// thresholds.
#include <fmt/core.h>

#include "support/check.h"

namespace ulpine {
namespace {

using Substitutions = std::vector<std::vector<std::string_view>>;

constexpr std::string_view kCombiners = R"(
add { a = $T[] parameter(0)  b = $T[] parameter(1)  ROOT r = $T[] add(a, b) }
max { a = $T[] parameter(0)  b = $T[] parameter(1)  ROOT r = $T[] maximum(a, b) }
min { a = $T[] parameter(0)  b = $T[] parameter(1)  ROOT r = $T[] minimum(a, b) }
last { a = $T[] parameter(0)  ROOT b = $T[] parameter(1) }
)";

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
}

// Checks `body` once for each row, whose entries stand for $T, $1, $2 and so on.
void check_each(std::string_view body, const Substitutions& rows,
                test::Values values = test::Values::small_integers,
                std::string_view computations = "") {
  for (const auto& row : rows) {
    std::string text =
        fmt::format("HloModule m\n{}{}\nENTRY main {{\n{}\n}}", kCombiners, computations, body);
    for (size_t i = 1; i < row.size(); ++i) replace_all(text, fmt::format("${}", i), row[i]);
    replace_all(text, "$T", row[0]);
    EXPECT_TRUE(test::compiles_correctly(text, {.values = values}));
  }
}

constexpr test::Values kSpecial = test::Values::special;

TEST(Map, CoversEverySize) {
  check_each(
      "x = $T[$1] parameter(0)  y = $T[$1] parameter(1)  m = $T[$1] multiply(x, y)  ROOT r = "
      "$T[$1] add(m, x)",
      {{"f32", "1"},
       {"bf16", "15"},
       {"f16", "33"},
       {"f8e4m3fn", "8191"},
       {"f4e2m1fn", "8193"},
       {"f4e2m1fn", "7"},
       {"f6e3m2fn", "16389"},
       {"s4", "3,11"},
       {"u2", "1029"},
       {"s1", "77"},
       {"f64", "70001"},
       {"s8", "513"},
       {"pred", "65"}},
      kSpecial);
}

TEST(Map, Broadcasts) {
  check_each(R"(x = $T[$1,$2] parameter(0)  row = $T[$2] parameter(1)  column = $T[$1] parameter(2)
                a = $T[$1,$2] broadcast(row), dimensions={1}  b = $T[$1,$2] broadcast(column), dimensions={0}
                m = $T[$1,$2] multiply(x, b)  ROOT r = $T[$1,$2] subtract(m, a))",
             {{"bf16", "37", "131"},
              {"f32", "1000", "3"},
              {"f32", "500", "2"},
              {"f16", "2", "9001"},
              {"s4", "3001", "37"},
              {"f4e2m1fn", "9", "64"},
              {"f6e2m3fn", "11", "35"},
              {"u1", "5", "43"}},
             kSpecial);
}

TEST(Map, Transposes) {
  check_each(
      "x = $T[$1,$2,$3] parameter(0)  y = $T[$3,$2,$1] parameter(1)  t = $T[$3,$2,$1] "
      "transpose(x), dimensions={2,1,0}\n"
      "ROOT r = $T[$3,$2,$1] add(t, y)",
      {{"f32", "67", "1", "45"},
       {"bf16", "32", "3", "64"},
       {"s8", "100", "2", "5"},
       {"f64", "5", "7", "99"},
       {"s4", "64", "1", "34"},
       {"s4", "33", "1", "35"},
       {"f32", "3", "1", "1000"}},
      kSpecial);
}

TEST(Map, SlicesAndReverses) {
  check_each(
      "x = $T[9,200] parameter(0)  s = $T[4,$2] slice(x), slice={[1:9:2],$1}  ROOT r = $T[4,$2] "
      "reverse(s), dimensions={$3}",
      {{"f32", "[3:100]", "97", "1"},
       {"bf16", "[1:200:2]", "100", "0"},
       {"u8", "[2:199:4]", "50", "0"},
       {"f32", "[0:200:3]", "67", "0,1"},
       {"s4", "[1:200:2]", "100", "0"},
       {"s4", "[3:70]", "67", "1"},
       {"pred", "[0:200:2]", "100", "0"},
       {"f6e2m3fn", "[5:200:7]", "28", "1"}},
      kSpecial);
}

TEST(Map, Pads) {
  check_each(
      "x = $T[5,37] parameter(0)  v = $T[] parameter(1)  ROOT r = $T[$2] pad(x, v), padding=$1",
      {{"f32", "1_1x1_1", "7,39"},
       {"bf16", "0_0x20_43", "5,100"},
       {"s4", "2_0x-3_2", "7,36"},
       {"f32", "-1_1_1x2_-2_2", "9,109"},
       {"f64", "0_0x0_1_1", "5,74"}},
      kSpecial);
}

TEST(Map, Concatenates) {
  check_each(
      "x = $T[$1] parameter(0)  y = $T[$2] parameter(1)  n = $T[$2] negate(y)  ROOT r = $T[$3] "
      "concatenate(x, n, x), dimensions={$4}",
      {{"f32", "3,5", "3,21", "3,31", "1"},
       {"bf16", "70001", "9", "140011", "0"},
       {"s4", "300,5", "300,2", "300,12", "1"},
       {"f32", "999,1", "999,1", "999,3", "1"},
       {"f4e2m1fn", "33,33", "1,33", "67,33", "0"}},
      kSpecial);
}

TEST(Map, Rolls) {
  check_each(
      R"(x = $T[70,45] parameter(0)  tail = $T[$1] slice(x), slice={$2}  head = $T[$3] slice(x), slice={$4}
                rolled = $T[70,45] concatenate(tail, head), dimensions={$5}  ROOT r = $T[70,45] subtract(rolled, x))",
      {{"f32", "1,45", "[69:70],[0:45]", "69,45", "[0:69],[0:45]", "0"},
       {"bf16", "70,42", "[0:70],[3:45]", "70,3", "[0:70],[0:3]", "1"},
       {"s4", "70,20", "[0:70],[25:45]", "70,25", "[0:70],[0:25]", "1"}},
      kSpecial);
}

TEST(Map, RollsOfWhichOnePartIsStored) {
  check_each(
      R"(x = $T[512,10] parameter(0)  a = $T[512,9] slice(x), slice={[0:512],[0:9]}  b = $T[512,8] slice(x), slice={[0:512],[0:8]}
                both = $T[512,17] concatenate(a, b), dimensions={1}  back = $T[512,17] reverse(both), dimensions={0,1}
                ROOT r = ($T[512,9], $T[512,17]) tuple(a, back))",
      {{"f32"}});
}

TEST(Map, SlicesAndUpdatesAtAnyStart) {
  check_each(R"(x = $T[12,$1] parameter(0)  i = $3[] parameter(1)  j = $3[] parameter(2)
                s = $T[3,$2] dynamic-slice(x, i, j), dynamic_slice_sizes={3,$2}  n = $T[3,$2] negate(s)
                ROOT r = $T[12,$1] dynamic-update-slice(x, n, j, i))",
             {{"f32", "40", "35", "s32"},
              {"bf16", "19", "19", "u8"},
              {"s4", "41", "37", "u4"},
              {"f6e3m2fn", "50", "17", "s64"}});
}

TEST(Map, Gathers) {
  check_each(
      "x = $T[4,$1] parameter(0)  i = $2[77,1] parameter(1)\n"
      "ROOT r = $T[77,$1] gather(x, i), offset_dims={1}, collapsed_slice_dims={0}, "
      "start_index_map={0}, index_vector_dim=1, slice_sizes={1,$1}",
      {{"f32", "1", "s32"},
       {"bf16", "3", "s64"},
       {"s4", "33", "u32"},
       {"f32", "70", "u64"},
       {"f6e2m3fn", "1", "s8"}},
      kSpecial);
}

TEST(Map, LooksUpCostlyChains) {
  check_each(
      R"(x = $T[$1] parameter(0)  y = $T[$1] parameter(1)  one = $T[] constant(1)  ones = $T[$1] broadcast(one), dimensions={}
                e = $T[$1] exponential(x)  sum = $T[$1] add(e, ones)  ratio = $T[$1] divide(x, sum)  t = $T[$1] tanh(ratio)
                both = $T[$1] multiply(t, y)  ROOT r = ($T[$1], $T[$1]) tuple(ratio, both))",
      {{"bf16", "524291"}, {"f8e4m3fn", "257,257"}}, kSpecial);
}

TEST(Scatter, SkipsWindowsThatDoNotFit) {
  check_each(
      "x = $T[3,$1] parameter(0)  i = s32[50,1] parameter(1)  u = $T[50,$1] parameter(2)\n"
      "ROOT r = $T[3,$1] scatter(x, i, u), update_window_dims={1}, inserted_window_dims={0}, "
      "scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=$2",
      {{"f32", "1", "add"}, {"bf16", "37", "add"}, {"s4", "19", "last"}, {"f64", "64", "max"}});
}

TEST(Scatter, SharesOutUpdatesThatNeverMeet) {
  check_each(
      R"(x = $T[40,$1,4] parameter(0)  i = s32[40,1,90] parameter(1)  u = $T[$1,40,90] parameter(2)
                ROOT r = $T[40,$1,4] scatter(x, i, u), update_window_dims={0}, inserted_window_dims={2}, scatter_dims_to_operand_dims={2},
                  input_batching_dims={0}, scatter_indices_batching_dims={0}, index_vector_dim=1, to_apply=$2)",
      {{"f32", "21", "add"}, {"s4", "19", "last"}, {"u1", "7", "last"}});
}

TEST(Reduce, AnyDimensions) {
  check_each(
      "x = $T[$1] parameter(0)  start = $T[] parameter(1)  ROOT r = $T[$3] reduce(x, start), "
      "dimensions={$2}, to_apply=add",
      {{"f32", "100003", "0", ""},
       {"f32", "2,70001", "1", "2"},
       {"bf16", "37,131", "1", "37"},
       {"f32", "1000,3", "1", "1000"},
       {"f32", "99,16", "1", "99"},
       {"s32", "50,32", "1", "50"},
       {"bf16", "700,301", "0", "301"},
       {"f32", "30001,5", "0", "5"},
       {"f64", "7,45", "0", "45"},
       {"f32", "5,66,7,19", "1,3", "5,7"},
       {"s8", "5,66,7,19", "0,2", "66,19"},
       {"s4", "33,35", "1", "33"},
       {"f32", "70,9000", "0", "9000"},
       {"pred", "9,40", "1", "9"},
       {"f32", "4,1", "1", "4"}});
}

TEST(Reduce, LongSumsStayAccurate) {
  // Added one after another in f32, so many tenths would be several percent off.
  const auto sums = compile(parse_hlo(R"(
add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = f32[] add(a, b) }
ENTRY main {
  row = f32[16] parameter(0)  x = f32[16000000,16] broadcast(row), dimensions={1}  zero = f32[] constant(0)
  ROOT r = f32[16] reduce(x, zero), dimensions={0}, to_apply=add
})"));
  const Shape shape(F32, {16});
  const Literal tenths = test::make_literal(shape, std::vector(16, 0.1));
  EXPECT_TRUE(test::matches(sums->run({&tenths, 1}),
                            test::make_literal(shape, std::vector(16, 1.6e6)), {.relative = 1e-4}));
}

TEST(Reduce, ExtremesKeepNansAndSignedZeros) {
  for (const char* op : {"abs", "negate"}) {
    check_each(
        "x = $T[200,$1] parameter(0)  y = $T[200,$1] $3(x)  start = $T[] constant($4)\n"
        "ROOT r = $T[200] reduce(y, start), dimensions={1}, to_apply=$2",
        {{"f32", "2", "max", op, "-inf"},
         {"bf16", "17", "min", op, "inf"},
         {"f64", "5", "max", op, "-0"},
         {"f16", "3", "min", op, "1"}},
        kSpecial);
  }
}

TEST(Reduce, FindsTheFirstMaximum) {
  check_each(
      R"(x = $T[$1] parameter(0)  i = s32[$1] iota(), iota_dimension=$2  low = $T[] constant(-inf)  zero = s32[] constant(0)
                ROOT r = ($T[$3], s32[$3]) reduce(x, i, low, zero), dimensions={$2}, to_apply=argmax)",
      {{"f16", "5,1031", "1", "5"}, {"f32", "300,37", "0", "37"}, {"f32", "90001", "0", ""}},
      test::Values::small_integers, R"(
argmax { a = $T[] parameter(0)  i = s32[] parameter(1)  b = $T[] parameter(2)  j = s32[] parameter(3)
  more = pred[] compare(a, b), direction=GT  same = pred[] compare(a, b), direction=EQ  before = pred[] compare(i, j), direction=LT
  tie = pred[] and(same, before)  first = pred[] or(more, tie)  v = $T[] select(more, a, b)  k = s32[] select(first, i, j)
  ROOT r = ($T[], s32[]) tuple(v, k) })");
}

TEST(Reduce, WindowsAndScans) {
  check_each(
      "x = $T[$1] parameter(0)  zero = $T[] constant(0)  ROOT r = $T[$3] reduce-window(x, zero), "
      "window={$2}, to_apply=$4",
      {{"f32", "20,40", "size=3x3 stride=2x2 pad=1_1x1_1", "10,20", "max"},
       {"bf16", "9,200", "size=1x100", "9,101", "add"},
       {"f32", "3,133", "size=1x133 pad=0_0x132_0", "3,133", "add"},
       {"s32", "3,70", "size=1x70 pad=0_0x0_69", "3,70", "max"},
       {"bf16", "50,37", "size=50x1 pad=49_0x0_0", "50,37", "add"},
       {"f32", "7,9", "size=2x2 lhs_dilate=2x1 rhs_dilate=1x2", "12,7", "add"}});
}

TEST(Reduce, CountsTheInitialValueOnceInAPaddedWindow) {
  const Literal got = compile(parse_hlo(R"(
      add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = f32[] add(a, b) }
      ENTRY main { x = f32[3] constant({1, 2, 3})  i = f32[] constant(10)
        ROOT r = f32[3] reduce-window(x, i), window={size=3 pad=1_1}, to_apply=add })"))
                          ->run({});
  EXPECT_TRUE(test::matches(got, test::make_literal(got.shape(), {13, 16, 15})));
}

TEST(Reduce, BreaksTiesInOrderInAWindowThatRunsToTheEnd) {
  const Literal got = compile(parse_hlo(R"(
      add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = f32[] add(a, b) }
      ge { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = compare(a, b), direction=GE }
      ENTRY main { x = f32[2] constant({7, 7})  s = f32[2] constant({1, 2})  z = f32[] constant(0)
        ROOT r = select-and-scatter(x, s, z), window={size=2 pad=0_1}, select=ge, scatter=add })"))
                          ->run({});
  EXPECT_TRUE(test::matches(got, test::make_literal(got.shape(), {1, 2})));
}

TEST(Reduce, RoundsOnceThroughACall) {
  const auto module = parse_hlo(R"(
      add { a = bf16[] parameter(0)  b = bf16[] parameter(1)  ROOT r = add(a, b) }
      via { a = bf16[] parameter(0)  b = bf16[] parameter(1)  ROOT r = call(b, a), to_apply=add }
      ENTRY main { x = bf16[3] constant({256, 1, 1})  z = bf16[] constant(0)
        ROOT r = reduce(x, z), dimensions={0}, to_apply=via })");
  EXPECT_TRUE(test::matches(evaluate(*module->entry, {}), Literal::scalar(BF16, 258)));
  EXPECT_TRUE(test::matches(compile(module->clone())->run({}), Literal::scalar(BF16, 258)));
}

TEST(Map, RoundsWhatAWideningConvertSaturated) {
  check_each(
      "x = $T[99] parameter(0)  w = f32[99] convert(x), saturate=true  r = $T[99] convert(w)",
      {{"bf16"}, {"f16"}, {"f8e5m2"}}, kSpecial);
}

TEST(Sort, OrdersFormatsThatDoNotFillTheirStorage) {
  check_each("x = $T[40] parameter(0)  ROOT r = ($T[9], s32[9]) topk(x), k=9",
             {{"f12e7m4fn"}, {"f23e5m17finite"}}, test::Values::ordinary);
}

TEST(RowGroup, NormalizesRowsOfAnyLength) {
  check_each(R"(x = $T[$1,$2] parameter(0)  low = $T[] constant(-4)
                m = $T[$1] reduce(x, low), dimensions={1}, to_apply=max  b = $T[$1,$2] broadcast(m), dimensions={0}
                d = $T[$1,$2] subtract(x, b)  s = $T[$1] reduce(d, low), dimensions={1}, to_apply=add
                c = $T[$1,$2] broadcast(s), dimensions={0}  q = $T[$1,$2] divide(d, c)  n = $3[$1,$2] convert(q)
                ROOT r = ($3[$1,$2], $T[$1]) tuple(n, s))",
             {{"f32", "1001", "16", "f4e2m1fn"},
              {"bf16", "777", "32", "f8e4m3fn"},
              {"f32", "13", "5001", "f16"},
              {"f32", "301", "77", "f4e2m1fn"},
              {"f32", "3", "5", "f32"}});
}

TEST(Dot, EveryLayoutAndNumberOfRows) {
  for (const auto& [lhs, lhs_dim] : {std::pair("$1,$3", "1"), {"$3,$1", "0"}}) {
    for (const auto& [rhs, rhs_dim] : {std::pair("$2,$3", "1"), {"$3,$2", "0"}}) {
      check_each(
          fmt::format(
              "x = $T[{}] parameter(0)  w = $T[{}] parameter(1)  bias = $4[$2] parameter(2)\n"
              "d = $4[$1,$2] dot(x, w), lhs_contracting_dims={{{}}}, rhs_contracting_dims={{{}}}\n"
              "b = $4[$1,$2] broadcast(bias), dimensions={{1}}  ROOT r = $4[$1,$2] add(d, b)",
              lhs, rhs, lhs_dim, rhs_dim),
          {{"bf16", "1", "67", "531", "f32"},
           {"f32", "7", "35", "1999", "f32"},
           {"f16", "19", "33", "300", "f32"},
           {"f32", "41", "83", "37", "f32"},
           {"s8", "35", "17", "50", "s32"},
           {"f64", "34", "9", "21", "f64"},
           {"f32", "33", "64", "2101", "f32"},
           {"s4", "100", "3", "65", "s32"},
           {"bf16", "45", "70", "75", "f32"},
           {"bf16", "33", "17", "4300", "f32"},
           {"f8e4m3fn", "40", "33", "64", "f32"},
           {"s8", "50", "65", "131", "s32"},
           {"s16", "37", "20", "33", "s32"},
           {"f32", "1", "1", "70001", "f32"},
           {"f32", "3", "2", "1", "bf16"},
           {"f32", "257", "256", "260", "f32"}});
    }
  }
}

TEST(Dot, KeepsSubnormals) {
  // Subnormal operands, subnormal products of normal ones, and the least products that are neither.
  check_each(
      R"(x = $T[40,64] parameter(0)  w = $T[64,48] parameter(1)  a = $T[] constant($1)  b = $T[] constant($2)
                xs = $T[40,64] broadcast(a), dimensions={}  ws = $T[64,48] broadcast(b), dimensions={}
                lhs = $T[40,64] multiply(x, xs)  rhs = $T[64,48] multiply(w, ws)
                ROOT r = f32[40,48] dot(lhs, rhs), lhs_contracting_dims={1}, rhs_contracting_dims={0})",
      {{"bf16", "9.1835e-41", "1024"},
       {"bf16", "1024", "9.1835e-41"},
       {"bf16", "8.4703e-22", "8.4703e-22"},
       {"bf16", "2.7756e-17", "2.7756e-17"}});
}

TEST(Dot, Batches) {
  check_each(
      "x = $T[$1,$2,$4] parameter(0)  w = $T[$1,$4,$3] parameter(1)\n"
      "ROOT r = $T[$1,$2,$3] dot(x, w), lhs_batch_dims={0}, rhs_batch_dims={0}, "
      "lhs_contracting_dims={2}, rhs_contracting_dims={1}",
      {{"f32", "50", "3", "3", "3"},
       {"bf16", "3", "1", "128", "77"},
       {"f32", "2", "40", "20", "9"},
       {"s8", "3", "40", "20", "19"},
       {"f32", "37", "1", "1", "20"}});
}

TEST(Dot, DecodesScaledBlocksExactly) {
  // The selector picks one weight for each total, so the order of the sum cannot hide a wrong
  // rounding.
  check_each(R"(codes = $1[67,$4] parameter(0)  scales = $2[67,$3] parameter(1)
                wide = $T[67,$4] convert(codes)  blocks = $T[67,$3,$5] reshape(wide)
                s = $T[67,$3] convert(scales)  spread = $T[67,$3,$5] broadcast(s), dimensions={0,1}
                scaled = $T[67,$3,$5] multiply(blocks, spread)  w = $T[67,$4] reshape(scaled)
                i = s32[$6,$4] iota(), iota_dimension=0  k = s32[$6,$4] iota(), iota_dimension=1
                square = s32[$6,$4] multiply(i, i)  chosen = pred[$6,$4] compare(square, k), direction=EQ  x = $T[$6,$4] convert(chosen)
                ROOT r = f32[$6,67] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={1})",
             {{"bf16", "s4", "bf16", "3", "384", "128", "19"},
              {"bf16", "f4e2m1fn", "f8e8m0fnu", "5", "160", "32", "8"},
              {"f16", "u4", "f16", "4", "256", "64", "1"},
              {"bf16", "f4e2m1fn", "f8e4m3fn", "7", "112", "16", "3"},
              {"f32", "s2", "f32", "2", "256", "128", "5"},
              {"bf16", "f6e2m3fn", "bf16", "3", "96", "32", "2"},
              {"bf16", "s4", "bf16", "3", "384", "128", "40"}},
             test::Values::ordinary);
}

TEST(Dot, ShortBlocksOfIntegers) {
  check_each(R"(w = $T[37,$1,$2] parameter(0)  x = s8[$3,$1,$2] parameter(1)
                ROOT r = s32[$1,37,$3] dot(w, x), lhs_batch_dims={1}, rhs_batch_dims={1}, lhs_contracting_dims={2}, rhs_contracting_dims={2})",
             {{"s4", "19", "32", "1"},
              {"u4", "32", "16", "3"},
              {"s4", "9", "8", "2"},
              {"s4", "8", "128", "1"}},
             test::Values::ordinary);
}

TEST(Convolution, EveryForm) {
  check_each(
      "x = $T[$1] parameter(0)  w = $T[$2] parameter(1)  ROOT r = $T[$3] convolution(x, w), "
      "window={$4}, dim_labels=$5",
      {{"f32", "2,9,11,5", "3,3,5,20", "2,9,11,20", "size=3x3 pad=1_1x1_1", "b01f_01io->b01f"},
       {"bf16", "2,3,12,12", "16,3,3,3", "2,16,5,5", "size=3x3 stride=2x2", "bf01_oi01->bf01"},
       {"f32", "1,8,8,19", "3,3,1,19", "1,6,6,19", "size=3x3",
        "b01f_01io->b01f, feature_group_count=19"},
       {"bf16", "2,9,11,10", "3,3,10,20", "2,9,11,20", "size=3x3 pad=1_1x1_1", "b01f_01io->b01f"},
       {"f32", "2,17,16,40", "3,4,40,48", "2,34,31,48",
        "size=3x4 pad=2_1x1_2 lhs_dilate=2x2 rhs_reversal=1x0", "b01f_01io->b01f"},
       {"f32", "1,1,300", "1,1,7", "1,1,294", "size=7 rhs_reversal=1", "bf0_oi0->bf0"},
       {"s32", "4,3,10", "4,3,2", "2,4,17", "size=2 lhs_dilate=2 rhs_dilate=2",
        "bf0_oi0->bf0, batch_group_count=2"},
       {"f32", "1,6,6,600", "3,3,300,32", "1,6,6,32", "size=3x3 pad=1_1x1_1",
        "b01f_01io->b01f, feature_group_count=2"}});
}

}  // namespace
}  // namespace ulpine
