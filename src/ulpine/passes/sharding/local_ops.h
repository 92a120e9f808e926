// What each device computes for one op, once it has the right shards of the operands.
#pragma once

#include "ulpine/passes/sharding/shards.h"

namespace ulpine::spmd {

struct LocalOp {
  const Instruction& op;  // On whole arrays.
  std::vector<Shard> operands;
  std::vector<Tiling> results;  // How the results lie when they are computed from those operands.
  Tiling wanted;                // How the first of them should lie in the end.
  Split reduced;                // The devices that differ in it have partial results.
};

// The leaves of the result. They may lie closer to `wanted` than `results` says.
std::vector<Shard> compute_locally(ShardBuilder& b, const LocalOp& local);

// The inverse of leaves_of().
Instruction* from_leaves(Builder& b, const Shape& shape, const Instructions& leaves);

}  // namespace ulpine::spmd
