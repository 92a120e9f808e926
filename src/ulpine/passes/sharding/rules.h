// How the dimensions of each op's operands and results relate. Propagation and partitioning both
// follow these rules, and know little else about ops.
//
// A factor is an index that several arrays share, like a letter of an einsum: a matmul is
// `ik, kj -> ij`, with k reduced. A dimension that has no factor must be whole on every device.
#pragma once

#include <vector>

#include "ulpine/hlo/module.h"
#include "ulpine/passes/sharding/tiling.h"

namespace ulpine::spmd {

struct Factor {
  enum class Kind : uint8_t {
    parallel,  // Each device computes its own piece.
    reduced,   // Each computes a partial result from its piece, and those are combined.
    moved,     // Elements change places along it. It passes splits on, but is gathered to compute.
    manual,    // The pieces into which a shard_map cuts a dimension. Always split by `given`.
  };

  Kind kind = Kind::parallel;
  int64_t size = 1;
  bool is_partial = false;  // Whether it is only a part of some dimension, and so cannot be padded.
  Split given;
};

using FactorSplits = std::vector<Split>;

struct Rule {
  std::vector<Factor> factors;
  // For the leaves of the operands and then of the result: the factors of each dimension, the
  // major one first.
  std::vector<std::vector<Dims>> arrays;
  int64_t first_result = 0;

  // How `tiling` splits the factors of one array.
  FactorSplits read(int64_t array, const Tiling& tiling) const;
  // The inverse. It leaves out splits that the array cannot have, such as one of a minor factor
  // under a major one that is not split completely.
  std::vector<Split> dims_under(int64_t array, const FactorSplits& splits) const;
};

Rule rule_for(const Instruction& op, int64_t devices);
// From one array to another of the same shape.
Rule copy_rule(const Shape& shape);

// The custom-calls at the two ends of a shard_map.
bool enters_manual_region(const Instruction& op);
bool leaves_manual_region(const Instruction& op);

// Whether `op` passes each leaf of its operands on, perhaps with a new sharding.
bool is_copy_or_constraint(const Instruction& op);

}  // namespace ulpine::spmd
