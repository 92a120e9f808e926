#include <gmock/gmock.h>
#include <sys/resource.h>

#include <cfenv>
#include <thread>

#include "support/check.h"

namespace ulpine::test {
namespace {

using testing::AllOf;
using testing::Gt;
using testing::HasSubstr;
using testing::Lt;
using testing::ThrowsMessage;

// A loop of `turns` over (s32[] i, ARRAY x), whose body makes `y` from them.
std::string loop_computations(std::string_view name, std::string_view array, int turns,
                              std::string_view body) {
  return fmt::format(R"(
    {0}_condition {{
      state = (s32[], {1}) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      turns = s32[] constant({2})
      ROOT more = pred[] compare(i, turns), direction=NE
    }}
    {0}_body {{
      state = (s32[], {1}) parameter(0)
      i = s32[] get-tuple-element(state), index=0
      x = {1} get-tuple-element(state), index=1
      {3}
      one = s32[] constant(1)
      next = s32[] add(i, one)
      ROOT result = (s32[], {1}) tuple(next, y)
    }})",
                     name, array, turns, body);
}

// Makes `y` by running that loop on `x`.
std::string call_loop(std::string_view name, std::string_view array) {
  return fmt::format(R"(
    zero = s32[] constant(0)
    start = (s32[], {1}) tuple(zero, x)
    end = (s32[], {1}) while(start), condition={0}_condition, body={0}_body
    y = {1} get-tuple-element(end), index=1)",
                     name, array);
}

std::string nested_loops(std::string_view header, std::string_view array, int turns,
                         std::string_view body) {
  return fmt::format("HloModule loops{}\n{}\n{}\nENTRY main {{ x = {} parameter(0) {} }}", header,
                     loop_computations("inner", array, turns, body),
                     loop_computations("outer", array, 3, call_loop("inner", array)), array,
                     call_loop("outer", array));
}

constexpr std::string_view kIncrementElement = R"(
  old = s32[1] dynamic-slice(x, i), dynamic_slice_sizes={1}
  new = s32[1] add(old, old)
  y = s32[50000] dynamic-update-slice(x, new, i))";

// Nothing fuses through a sort, so its operand and result take memory.
constexpr std::string_view kLess = R"(less {
  a = s32[] parameter(0)
  b = s32[] parameter(1)
  ROOT less = pred[] compare(a, b), direction=LT
})";

TEST(Memory, NestedLoopsUpdateInPlace) {
  const std::string hlo = nested_loops("", "s32[50000]", 5, kIncrementElement);
  EXPECT_TRUE(compiles_correctly(hlo));
  EXPECT_LT(compile(parse_hlo(hlo))->temporary_bytes(), 1000);
}

TEST(Memory, AnUpdateWaitsForTheOtherReaders) {
  const std::string hlo = nested_loops("", "s32[50000]", 5, R"(
    element = s32[1] reshape(i)
    updated = s32[50000] dynamic-update-slice(x, element, i)
    first = s32[1] slice(x), slice={[0:1]}
    kept = s32[1] opt-barrier(first)
    apart = s32[50000] opt-barrier(updated)
    y = s32[50000] dynamic-update-slice(apart, kept, i))");
  EXPECT_TRUE(compiles_correctly(hlo));
  EXPECT_LT(compile(parse_hlo(hlo))->temporary_bytes(), 1000);
}

TEST(Memory, StencilsSwapAnOddOrEvenNumberOfTimes) {
  for (const int turns : {0, 1, 2, 3}) {
    EXPECT_TRUE(compiles_correctly(nested_loops("", "s32[20000]", turns, R"(
      reversed = s32[20000] reverse(x), dimensions={0}
      product = s32[20000] multiply(x, x)
      y = s32[20000] subtract(product, reversed))")));
  }
}

// The state rotates, so that one buffer is on both sides of the loop's copies. `bias` is a
// temporary that each turn reads early, and whose memory later temporaries must leave alone.
TEST(Memory, ALeapfrogKeepsItsStateAndItsInvariant) {
  for (const int turns : {2, 3}) {
    EXPECT_TRUE(compiles_correctly(fmt::format(R"(
      HloModule leapfrog
      {2}
      condition {{
        state = (s32[], {0}, {0}, {0}) parameter(0)
        i = s32[] get-tuple-element(state), index=0
        turns = s32[] constant({1})
        ROOT more = pred[] compare(i, turns), direction=LT
      }}
      body {{
        state = (s32[], {0}, {0}, {0}) parameter(0)
        i = s32[] get-tuple-element(state), index=0
        old = {0} get-tuple-element(state), index=1
        now = {0} get-tuple-element(state), index=2
        bias = {0} get-tuple-element(state), index=3
        product = {0} multiply(now, bias)
        first = {0} sort(product), dimensions={{0}}, to_apply=less
        mirrored = {0} not(first)
        second = {0} sort(mirrored), dimensions={{0}}, to_apply=less
        sum = {0} add(second, old)
        new = {0} reverse(sum), dimensions={{0}}
        one = s32[] constant(1)
        next = s32[] add(i, one)
        ROOT result = (s32[], {0}, {0}, {0}) tuple(next, now, new, bias)
      }}
      ENTRY main {{
        x = {0} parameter(0)
        y = {0} parameter(1)
        zero = s32[] constant(0)
        bias = {0} or(x, y)
        start = (s32[], {0}, {0}, {0}) tuple(zero, x, y, bias)
        end = (s32[], {0}, {0}, {0}) while(start), condition=condition, body=body
        old = {0} get-tuple-element(end), index=1
        now = {0} get-tuple-element(end), index=2
        ROOT both = ({0}, {0}) tuple(old, now)
      }})",
                                               "s32[2000]", turns, kLess)));
  }
}

// The loop is one kernel, and reads and writes parts of a vector that it holds in a register.
TEST(ControlFlow, SmallStateOfEveryWidth) {
  for (const char* type : {"u4", "s8", "f8e4m3fn", "bf16", "f16", "f32", "f64", "c64"}) {
    const std::string body = fmt::format(R"(
      head = {0}[2] slice(x), slice={{[0:2]}}
      tail = {0}[3] slice(x), slice={{[2:5]}}
      turned = {0}[5] concatenate(tail, head), dimensions={{0}}
      y = {0}[5] subtract(turned, x))",
                                         type);
    EXPECT_TRUE(compiles_correctly(nested_loops("", fmt::format("{}[5]", type), 2, body)));
  }
}

TEST(Memory, ChainsReuseTheirTemporaries) {
  std::string hlo = fmt::format("{} ENTRY main {{ x0 = s32[1000] parameter(0)", kLess);
  for (int i = 0; i < 10; ++i) {
    hlo += fmt::format(R"(
      s{0} = s32[1000] sort(x{0}), dimensions={{0}}, to_apply=less
      x{1} = s32[1000] multiply(s{0}, x0))",
                       i, i + 1);
  }
  hlo += "}";
  EXPECT_TRUE(compiles_correctly(hlo));
  EXPECT_THAT(compile(parse_hlo(hlo))->temporary_bytes(), AllOf(Gt(4000), Lt(3 * 4000)));
}

TEST(Donation, TheResultTakesTheArgumentsMemoryOnlyIfItIsGivenUp) {
  for (const char* header :
       {", input_output_alias={ {}: (0, {}, may-alias) }", ", buffer_donor={ (0, {}) }"}) {
    const auto module = parse_hlo(nested_loops(header, "s32[50000]", 5, kIncrementElement));
    const auto executable = compile(module->clone());
    const std::vector<Literal> x = random_arguments(*module->entry);
    const Literal want = evaluate(*module->entry, x);
    const std::vector read_only = {Literal::view(x[0].shape(), x[0].data(), nullptr, true)};
    EXPECT_TRUE(matches(executable->run(x), want));
    EXPECT_TRUE(matches(executable->run(read_only, {.donated = {0}}), want));
    const Literal result = executable->run(x, {.donated = {0}});
    EXPECT_TRUE(matches(result, want));
    EXPECT_EQ(result.data(), x[0].data());
  }
}

TEST(Donation, AnArrayThatIsAlsoAnotherArgumentIsKept) {
  const auto module = parse_hlo(R"(
    HloModule twice, input_output_alias={ {}: (0, {}, may-alias) }
    ENTRY main {
      x = s32[999] parameter(0)
      y = s32[999] parameter(1)
      reversed = s32[999] reverse(y), dimensions={0}
      ROOT sum = s32[999] add(x, reversed)
    })");
  const Literal x = random_arguments(*module->entry)[0];
  const std::vector arguments = {x, x};
  const Literal want = evaluate(*module->entry, arguments);
  EXPECT_TRUE(matches(compile(module->clone())->run(arguments, {.donated = {0}}), want));
}

TEST(Memory, StaysFlatOverManyCallsFromFourThreads) {
  const auto module = parse_hlo(nested_loops("", "s32[9000]", 1, R"(
    reversed = s32[9000] reverse(x), dimensions={0}
    y = s32[9000] subtract(x, reversed))"));
  const auto executable = compile(module->clone());
  const std::vector<Literal> x = random_arguments(*module->entry);
  const Literal want = evaluate(*module->entry, x);
  const auto page_faults_after = [&](int calls) {
    std::vector<std::thread> threads;
    for (int i = 0; i < 4; ++i) {
      threads.emplace_back([&] {
        for (int call = 0; call < calls / 4; ++call) {
          const Literal got = executable->run(x);
          EXPECT_TRUE(call % 100 != 0 || got == want);
        }
      });
    }
    for (std::thread& thread : threads) thread.join();
    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt;
  };
  // A process cannot grow without faults. A leak of 32 bytes a call would make 780.
  const int64_t warm = page_faults_after(4000);
  EXPECT_LT(page_faults_after(100000) - warm, 500);
}

TEST(Memory, TooMuchIsAnError) {
  const auto executable =
      compile(parse_hlo("ROOT x = s8[200000000000000] iota(), iota_dimension=0"));
  EXPECT_THAT([&] { executable->run({}); },
              ThrowsMessage<SystemError>(HasSubstr("cannot allocate 200000000000000 bytes")));
}

class EachBackend : public testing::TestWithParam<const char*> {
 protected:
  static std::unique_ptr<Executable> compile_text(std::string_view hlo) {
    return compile(parse_hlo(hlo), {.backend = GetParam()});
  }
};
INSTANTIATE_TEST_SUITE_P(, EachBackend, testing::Values("cpu", "reference"));

TEST_P(EachBackend, NamesTheWrongArgument) {
  const auto executable = compile_text("x = f32[2] parameter(0)  ROOT y = s8[] parameter(1)");
  const std::vector arguments = {Literal(Shape(F32, {2})), Literal(Shape(U8, {3}))};
  EXPECT_THAT([&] { executable->run(arguments); },
              ThrowsMessage<InvalidInput>("argument 1 is u8[3], but the program takes s8[]"));
  EXPECT_THAT([&] { executable->run({}); },
              ThrowsMessage<InvalidInput>("the program takes 2 arguments, but got 0"));
}

TEST_P(EachBackend, ResultsOwnTheirMemory) {
  const auto executable = compile_text(R"(
    x = s32[2] parameter(0)
    c = s32[2] constant({1, 2})
    none = s32[0] constant({})
    token = token[] after-all()
    ROOT all = (s32[2], s32[2], s32[2], s32[0], token[]) tuple(x, x, c, none, token))");
  const std::vector x = {make_literal(Shape(S32, {2}), {5, 6})};
  const Literal want = executable->run(x).clone();
  for (int i = 0; i < 3; ++i) {
    std::vector<Literal> results = executable->run(x).elements();
    results[i].set_code(0, 99);
    EXPECT_EQ(results[(i + 1) % 3], want.elements()[(i + 1) % 3]);
    EXPECT_TRUE(matches(executable->run(x), want));
  }
}

TEST_P(EachBackend, TakesAnyLayoutAndAddress) {
  alignas(8) std::byte memory[25] = {};
  Literal x = Literal::view(Shape(S32, {2, 3}, {{0, 1}}), memory + 1, nullptr);
  for (int i = 0; i < 6; ++i) x.set_code(i, i);
  const Literal flat = x.reinterpret(Shape(S32, {2, 3}));
  const auto executable = compile_text("x = s32[2,3] parameter(0)  ROOT y = s32[2,3] add(x, x)");
  EXPECT_TRUE(matches(executable->run({&x, 1}), make_literal(flat.shape(), {0, 4, 8, 2, 6, 10})));
  EXPECT_TRUE(
      matches(executable->run({&flat, 1}), make_literal(flat.shape(), {0, 2, 4, 6, 8, 10})));
}

TEST_P(EachBackend, ClearsTheUnusedBitsOfPackedResults) {
  uint8_t memory[] = {0xff, 0xff};
  const Literal x = Literal::view(Shape(U4, {3}), memory, nullptr);
  EXPECT_EQ(compile_text("ROOT x = u4[3] parameter(0)")->run({&x, 1}).data()[1], std::byte{0x0f});
}

TEST_P(EachBackend, IgnoresAndKeepsTheCallersRoundingMode) {
  const auto executable = compile_text("x = f64[] parameter(0)  ROOT y = f64[] multiply(x, x)");
  const Literal x = Literal::scalar(F64, 1 + 0x1p-52), want = Literal::scalar(F64, 1 + 0x1p-51);
  std::fesetround(FE_UPWARD);
  const Literal got = executable->run({&x, 1});
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(matches(got, want));
}

// The inner loop never ends. With a small array both loops are one kernel.
TEST_P(EachBackend, AnEndlessLoopCanBeInterrupted) {
  for (const char* array : {"s32[]", "s32[100000]"}) {
    std::string hlo = nested_loops("", array, -1, fmt::format("y = {} multiply(x, x)", array));
    hlo.replace(hlo.find("add(i, one)"), 3, "or");
    const auto executable = compile_text(hlo);
    const Literal x(executable->parameter_shapes()[0]);
    int checks = 0;
    const auto stop_second_time = [&] {
      if (++checks == 2) throw std::domain_error("stop");
    };
    EXPECT_THROW(executable->run({&x, 1}, {.check_interrupt = stop_second_time}),
                 std::domain_error);
    EXPECT_EQ(checks, 2);
  }
}

}  // namespace
}  // namespace ulpine::test
