// Loops that cover a space of positions with vectors.
#pragma once

#include <functional>
#include <optional>

#include "ulpine/schedule/emitter.h"

namespace ulpine {

using VectorBody = std::function<void(const Position&, Lanes)>;

// The last dimensions of the space count as one, the inner extent, and vectors run along that.
struct VectorLoops {
  Dims sizes;
  int64_t first_inner = 0;
  int lanes = 1;
  std::optional<int64_t> transposed;  // An outer dimension to step through in tiles.
  double cost = 0;                    // For each position.
  int64_t weight = 1;
  bool regular = false;  // Whether every access is a whole vector or one scalar.

  Dims outer() const { return {sizes.begin(), sizes.begin() + first_inner}; }
  Dims inner() const { return {sizes.begin() + first_inner, sizes.end()}; }
};

struct LoopChoices {
  int lanes;
  // Vectors may be so many times as wide, where that keeps them regular.
  int widening = 1;
  // Whether the body may run twice for a position, as it does where tiles overlap.
  bool repeatable = true;
  int64_t weight = 1;  // The elements that the body reads for each position.
};

// Tries `body` on inner extents from the longest down. The longer, the less is lost at its end, but
// a broadcast, say, reads whole vectors only within one of its dimensions.
VectorLoops plan_vector_loops(Emitter& e, const Dims& sizes, LoopChoices choices,
                              const VectorBody& body);

void emit_vector_loops(Emitter& e, const VectorLoops& loops, const Work& work,
                       const VectorBody& body);

// Both of those.
void for_each_vector(Emitter& e, const Dims& sizes, LoopChoices choices, const Work& work,
                     const VectorBody& body);

// The least vector that holds `count` elements, or a full one of `lanes`.
Lanes lanes_for(int64_t count, int lanes);

}  // namespace ulpine
