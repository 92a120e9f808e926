#include "ulpine/passes/sharding/partition.h"

#include <gmock/gmock.h>

#include "sharding/random_program.h"
#include "ulpine/api/sharded_executable.h"
#include "ulpine/passes/sharding/collectives.h"

namespace ulpine::test {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

std::unique_ptr<Module> on_partitions(std::unique_ptr<Module> module, int64_t devices) {
  write_device_counts(*module, {.partitions = devices});
  return module;
}

void check_random_programs(const std::string& backend, uint64_t count) {
  const uint64_t first =
      testing::UnitTest::GetInstance()->random_seed() * uint64_t{GTEST_FLAG_GET(shuffle)} * count;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    const int64_t devices = std::array{2, 4, 8, 6}[seed % 4];
    const ElementType type = std::array{S32, F32, S4, BF16, S8, F4E2M1FN, S32}[seed % 7];
    const std::unique_ptr<Module> module = RandomProgram(seed, devices, type).build();
    const std::vector<Literal> arguments = random_arguments(*module->entry, Values::ordinary, seed);
    const auto sharded = compile(on_partitions(module->clone(), devices), {backend});
    ASSERT_TRUE(matches(sharded->run(arguments), evaluate(*module->entry, arguments)))
        << "seed " << seed << " on " << devices << " devices\n"
        << to_string(*module);
  }
}

// --gtest_shuffle with --gtest_repeat tries other seeds.
TEST(Partition, RandomProgramsMatchOneDevice) { check_random_programs("reference", 400); }
TEST(Partition, CompiledRandomProgramsMatchOneDevice) { check_random_programs("cpu", 28); }

// `body` may use the shardings ROWS, COLUMNS and WHOLE, and the combiner `sum`.
std::unique_ptr<Module> on_two_devices(std::string body) {
  for (const auto& [name, text] :
       {std::pair<std::string, std::string>{"ROWS", "{devices=[2,1]<=[2]}"},
        {"COLUMNS", "{devices=[1,2]<=[2]}"},
        {"WHOLE", "{replicated}"}}) {
    for (size_t at = 0; (at = body.find(name)) != std::string::npos;) {
      body.replace(at, name.size(), "sharding=" + text);
    }
  }
  return parse_hlo(fmt::format(R"(HloModule m, num_partitions=2
      sum {{ a = bf16[] parameter(0)  b = bf16[] parameter(1)  ROOT c = bf16[] add(a, b) }}
      ENTRY main {{ {} }})",
                               body));
}

// What each device receives, in order.
std::string traffic_of(const std::string& body) {
  const std::unique_ptr<Module> module = on_two_devices(body);
  partition(*module);
  expand_collectives(*module);
  std::string traffic;
  for (const Computation* computation : module->computations()) {
    for (const Instruction* op : computation->instructions()) {
      if (kind_of(op->op) == OpKind::collective)
        traffic += fmt::format("{} {};", op->op, op->shape);
    }
  }
  return traffic;
}

TEST(Partition, CommunicatesOnlyWhereItMust) {
  const std::string x = "x = bf16[8,6] parameter(0), ROWS ";
  const std::string contract = "lhs_contracting_dims={0}, rhs_contracting_dims={0}";
  const std::string take = R"(offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0},
                              index_vector_dim=1, slice_sizes={1,6})";
  const std::pair<std::string, std::string> cases[] = {
      {x + "ROOT y = bf16[8,6] add(x, x)", ""},
      {x + "ROOT y = bf16[4,12] reshape(x)", ""},
      {x + "ROOT y = bf16[6,8] transpose(x), dimensions={1,0}", ""},
      {x + "z = bf16[] constant(0)  ROOT y = bf16[8] reduce(x, z), dimensions={1}, to_apply=sum",
       ""},
      {x + "w = bf16[6,3] parameter(1), WHOLE  ROOT y = bf16[8,3] dot(x, w), "
           "lhs_contracting_dims={1}, rhs_contracting_dims={0}",
       ""},
      {"t = bf16[8,6] parameter(0), WHOLE  i = s32[4,1] parameter(1), ROWS  ROOT y = bf16[4,6] "
       "gather(t, i), " +
           take,
       ""},
      {x + "i = s32[3,1] parameter(1), WHOLE  ROOT y = bf16[3,6] gather(x, i), " + take,
       "all-gather u16[2,18];"},
      {x + "ROOT y = bf16[6,6] dot(x, x), " + contract, "all-gather f32[2,36];"},
      {x + "ROOT y = bf16[6,6] dot(x, x), ROWS, " + contract, "all-to-all f32[2,18];"},
      {x + "ROOT y = bf16[8,6] copy(x), COLUMNS", "all-to-all bf16[2,12];"},
      {x + "ROOT y = bf16[8,6] copy(x), sharding={devices=[2,1]1,0}",
       "collective-permute bf16[4,6];"},
      {"x = s4[8,6] parameter(0), ROWS  ROOT y = s4[8,6] copy(x), WHOLE", "all-gather s4[2,24];"}};
  for (const auto& [body, traffic] : cases) EXPECT_EQ(traffic_of(body), traffic) << body;
}

TEST(Partition, NamesTheGathersThatAnOpForces) {
  const auto module = on_two_devices(
      "x = f32[8,6] parameter(0), ROWS  ROOT y = f32[8,6] reverse(x), dimensions={0}");
  partition(*module);
  EXPECT_THAT(to_string(*module), HasSubstr("gathered_for_reverse = f32[8,6]"));
}

TEST(Partition, KeepsTheStateOfALoopInShards) {
  const auto module = parse_hlo(R"(HloModule m, num_partitions=4
      test { s = (f32[8], pred[]) parameter(0)  ROOT p = pred[] get-tuple-element(s), index=1 }
      body { s = (f32[8], pred[]) parameter(0)  x = f32[8] get-tuple-element(s), index=0
             y = f32[8] negate(x)  p = pred[] constant(false)  ROOT t = (f32[8], pred[]) tuple(y, p) }
      ENTRY main { x = f32[8] parameter(0), sharding={devices=[4]<=[4]}  p = pred[] parameter(1)
                   s = (f32[8], pred[]) tuple(x, p)
                   ROOT w = (f32[8], pred[]) while(s), condition=test, body=body })");
  partition(*module);
  EXPECT_THAT(to_string(*module), Not(HasSubstr("f32[8]")));
}

// In bf16, 256 + 1 is 256, so a partial sum that was rounded would lose the ones.
TEST(Partition, ASplitSumRoundsOnce) {
  const Literal terms = make_literal(Shape(BF16, {5, 1}), {256, 1, 0, -256, 1});
  for (const std::string sum :
       {"z = bf16[] constant(0)  ROOT y = bf16[] reduce(x, z), dimensions={0,1}, to_apply=sum",
        "o = bf16[5,1] constant({{1},{1},{1},{1},{1}})  ROOT y = bf16[] dot(x, o), "
        "lhs_contracting_dims={0,1}, rhs_contracting_dims={0,1}"}) {
    const auto executable = compile(on_two_devices("x = bf16[5,1] parameter(0), ROWS " + sum));
    EXPECT_TRUE(matches(executable->run(std::array{terms}), Literal::scalar(BF16, 2))) << sum;
  }
}

TEST(Partition, PropagatesToParametersAndResultsWhereTheyDivide) {
  const ShardedExecutable executable(on_two_devices(R"(
      a = f32[4,3] parameter(0)  b = f32[4,3] parameter(1)
      c = f32[4,3] negate(a), ROWS  d = f32[4,3] negate(b), COLUMNS
      ROOT t = (f32[4,3], f32[4,3]) tuple(c, d))"),
                                     {});
  const std::vector expected = {Mesh({{"x", 2}}).sharding({{"x"}, {}}), Sharding()};
  EXPECT_EQ(executable.parameter_shardings(), expected);
  EXPECT_EQ(executable.result_shardings(), expected);
}

TEST(Partition, RefusesShardingsThatDoNotFit) {
  const std::pair<std::string, std::string> cases[] = {
      {"{devices=[2]0,1}", "has rank 1, but f32[4,4] has rank 2"},
      {"{devices=[2,2]<=[4]}", "is for 4 devices, not 2"},
      {"{devices=[2,1]0,0}", "each once"},
      {"{devices=[1,1]0,1}", "does not fit 2 devices"},
      {"{devices=[0,2]0,1}", "cannot spread"},
      {"{maximal device=2}", "past the last of 2 devices"},
      {"{{replicated}, {replicated}}", "2 shardings are given"},
      {"{sideways}", "sideways"}};
  for (const auto& [sharding, message] : cases) {
    const std::string body =
        "x = f32[4,4] parameter(0), sharding=" + sharding + " ROOT y = negate(x)";
    EXPECT_THAT(
        [&] { compile(on_two_devices(body)); },
        ThrowsMessage<InvalidInput>(testing::AllOf(HasSubstr("<hlo>:3"), HasSubstr(message))));
  }
}

TEST(Sharding, ReadsEveryFormOfHloText) {
  const Mesh mesh({{"x", 2}, {"y", 2}});
  const std::pair<std::string, Sharding> cases[] = {
      {"{replicated}", mesh.sharding({{}, {}})},
      {"{manual}", Sharding::manual()},
      {"{maximal device=3 metadata={op_name=\"f\"}}", Sharding::on_device(3)},
      {"{devices=[2,2]<=[2,2]T(1,0)}", mesh.sharding({{"y"}, {"x"}})},
      {"{devices=[4]0,2,1,3}", mesh.sharding({{"y", "x"}})},
      {"{devices=[1,2,2]2,0,1,3 last_tile_dim_replicate}", mesh.sharding({{}, {"y"}})},
      {"{devices=[1,2,2]<=[4] last_tile_dims={replicated, manual}}",
       Sharding::tiled({1}, {0, 2, 1, 3}, {.manual = 2})}};
  for (const auto& [text, sharding] : cases) {
    EXPECT_EQ(parse_shardings(text)[0], sharding) << text;
    EXPECT_EQ(parse_shardings(to_string(sharding))[0], sharding) << text;
  }
}

}  // namespace
}  // namespace ulpine::test
