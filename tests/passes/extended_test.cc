// Extended types and block formats from C++: the builder, the text, and the shardings.
#include "ulpine/types/extended.h"

#include <gtest/gtest.h>

#include "ulpine/api/executable.h"
#include "ulpine/array/physical.h"
#include "ulpine/array/quantized.h"
#include "ulpine/array/typed.h"
#include "ulpine/hlo/sharding_annotation.h"
#include "ulpine/hlo/text.h"
#include "ulpine/passes/keys.h"
#include "ulpine/passes/lower_extended.h"

namespace ulpine {
namespace {

TEST(ExtendedTypes, WorkInTheBuilderAndItsText) {
  const ElementType pair = register_extended_type({"pair", S32, {2}});
  const Literal physical = make_literal<int32_t>({3, 2}, {1, 2, 3, 4, 5, 6});
  Module module;
  Builder b(*(module.entry = module.add_computation("main")));
  Instruction* pairs = b.constant(to_logical(physical, Shape(pair, {3})));
  Instruction* key = seed_keys({b, b.scalar(S32, 42)}, THREEFRY_KEY).op();
  module.entry->root = b.tuple({b.reverse(pairs, {0}), key});
  EXPECT_THROW(b.binary(Op::add, pairs, pairs), InvalidInput);

  const Literal result = compile(parse_hlo(to_string(module), "pairs.hlo"))->run({});
  EXPECT_EQ(to_string(result.shape()), "(pair[3], key<fry>[])");
  EXPECT_EQ(to_physical(result), Literal::tuple({make_literal<int32_t>({3, 2}, {5, 6, 3, 4, 1, 2}),
                                                 make_literal<uint32_t>({2}, {0, 42})}));
}

TEST(ExtendedTypes, LoweringReplicatesTheTrailingDimensions) {
  const auto module = parse_hlo(
      "k = key<rbg>[8] parameter(0), sharding={devices=[2,2]0,2,1,3 last_tile_dim_replicate}",
      "keys.hlo");
  EXPECT_TRUE(lower_extended_types(*module));
  EXPECT_FALSE(lower_extended_types(*module));
  const Instruction& keys = *module->entry->root;
  EXPECT_EQ(keys.shape, Shape(U32, {8, 4}));
  const Sharding physical = read_shardings(keys)[0].value_or(Sharding());
  EXPECT_EQ(physical, Sharding::tiled({2, 1}, {0, 2, 1, 3}));
  EXPECT_EQ(logical_sharding(physical, 1), Sharding::tiled({2}, {0, 2, 1, 3}));
  EXPECT_THROW(logical_sharding(Sharding::tiled({1, 2}, {0, 1}), 1), InvalidInput);
}

TEST(ExtendedTypes, AShardHoldsWholeBlocksAndTheirScales) {
  const QuantizedShape weight({48, 6}, {.format = NVFP4, .axis = 0});
  const Mesh mesh({{"x", 2}, {"y", 2}});
  const std::vector<Sharding> shardings = weight.part_shardings(mesh.sharding({{"x"}, {"y"}}));
  std::vector<Shape> shards;
  for (const Shape& part : weight.parts()) {
    shards.push_back(shardings[shards.size()].shard_shape(part));
  }
  EXPECT_EQ(to_string(Shape::tuple(shards)), "(f4e2m1fn[3,2,16], f8e4m3fn[3,2], f32[])");
}

}  // namespace
}  // namespace ulpine
