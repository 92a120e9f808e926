// The passes before fusion, together: they keep each value, and leave only what kernels implement.
#include "ulpine/passes/pipeline.h"

#include <filesystem>
#include <map>

#include "passes/programs.h"
#include "ulpine/passes/driver.h"
#include "ulpine/passes/helpers.h"
#include "ulpine/passes/simplify.h"
#include "ulpine/types/declared.h"

namespace ulpine::test {
namespace {

bool is_left_for_kernels(const Instruction& op) {
  constexpr Op kGone[] = {Op::call,       Op::map,        Op::fusion,      Op::copy,
                          Op::bitcast,    Op::domain,     Op::opt_barrier, Op::select_and_scatter,
                          Op::ragged_dot, Op::scaled_dot, Op::rng,         Op::rng_bit_generator,
                          Op::real,       Op::imag,       Op::all_reduce,  Op::get_dimension_size};
  if (std::ranges::count(kGone, op.op) > 0) return false;
  if (op.is(Op::get_tuple_element)) return !op.operand(0)->is(Op::tuple);
  const OpKind kind = kind_of(op.op);
  if (op.is(Op::parameter) || op.is(Op::constant) || op.is(Op::bitcast_convert) ||
      kind == OpKind::plumbing || kind == OpKind::control) {
    return true;
  }
  const bool may_be_narrow = kind == OpKind::movement || kind == OpKind::function ||
                             op.is(Op::convert) || op.is(Op::select) || calls_on_scalars(op);
  std::vector<Shape> arrays = op.shape.leaves();
  for (const Instruction* operand : op.operands) arrays.push_back(operand->shape);
  return std::ranges::all_of(arrays, [&](const Shape& array) {
    const ElementType type = array.type();
    return array.size() > 0 && !type.is_complex() && (may_be_narrow || compute_type(type) == type);
  });
}

void check_lowering(const Module& before, const CheckOptions& options) {
  const auto lowered = after(before, prepare_for_fusion);
  for (const Computation* computation : lowered->computations()) {
    for (const Instruction* op : computation->instructions()) {
      EXPECT_TRUE(is_left_for_kernels(*op)) << op->name << " in\n" << to_string(*lowered);
    }
  }
  EXPECT_TRUE(computes_the_same(before, *lowered, options)) << to_string(before);
}

// Applies `op`, which may read x and y, to every pair of codes if they are few, or else to a
// sample.
void check_elementwise(const std::string& op, ElementType type, Tolerance tolerance = {}) {
  const auto module =
      program("x = $[256] parameter(0)  y = $[256] parameter(1)  ROOT r = " + op, type);
  std::vector<Literal> arguments = random_arguments(*module->entry, Values::special);
  for (int i = 0; i < 256 && type.bits <= 8; ++i) {
    arguments[0].set_code(i, i & low_bits(type.bits));
    if (type.bits <= 4) arguments[1].set_code(i, i / 16 & low_bits(type.bits));
  }
  check_lowering(*module, {.tolerance = tolerance, .arguments = arguments});
}

TEST(Pipeline, KeepsTheWidthOfNarrowIntegers) {
  for (const ElementType type : {S1, U1, S2, U2, S4, U4, int_format(3), int_format(7, false)}) {
    for (const std::string op :
         {"add", "subtract", "multiply", "divide", "remainder", "power", "mulhi", "maximum", "xor",
          "shift-left", "shift-right-logical", "shift-right-arithmetic"}) {
      check_elementwise("$[256] " + op + "(x, y)", type);
    }
    for (const std::string op : {"not", "negate", "abs", "sign", "popcnt", "count-leading-zeros"}) {
      check_elementwise("$[256] " + op + "(x)", type);
    }
  }
}

TEST(Pipeline, RoundsEachNarrowFloatOpOnce) {
  for (const ElementType type : {BF16, F16, F8E4M3FN, F8E5M2, F8E5M2FNUZ, F8E8M0FNU, F6E2M3FN,
                                 F4E2M1FN, float_format({.exponent_bits = 5, .mantissa_bits = 6}),
                                 float_format({.exponent_bits = 9, .mantissa_bits = 22})}) {
    for (const char* op : {"$[256] add(x, y)", "$[256] divide(x, y)", "$[256] ceil(x)",
                           "$[256] exponential(x)", "pred[256] compare(x, y), direction=LE",
                           "pred[256] compare(x, y), direction=LT, type=TOTALORDER",
                           "$[256] reduce-precision(x), exponent_bits=5, mantissa_bits=2",
                           "$[256] reduce-precision(x), exponent_bits=8, mantissa_bits=0",
                           "$[256] reduce-precision(x), exponent_bits=2, mantissa_bits=9"}) {
      check_elementwise(op, type);
    }
  }
}

// Every pair of some telling values, as the parts of complex numbers.
Literal complex_grid(ElementType type, const std::vector<double>& magnitudes) {
  std::vector<double> parts, values;
  for (const double magnitude : magnitudes) parts.insert(parts.end(), {magnitude, -magnitude});
  for (const double re : parts) {
    for (const double im : parts) values.insert(values.end(), {re, im});
  }
  return make_literal(Shape(type, {std::ssize(values) / 2}), values);
}

// C leaves the sign of a zero or infinity open where the other part of the operand is not finite.
void ignore_open_signs(const Literal& operand, Literal& result) {
  const ElementType part = operand.type().component();
  for (int64_t i = 0; i < code_count(result); ++i) {
    const double re = decode_double(part, operand.code(i / 2 * 2));
    if (std::isnan(re) || !std::isfinite(decode_double(part, operand.code(i / 2 * 2 + 1)))) {
      result.set_code(i, result.code(i) & low_bits(part.bits - 1));
    }
  }
}

TEST(Pipeline, ExpandsComplexFunctionsAtTheirEdges) {
  for (const ElementType type : {C64, C128}) {
    const ElementType part = type.component();
    const Literal z = complex_grid(
        type, {0, part.min_positive(), 1e-20, 0.3, 1, 1.7, 30, type == C64 ? 89.0 : 710.0, 1e20,
               part.max_finite(), HUGE_VAL, std::nan("")});
    for (const char* op :
         {"sqrt", "exponential", "exponential-minus-one", "log", "log-plus-one", "sine", "cosine",
          "tan", "sinh", "cosh", "tanh", "asin", "acos", "asinh", "acosh", "atanh"}) {
      const auto module =
          program(fmt::format("z = {0} parameter(0)  ROOT r = {0} {1}(z)", z.shape(), op));
      Literal got = evaluate(*after(*module, prepare_for_fusion)->entry, std::array{z});
      Literal want = evaluate(*module->entry, std::array{z});
      ignore_open_signs(z, got);
      ignore_open_signs(z, want);
      EXPECT_TRUE(matches(got, want, {.ulps = type == C64 ? 1U : 8U})) << op;
    }
  }
}

TEST(Pipeline, ExpandsComplexArithmetic) {
  for (const char* op :
       {"$[256] add(x, y)", "$[256] multiply(x, y)", "$[256] divide(x, y)", "$[256] maximum(x, y)",
        "$[256] sign(x)", "f32[256] abs(x)", "f32[256] imag(x)", "c128[256] convert(x)",
        "s8[256] convert(x)", "pred[256] compare(x, y), direction=NE",
        "pred[256] compare(x, y), direction=LE"}) {
    check_elementwise(op, C64, {.ulps = 1});
  }
  for (const std::string op : {"power(x, y)", "atan2(x, y)", "divide(x, y)", "rsqrt(x)", "cbrt(x)",
                               "logistic(x)", "exp2(x)"}) {
    const auto module =
        program("x = $[64] parameter(0)  y = $[64] parameter(1)  ROOT r = $[64] " + op, C128);
    check_lowering(*module, {.tolerance = {.absolute = 1e-14, .relative = 1e-13}});
  }
}

struct Case {
  std::string body;
  std::string others = "";
};

// Programs that mean something for every type. Their sums are exact on small integers.
const Case kAnyTypeCases[] = {
    {R"(x = $[6,40] parameter(0)  i = $[] parameter(1)
        ROOT r = $[6] reduce(x, i), dimensions={1}, to_apply=sum)"},
    {R"(x = $[6,3] parameter(0)  i = $[] parameter(1)
        ROOT r = $[6,2] reduce-window(x, i), window={size=1x2}, to_apply=product)"},
    {R"(x = $[5,3] parameter(0)  i = $[] parameter(1)
        ROOT r = $[5] reduce(x, i), dimensions={1}, to_apply=mixed)",
     R"(mixed { a = $[] parameter(0)  b = $[] parameter(1)
          s = $[] call(a, b), to_apply=sum  ROOT r = $[] maximum(s, b) })"},
    {R"(x = $[9] parameter(0)  n = s32[9] iota(), iota_dimension=0
        i = $[] parameter(1)  z = s32[] constant(-1)
        ROOT r = ($[], s32[]) reduce(x, n, i, z), dimensions={0}, to_apply=argmax)",
     R"(argmax { a = $[] parameter(0)  m = s32[] parameter(1)  b = $[] parameter(2)  n = s32[] parameter(3)
          p = pred[] compare(a, b), direction=GE  v = $[] select(p, a, b)  k = s32[] select(p, m, n)
          ROOT r = ($[], s32[]) tuple(v, k) })"},
    {R"(x = $[7] parameter(0)  y = s32[7] parameter(1)
        ROOT r = ($[7], s32[7]) sort(x, y), dimensions={0}, is_stable=true, to_apply=keys)",
     R"(keys { a = $[] parameter(0)  b = $[] parameter(1)  c = s32[] parameter(2)  d = s32[] parameter(3)
          ROOT r = pred[] call(a, b), to_apply=below })"},
    {R"(x = $[5] parameter(0)  i = s32[30] parameter(1)  u = $[30] parameter(2)
        s = $[5] scatter(x, i, u), update_window_dims={}, inserted_window_dims={0},
            scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum
        t = $[5] scatter(x, i, u), update_window_dims={}, inserted_window_dims={0},
            scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=overwrite
        ROOT r = ($[5], $[5]) tuple(s, t))"},
    {R"(x = $[3,50] parameter(0)  y = $[4,50] parameter(1)  t = $[50,4] transpose(y), dimensions={1,0}
        ROOT r = $[3,4] dot(x, t), lhs_contracting_dims={1}, rhs_contracting_dims={0})"},
    {R"(x = $[1,6,2] parameter(0)  k = $[3,2,2] parameter(1)
        ROOT r = $[1,4,2] convolution(x, k), window={size=3}, dim_labels=b0f_0io->b0f)"},
    {R"(x = $[5,6] parameter(0)  s = $[4,3] parameter(1)  i = $[] parameter(2)
        ROOT r = $[5,6] select-and-scatter(x, s, i), window={size=2x3 stride=2x2 pad=2_1x0_1},
            select=at_least, scatter=sum)"},
    {R"(x = $[4,3] parameter(0)  u = $[2,3] parameter(1)  i = s32[] parameter(2)  f = $[] parameter(3)
        d = $[4,3] dynamic-update-slice(x, u, i, i)  n = $[4,3] iota(), iota_dimension=1
        c = $[8,3] concatenate(d, n), dimensions={0}  ROOT p = $[9,5] pad(c, f), padding=1_0x0_0_1)"},
    {R"(x = $[2,3]{1,0} parameter(0)  c = $[2,3]{0,1} copy(x)  b = $[3,2]{0,1} bitcast(c)
        d = $[6]{0} bitcast(b)  ROOT e = $[3,6,2] broadcast(d), dimensions={1})"},
    {R"(x = $[4] parameter(0)  y = $[4] parameter(1)
        ROOT r = $[4] map(x, y), dimensions={0}, to_apply=pick)",
     R"(same { ROOT a = $[] parameter(0) }
        twice { a = $[] parameter(0)  ROOT r = $[] add(a, a) }
        pick { a = $[] parameter(0)  b = $[] parameter(1)  p = pred[] compare(a, b), direction=LT
          ROOT r = $[] conditional(p, a, b), true_computation=twice, false_computation=same })"},
    {R"(x = $[3] parameter(0)  s = $[3] custom-call(x), custom_call_target="Sharding"
        ROOT r = $[3] opt-barrier(s))"},
    {R"(x = $[3] parameter(0)  ROOT a = $[3] all-reduce(x), replica_groups={}, to_apply=sum)"},
    {R"(e = $[0,3] parameter(0)  x = $[2,3] parameter(1)  i = $[] parameter(2)  n = $[0,3] negate(e)
        c = $[2,3] concatenate(n, x), dimensions={0}  s = $[3] reduce(n, i), dimensions={0}, to_apply=sum
        d = $[3,3] dot(e, n), lhs_contracting_dims={0}, rhs_contracting_dims={0}
        p = $[1,3] pad(e, i), padding=1_0x0_0
        ROOT r = ($[0,3], $[2,3], $[3], $[3,3], $[1,3]) tuple(n, c, s, d, p))"},
    {R"(x = $[3] parameter(0)  i = s32[2,0] parameter(1)  u = $[2,3] parameter(2)
        s = $[3] scatter(x, i, u), update_window_dims={1}, inserted_window_dims={},
            scatter_dims_to_operand_dims={}, index_vector_dim=1, to_apply=sum
        ROOT g = $[2,2] gather(s, i), offset_dims={1}, collapsed_slice_dims={}, start_index_map={},
            index_vector_dim=1, slice_sizes={2})"},
    {R"(x = $[3] parameter(0)  z = s32[] constant(0)  t = (s32[], $[3], $[3]) tuple(z, x, x)
        v = (s32[], $[3], $[3]) while(t), condition=more, body=step
        w = (s32[], $[3], $[3]) while(t), condition=more, body=step
        a = $[3] get-tuple-element(v), index=1  ROOT r = ($[3], (s32[], $[3], $[3])) tuple(a, w))",
     R"(more { s = (s32[], $[3], $[3]) parameter(0)  i = s32[] get-tuple-element(s), index=0
          n = s32[] constant(3)  ROOT r = pred[] compare(i, n), direction=LT }
        step { s = (s32[], $[3], $[3]) parameter(0)  i = s32[] get-tuple-element(s), index=0
          a = $[3] get-tuple-element(s), index=1  b = $[3] get-tuple-element(s), index=2
          one = s32[] constant(1)  j = s32[] add(i, one)  q = $[3] multiply(b, b)  c = $[3] add(a, q)
          ROOT r = (s32[], $[3], $[3]) tuple(j, c, b) })"},
};

TEST(Pipeline, LowersEachKindOfOpOnEachKindOfType) {
  for (const ElementType type : {F32, BF16, F8E4M3FN, S4, C64}) {
    for (const Case& c : kAnyTypeCases) {
      check_lowering(*program(c.body, type, c.others),
                     {.values = Values::small_integers, .tolerance = {.absolute = 1e-300}});
    }
  }
}

TEST(Pipeline, ExpandsRaggedAndScaledDots) {
  const std::string groups =
      "g = s32[3] constant({2, 0, 3})  h = s32[2,3] constant({{1, 2, 3}, {4, 0, 1}})\n";
  for (
      const char* body : {
          R"(x = $[6,4] parameter(0)  y = $[3,4,5] parameter(1)  ROOT r = $[6,5] ragged-dot(x, y, g),
              lhs_contracting_dims={1}, rhs_contracting_dims={1}, lhs_ragged_dims={0}, rhs_group_dims={0})",
          R"(x = $[6,2,4] parameter(0)  y = $[2,4,5,3] parameter(1)  ROOT r = $[2,6,5] ragged-dot(x, y, h),
              lhs_batch_dims={1}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={1},
              lhs_ragged_dims={0}, rhs_group_dims={3})",
          R"(x = $[4,6,2] parameter(0)  y = $[2,6,5] parameter(1)  ROOT r = $[3,2,4,5] ragged-dot(x, y, h),
              lhs_batch_dims={2}, rhs_batch_dims={0}, lhs_contracting_dims={1}, rhs_contracting_dims={1},
              lhs_ragged_dims={1})",
          R"(x = f8e4m3fn[3,8] parameter(0)  y = f4e2m1fn[8,5] parameter(1)
              s = f8e8m0fnu[3,2] parameter(2)  t = f8e8m0fnu[4,5] parameter(3)
              ROOT r = $[3,5] scaled-dot(x, y, s, t), lhs_contracting_dims={1}, rhs_contracting_dims={0})"}) {
    check_lowering(*program(groups + body, BF16), {.values = Values::small_integers});
  }
}

TEST(Pipeline, ExpandsBatchNorms) {
  const auto module = program(R"(
      x = $[4,3,5] parameter(0)  g = $[4,3,5] parameter(1)  s = $[3] parameter(2)  o = $[3] parameter(3)
      v = $[3] multiply(o, o)
      i = $[4,3,5] batch-norm-inference(x, s, o, s, v), epsilon=0.5, feature_index=1
      t = ($[4,3,5], $[3], $[3]) batch-norm-training(x, s, o), epsilon=0.5, feature_index=1
      d = ($[4,3,5], $[3], $[3]) batch-norm-grad(x, s, o, v, g), epsilon=0.5, feature_index=1
      ROOT r = ($[4,3,5], ($[4,3,5], $[3], $[3]), ($[4,3,5], $[3], $[3])) tuple(i, t, d))",
                              BF16);
  check_lowering(*module, {.tolerance = {.ulps = 1}});
}

TEST(Pipeline, GeneratesTheEvaluatorsRandomBits) {
  for (const char* generator :
       {"u64[2] rng_three_fry", "u64[2] rng_philox", "u64[3] rng_default", "u32[4] rng_philox"}) {
    const std::string_view state(generator, 6), algorithm(generator + 7);
    for (const char* bits :
         {"u32[]", "u32[3,4]", "u32[3,5,3]", "u64[3,3]", "u8[7]", "u16[0,2]", "f32[2]"}) {
      const auto module = program(fmt::format(
          "s = {0} parameter(0)  ROOT r = ({0}, {1}) rng-bit-generator(s), algorithm={2}", state,
          bits, algorithm));
      check_lowering(*module, {});
      // The counter's low half is about to overflow.
      Literal last(module->entry->parameters()[0]->shape);
      std::fill_n(last.data(), 16, std::byte{0xFF});
      check_lowering(*module, {.arguments = {last}});
    }
  }
}

TEST(Pipeline, RngDrawsFreshValuesFromItsDistribution) {
  const struct {
    ElementType type;
    const char* distribution;
    double mean, variance;
  } cases[] = {{F32, "rng_normal", 2, 36},
               {BF16, "rng_uniform", 4, 16.0 / 12},
               {S8, "rng_uniform", 3.5, 1.25}};
  for (const auto& c : cases) {
    const auto module = after(*program(fmt::format("a = $[] constant(2)  b = $[] constant(6)  ROOT "
                                                   "r = $[2000] rng(a, b), distribution={}",
                                                   c.distribution),
                                       c.type),
                              prepare_for_fusion);
    const Literal draws = evaluate(*module->entry, {});
    EXPECT_FALSE(draws == evaluate(*module->entry, {}));
    double mean = 0, variance = 0;
    for (int64_t i = 0; i < draws.size(); ++i) {
      const double value = decode_double(c.type, draws.code(i));
      EXPECT_TRUE(c.type == F32 || (value >= 2 && value < 6)) << value;
      mean += value / 2000;
      variance += (value - c.mean) * (value - c.mean) / 2000;
    }
    EXPECT_NEAR(mean, c.mean, 5 * std::sqrt(c.variance / 2000));
    EXPECT_NEAR(variance, c.variance, 0.16 * c.variance);
  }
}

TEST(Pipeline, RunsALoopInAMapOrReduceAndRefusesItElsewhere) {
  const std::string looping = R"(
      positive { a = $[] parameter(0)  z = $[] constant(0)  ROOT r = pred[] compare(a, z), direction=GT }
      doubled { a = $[] parameter(0)  ROOT r = $[] add(a, a) }
      looping { a = $[] parameter(0)  b = $[] parameter(1)  s = $[] subtract(a, b)
        ROOT w = $[] while(s), condition=positive, body=doubled })";
  const auto with = [&](const std::string& op) {
    return program(
        "x = $[3,4,2] parameter(0)  y = $[3,4,2] parameter(1)  i = $[] parameter(2)  ROOT r = " +
            op + ", to_apply=looping",
        S32, looping);
  };
  check_lowering(*with("$[3,4,2] map(x, y), dimensions={0,1,2}"), {});
  check_lowering(*with("$[4] reduce(x, i), dimensions={2,0}"), {});
  EXPECT_THAT(
      [&] { prepare_for_fusion(*with("$[1,4,2] reduce-window(x, i), window={size=3x1x1}")); },
      throws<Unsupported>("while of shape s32[] cannot be compiled in looping"));
}

TEST(Pipeline, RefusesCallsThatInlineWithoutBound) {
  std::string levels = "f0 { a = $[] parameter(0)  ROOT r = $[] sine(a) }\n";
  for (int i = 1; i <= 40; ++i) {
    levels += fmt::format(
        "f{0} {{ a = $[] parameter(0)  b = $[] call(a), to_apply=f{1}  ROOT c = $[] call(b), "
        "to_apply=f{1} }}\n",
        i, i - 1);
  }
  const auto module =
      program("x = $[] parameter(0)  ROOT r = $[] call(x), to_apply=f40", F32, levels);
  EXPECT_THAT([&] { prepare_for_fusion(*module); }, throws<Unsupported>("once calls are inlined"));
}

Flags flags_from(const std::map<std::string, std::string>& variables) {
  return read_flags([&](const char* name) {
    return variables.contains(name) ? variables.at(name).c_str() : nullptr;
  });
}

TEST(Flags, NameTheVariableThatIsWrong) {
  EXPECT_EQ(flags_from({{"ULPINE_THREADS", "3"}}).threads, 3);
  EXPECT_EQ(flags_from({{"ULPINE_CACHE_DIR", ""}}).cache_dir, "");
  EXPECT_EQ(flags_from({}).cache_dir, std::nullopt);
  for (const char* name :
       {"ULPINE_THREADS", "ULPINE_DEVICES", "ULPINE_VECTOR_BITS", "ULPINE_VERIFY"}) {
    for (const char* value : {"-1", "2x", "3000", "many"}) {
      EXPECT_THAT([&] { flags_from({{name, value}}); }, throws<InvalidInput>(name));
    }
  }
}

TEST(PassDriver, SkipsDumpsAndBlamesPasses) {
  const Pass passes[] = {{"simplify", simplify}, {"vandal", [](Module& module) {
                                                    module.entry->root->shape = Shape(S8, {});
                                                    return true;
                                                  }}};
  const std::string body = "x = $[2] parameter(0)  c = $[2] convert(x)  ROOT r = $[2] sine(c)";
  const Flags verifying = flags_from({{"ULPINE_VERIFY", "1"}});
  EXPECT_THAT([&] { PassDriver(*program(body), verifying).run(passes); },
              throws<InternalError>("the pass vandal broke the module"));

  const std::filesystem::path folder =
      fmt::format("{}/ulpine_dumps_{}", testing::TempDir(), getpid());
  const Flags dumping =
      flags_from({{"ULPINE_DUMP_DIR", folder}, {"ULPINE_DISABLE_PASSES", "other, vandal"}});
  EXPECT_TRUE(PassDriver(*program(body), dumping).run(passes));
  std::vector<std::string> names;
  for (const auto& file : std::filesystem::directory_iterator(folder)) names.push_back(file.path());
  EXPECT_THAT(names, testing::UnorderedElementsAre(testing::EndsWith(".test.00.input.hlo"),
                                                   testing::EndsWith(".test.01.simplify.hlo")));
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace ulpine::test
