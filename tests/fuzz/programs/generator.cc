#include "fuzz/programs/generator.h"

#include "fuzz/programs/scope.h"
#include "ulpine/hlo/sharding_annotation.h"

namespace ulpine::fuzz {
namespace {

std::vector<Recipe> favourite_recipes(Dice& dice) {
  const std::pair<std::vector<Recipe>, int64_t> families[] = {
      {elementwise_recipes(), dice.one_of({1, 3, 6})},
      {movement_recipes(), dice.one_of({1, 3, 6, 12})},
      {accumulating_recipes(), dice.one_of({0, 1, 2, 4})},
      {control_recipes(), dice.one_of({0, 0, 1, 3, 8})},
      {library_recipes(), dice.one_of({0, 0, 0, 1})}};
  std::vector<Recipe> recipes;
  for (const auto& [family, count] : families) {
    for (int64_t i = 0; i < count; ++i) recipes.push_back(dice.one_of(family));
  }
  return recipes;
}

Style random_style(uint64_t seed) {
  Style style = {Dice(Dice(seed).bits())};
  Dice& dice = style.dice;
  // Kernels split among threads from some ten thousand elements on, and rows end at 65,536.
  style.most_elements = dice.one_in(10) ? dice.one_of({12'000, 12'000, 40'000, 40'000, 200'000})
                                        : dice.one_of({24, 100, 300, 1200, 5000});
  for (int64_t count = dice.integer(1, 3); count > 0; --count) style.types.push_back(dice.type());
  style.recipes = favourite_recipes(dice);
  style.values = static_cast<test::Values>(dice.integer(0, 2));
  style.has_layouts = dice.one_in(8);
  return style;
}

void allow_donation(Module& module, Dice& dice) {
  std::string donors;
  for (const int64_t i : dice.subset(std::ssize(module.entry->parameters()))) {
    donors += fmt::format("{}({}, {{}})", donors.empty() ? "" : ", ", i);
  }
  if (!donors.empty()) module.annotations.set("buffer_donor", "{ " + donors + " }");
}

Sharding random_sharding(Dice& dice, int64_t rank, int64_t devices) {
  if (rank == 0 || dice.one_in(6)) return {};
  Dims tiles(rank, 1);
  for (int64_t left = devices; left > 1 && !dice.one_in(6);) {
    const int64_t ways = left % 2 == 0 ? 2 : left;
    tiles[dice.integer(0, rank - 1)] *= ways;
    left /= ways;
  }
  return Sharding::tiled(tiles,
                         dice.one_in(3) ? dice.permutation(devices) : dims_between(0, devices));
}

// Sharding changes no result.
void spread_over_devices(Module& module, Dice& dice) {
  const int64_t devices = dice.one_of({2, 3, 4, 4, 6});
  write_device_counts(module, {.partitions = devices});
  for (Instruction* op : module.entry->instructions()) {
    if (!op->shape.is_array() || !dice.one_in(op->is(Op::parameter) ? 1 : 5)) continue;
    write_shardings(*op, {random_sharding(dice, op->shape.rank(), devices)});
  }
}

}  // namespace

const std::vector<Op>& all_ops() {
#define ULPINE_OP(op, name, arity, kind) Op::op,
  static const std::vector<Op> all = {ULPINE_OPS(ULPINE_OP)};
#undef ULPINE_OP
  return all;
}

Program generate_program(uint64_t seed) {
  Style style = random_style(seed);
  Program program;
  Scope scope(style, *program.module, program.arguments);
  const bool is_long = style.most_elements < 10'000 && style.dice.one_in(12);
  scope.grow(style.dice.integer(1, is_long ? 30 : 7));
  const Instructions results = scope.results();
  program.module->entry = scope.finish(results.size() == 1 ? results[0] : scope.b.tuple(results));
  program.module->remove_unreachable_computations();
  if (style.dice.one_in(2)) allow_donation(*program.module, style.dice);
  if (style.dice.one_in(8)) spread_over_devices(*program.module, style.dice);
  return program;
}

}  // namespace ulpine::fuzz
