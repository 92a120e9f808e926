#include "ulpine/hlo/grid_call.h"

#include <gmock/gmock.h>

#include "support/check.h"
#include "ulpine/passes/expr.h"
#include "ulpine/passes/helpers.h"
#include "ulpine/passes/pipeline.h"

namespace ulpine::test {
namespace {

using testing::HasSubstr;

enum class Scratch : uint8_t { unused, set_at_first_column, never_set };

// On a grid of 4 by 3, a kernel whose result shows the order of its steps.
struct GridCase {
  std::string name;
  // The block's start, from the two ids and a number that is known only at run time.
  std::function<std::vector<Expr>(Expr i, Expr j, Expr unknown)> starts;
  int64_t tasks;
  bool skips_fill;
  Scratch scratch = Scratch::unused;
  Shape array = {S32, {64, 192}};
  Dims block = {16, 64};
};

Instruction* grid_kernel(Builder& b, const Instructions& parameters, const GridCase& test) {
  const Expr i(b, parameters[0]), j(b, parameters[1]), block(b, parameters[3]);
  Expr kept(b, parameters[4]);
  if (test.scratch == Scratch::set_at_first_column) kept = select(equal(j, 0), i, kept);
  kept = kept * 3 + j;
  const bool is_read = test.scratch != Scratch::unused;
  const Expr mark = i * 7 + j + (is_read ? kept : i);
  const Expr next = block.to(S32) * 3 + mark.broadcast(test.block);
  return b.tuple({next.to(block.type()).op(), kept.op()});
}

std::string grid_program(const GridCase& test, bool starts_constant) {
  const Shape scalar(S32, {});
  Module module;
  const auto index_map = [&](Builder& b, const Instructions& ids) {
    const std::vector<Expr> starts = test.starts({b, ids[0]}, {b, ids[1]}, {b, ids[2]});
    return b.tuple({starts[0].op(), starts[1].op()});
  };
  const auto kernel = [&](Builder& b, const Instructions& all) {
    return grid_kernel(b, all, test);
  };
  const auto entry = [&](Builder& b, const Instructions& parameters) {
    return build_grid_call(
        b,
        {.sizes = {b.scalar(S32, 4), b.scalar(S32, 3)},
         .inputs = {parameters[0]},
         .outputs = {starts_constant ? b.full(test.array, 1) : parameters[1]},
         .scratch = {parameters[0]}},
        build_computation(module, "starts", {scalar, scalar, scalar}, index_map),
        build_computation(module, "step",
                          {scalar, scalar, scalar, test.array.with_dims(test.block), scalar},
                          kernel));
  };
  module.name = "grid";
  module.entry = build_computation(module, "main", {scalar, test.array}, entry);
  return to_string(module);
}

std::vector<GridCase> grid_cases() {
  using Starts = std::vector<Expr>;
  const auto tiles = [](Expr i, Expr j, Expr) { return Starts{i * 16, j * 64}; };
  const auto small_tiles = [](Expr i, Expr j, Expr) { return Starts{i * 16, j * 3}; };
  return {
      {"tiles", tiles, 12, true},
      {"flattened",
       [](Expr i, Expr j, Expr) { return Starts{(j * 4 + i) * 16, i * 0}; },
       12,
       true,
       Scratch::unused,
       {S32, {192, 64}}},
      {"skewed", [](Expr i, Expr j, Expr) { return Starts{(i + j) % 4 * 16, j * 64}; }, 3, false},
      {"revisited at once", [](Expr i, Expr, Expr) { return Starts{i * 16, i * 0}; }, 4, false},
      {"revisited later", [](Expr i, Expr j, Expr) { return Starts{i * 0, j * 64}; }, 3, false},
      {"overlapping", [](Expr i, Expr j, Expr) { return Starts{i * 15, j * 64}; }, 3, false},
      {"clamped", [](Expr i, Expr j, Expr) { return Starts{i * 32, j * -64}; }, 1, false},
      {"unknown", [](Expr i, Expr j, Expr k) { return Starts{i * 16, j * (k % 2) * 64}; }, 4,
       false},
      {"scratch set in each row", tiles, 4, true, Scratch::set_at_first_column},
      {"scratch kept throughout", tiles, 1, true, Scratch::never_set},
      {"packed", tiles, 12, true, Scratch::unused, {U4, {64, 192}}},
      {"sharing bytes", small_tiles, 1, true, Scratch::unused, {U4, {64, 9}}, {16, 3}},
  };
}

std::pair<int64_t, bool> tasks_and_skipped_fill(std::string_view text) {
  const std::unique_ptr<Module> module = parse_hlo(text);
  prepare_for_fusion(*module);
  int64_t tasks = 1;
  bool skips_fill = false;
  for (const Instruction* op : module->entry->instructions()) {
    if (const auto* turns = op->annotations.find(kIndependentTurns)) tasks = std::stoll(*turns);
    skips_fill |= op->is(Op::custom_call);
  }
  return {tasks, skips_fill};
}

TEST(GridCall, RunsInParallelOnlyWhereOrderCannotMatter) {
  for (const GridCase& test : grid_cases()) {
    SCOPED_TRACE(test.name);
    EXPECT_TRUE(compiles_correctly(grid_program(test, false)));
    EXPECT_TRUE(compiles_correctly(grid_program(test, true)));

    EXPECT_EQ(tasks_and_skipped_fill(grid_program(test, true)),
              std::pair(test.tasks, test.skips_fill));
  }
}

TEST(GridCall, TakesTheOnlyWindowOfAnOutputAsItsBlock) {
  for (const auto& [read_at, tasks] : {std::pair("start", 8), {"i", 1}}) {
    const std::string text = fmt::format(R"(
      starts {{ i = s32[] parameter(0)  ROOT zero = s32[] constant(0) }}
      step {{
        i = s32[] parameter(0)
        whole = s4[192] parameter(1)
        size = s32[] constant(24)
        start = s32[] multiply(i, size)
        old = s4[24] dynamic-slice(whole, {}), dynamic_slice_sizes={{24}}
        new = s4[24] negate(old)
        ROOT next = s4[192] dynamic-update-slice(whole, new, start)
      }}
      ENTRY main {{
        first = s4[192] parameter(0)
        size = s32[] constant(8)
        ROOT last = s4[192] grid-call(size, first), grid_rank=1, index_map=starts, kernel=step
      }})",
                                         read_at);
    EXPECT_TRUE(compiles_correctly(text));
    EXPECT_EQ(tasks_and_skipped_fill(text).first, tasks);
  }
}

constexpr std::string_view kCountingGrid = R"(
  starts { ROOT i = s32[] parameter(0) }
  step {
    i = s32[] parameter(0)
    old = s32[2] parameter(1)
    ids = s32[2] broadcast(i)
    ROOT new = s32[2] add(old, ids)
  }
  ENTRY main {
    size = s32[] parameter(0)
    first = s32[4] constant({10, 20, 30, 40})
    ROOT last = s32[4] grid-call(size, first), grid_rank=1, index_map=starts, kernel=step
  })";

TEST(GridCall, TakesItsSizeAtRunTimeAndClampsItsStarts) {
  const std::pair<double, std::vector<double>> cases[] = {
      {-1, {10, 20, 30, 40}}, {2, {10, 21, 31, 40}}, {4, {10, 21, 36, 45}}};
  for (const auto& [size, want] : cases) {
    const std::vector<Literal> arguments = {make_literal({S32, {}}, {size})};
    EXPECT_TRUE(matches(evaluate_text(kCountingGrid, arguments), make_literal({S32, {4}}, want)));
    EXPECT_TRUE(compiles_correctly(kCountingGrid, {.arguments = arguments}));
  }
}

TEST(GridCall, ErrorsNameWhatDoesNotFit) {
  const std::array<std::string_view, 3> cases[] = {
      {"grid_rank=1", "grid_rank=2", "do not suit a grid of rank 2"},
      {"s32[4] constant({10, 20, 30, 40})", "s32[1] constant({1})", "s32[2] is not a block of"},
      {"kernel=step", "kernel=starts", "kernel parameters"},
      {"size = s32[]", "size = s64[]", "s64[]"}};
  for (const auto& [from, to, message] : cases) {
    std::string text(kCountingGrid);
    text.replace(text.find(from), from.size(), to);
    EXPECT_THAT([&] { parse_hlo(text); }, testing::ThrowsMessage<InvalidInput>(HasSubstr(message)));
  }
}

}  // namespace
}  // namespace ulpine::test
