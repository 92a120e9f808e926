#include <gmock/gmock.h>

#include "support/check.h"
#include "ulpine/api/sharded_executable.h"
#include "ulpine/host/host_call.h"

namespace ulpine::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr int64_t kReplicas = 4;

std::string with_type(std::string text, ElementType type) {
  for (size_t at = 0; (at = text.find('T')) != std::string::npos;) {
    text.replace(at, 1, to_string(type));
  }
  return text;
}

// The last instruction of `body` is the result. T stands for `type`.
std::string replicated_program(const std::string& body, ElementType type) {
  return "HloModule m, replica_count=4\n" +
         with_type("sum { a = T[] parameter(0)  b = T[] parameter(1)  c = T[] add(a, b) }\n",
                   type) +
         "ENTRY main { " + with_type(body, type) + " }";
}

std::vector<Literal> run_replicas(const std::string& text, const std::vector<Literal>& arguments,
                                  const std::string& backend = "cpu") {
  std::vector<DeviceCall> calls;
  for (int64_t device = 0; device < kReplicas; ++device)
    calls.push_back({device, {arguments[device]}});
  return ShardedExecutable(parse_hlo(text), {backend}).run_shards(calls);
}

// Each collective, and what it gives device 1 in terms of the arguments of all: x0 to x3.
constexpr std::pair<const char*, const char*> kCollectives[] = {
    {"y = T[3,6] all-reduce(x), replica_groups={{3,1,2},{0}}, to_apply=sum",
     R"(a = T[1,3,6] reshape(x3)  b = T[1,3,6] reshape(x1)  c = T[1,3,6] reshape(x2)
        all = T[3,3,6] concatenate(a, b, c), dimensions={0}
        y = T[3,6] reduce(all, zero), dimensions={0}, to_apply=sum)"},
    {"y = T[3,3] reduce-scatter(x), replica_groups={{0,1},{2,3}}, dimensions={1}, to_apply=sum",
     "s = T[3,6] add(x0, x1)  y = T[3,3] slice(s), slice={[0:3], [3:6]}"},
    {"y = T[3,24] all-gather(x), replica_groups={{2,0,3,1}}, dimensions={1}",
     "y = T[3,24] concatenate(x2, x0, x3, x1), dimensions={1}"},
    {"y = T[3,6] all-to-all(x), replica_groups={{1,3},{0,2}}, dimensions={1}",
     R"(a = T[3,3] slice(x1), slice={[0:3], [0:3]}  b = T[3,3] slice(x3), slice={[0:3], [0:3]}
        y = T[3,6] concatenate(a, b), dimensions={1})"},
    {"t = (T[3,6], T[3,6]) all-to-all(x, x), replica_groups={{0,1},{2,3}}",
     "t = (T[3,6], T[3,6]) tuple(x0, x1)"},
    {"y = T[3,6] collective-permute(x), source_target_pairs={{1,2},{3,1}}", "y = T[3,6] copy(x3)"},
    {"y = T[3,6] collective-broadcast(x), replica_groups={{2,1,0}}", "y = T[3,6] copy(x2)"}};

void check_collective(const char* collective, const char* expected, ElementType type,
                      const std::string& backend) {
  Random random(1);
  std::vector<Literal> arguments;
  std::string parameters;
  for (int64_t device = 0; device < kReplicas; ++device) {
    arguments.push_back(random_literal(Shape(type, {3, 6}), random, Values::small_integers));
    parameters += fmt::format("x{0} = T[3,6] parameter({0}) ", device);
  }
  const std::string text =
      replicated_program(std::string("x = T[3,6] parameter(0) ") + collective, type);
  const std::string oracle =
      replicated_program(parameters + "zero = T[] parameter(4) " + expected, type);
  EXPECT_TRUE(
      matches(run_replicas(text, arguments, backend)[1],
              evaluate_text(oracle, joined(arguments, std::array{Literal(Shape(type, {}))}))))
      << text;
}

TEST(Collectives, WorkOnEveryElementType) {
  for (const auto& [collective, expected] : kCollectives) {
    for (const ElementType type : named_array_types())
      check_collective(collective, expected, type, "reference");
    for (const ElementType type : {PRED, U2, F6E2M3FN, BF16, C64})
      check_collective(collective, expected, type, "cpu");
  }
}

// 256 + 1 is 256 in bf16. The large array is summed in parts, and the small one whole.
TEST(Collectives, AnAllReduceRoundsOnceAndIsTheSameEverywhere) {
  for (const int64_t size : {3, 20'001}) {
    const Shape shape(BF16, {size});
    const auto filled = [&](double value) { return make_literal(shape, std::vector(size, value)); };
    const std::string body =
        fmt::format("x = T[{0}] parameter(0)  y = T[{0}] all-reduce(x), to_apply=sum", size);
    for (const Literal& result : run_replicas(replicated_program(body, BF16),
                                              {filled(256), filled(1), filled(1), filled(-255)})) {
      EXPECT_TRUE(matches(result, filled(3)));
    }
  }
}

TEST(Collectives, ADeviceThatIsSentNothingGetsZeros) {
  const std::string text = replicated_program(
      "x = T[] parameter(0)  y = T[] collective-permute(x), source_target_pairs={{0,1}}", S32);
  const std::vector<Literal> results =
      run_replicas(text, std::vector(kReplicas, Literal::scalar(S32, 7)));
  EXPECT_TRUE(matches(results[0], Literal::scalar(S32, 0)));
  EXPECT_TRUE(matches(results[1], Literal::scalar(S32, 7)));
}

std::vector<Literal> numbered_scalars() {
  std::vector<Literal> scalars;
  for (int device = 0; device < kReplicas; ++device)
    scalars.push_back(Literal::scalar(S32, device));
  return scalars;
}

TEST(Collectives, AFailureOnOneDeviceReleasesTheOthers) {
  register_custom_call("fail_on_two", [](const Instruction&) -> HostFunction {
    return [](std::span<const Literal> operands, std::span<const Literal> results) {
      if (operands[0].code(0) == 2) throw InvalidInput("two is not allowed");
      Literal(results[0]).set_code(0, 0);
    };
  });
  const std::string failing =
      R"(x = s32[] parameter(0)  c = s32[] custom-call(x), custom_call_target="fail_on_two" )";
  const std::string forever = R"(HloModule m, replica_count=4
      test { s = s32[] parameter(0)  p = pred[] compare(s, s), direction=EQ }
      body { s = s32[] parameter(0)  n = s32[] negate(s) }
      ENTRY main { )" + failing +
                              "w = s32[] while(c), condition=test, body=body }";
  for (const std::string& text :
       {replicated_program(failing + "y = s32[] all-reduce(c), to_apply=sum", S32), forever}) {
    EXPECT_THAT([&] { run_replicas(text, numbered_scalars()); },
                ThrowsMessage<InvalidInput>(HasSubstr("two is not allowed")));
  }
}

TEST(Collectives, ADeviceThatSkipsACollectiveIsAnError) {
  const std::string text = R"(HloModule m, replica_count=4
      sum { a = s32[] parameter(0)  b = s32[] parameter(1)  c = s32[] add(a, b) }
      skip { x = s32[] parameter(0) }
      join { x = s32[] parameter(0)  y = s32[] all-reduce(x), to_apply=sum }
      ENTRY main { x = s32[] parameter(0)  y = s32[] conditional(x, x, x), branch_computations={skip, join} })";
  EXPECT_THAT([&] { run_replicas(text, numbered_scalars()); },
              ThrowsMessage<InvalidInput>(HasSubstr("device 0 never joins")));
}

TEST(Collectives, GroupsMustFitTheDevices) {
  for (const auto& [groups, message] :
       {std::pair("{{0,1,2,4}}", "there is no replica 4"),
        std::pair("{{0,1}}", "hold 2 of 4 devices"),
        std::pair("{{0,1},{2,3}}", "2 parts of size 1 do not make 4")}) {
    const std::string text = replicated_program(
        std::string(
            "x = T[1] parameter(0)  y = T[4] all-gather(x), dimensions={0}, replica_groups=") +
            groups,
        S32);
    EXPECT_THAT([&] { compile(parse_hlo(text)); }, ThrowsMessage<InvalidInput>(HasSubstr(message)));
  }
}

}  // namespace
}  // namespace ulpine::test
