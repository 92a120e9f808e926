// The schedules of reduce, reduce-window, dot and convolution, which differ in where vectors run.
#pragma once

#include <functional>

#include "ulpine/passes/fusion/loop_nest.h"
#include "ulpine/schedule/combiner.h"
#include "ulpine/schedule/elements.h"
#include "ulpine/schedule/vector_loops.h"

namespace ulpine {

// The loop nest of a stage's hero, over the part of the result that the stage computes.
class Reduction {
 public:
  explicit Reduction(Stage& stage);

  // A position in the result's loops, from one index for each kind of loop.
  Position place(const Index& batch, const Index& row, const Index& column) const;
  Position with_row(Position result, const Index& row) const;

  // Whether the operands are narrow, for `dot_words` (see passes/fusion/narrow_dots.h).
  bool multiplies_words() const;

  kernel::Element term(Elements& elements, int64_t read, const Position& result,
                       const Position& combined) const;
  Values terms(Elements& elements, const Position& result, const Position& combined) const;
  // Runs the rest of the stage on a finished total.
  void finish(const Position& result, Lanes lanes, const Values& total) const;

  Stage& stage;
  Emitter& e;
  LoopNest nest;
  Combiner combiner;
  int64_t batches, rows, columns, depth;

 private:
  Dims whole_result_;
};

// When a result has too few elements to keep the threads busy, its terms are cut into parts whose
// totals go to memory. The number of parts depends on shapes alone, so results repeat exactly.
struct Parts {
  int64_t count = 1;
  std::function<void(const Index& part, const Position& result, Lanes, const Values& total)> finish;
};

// Parts also keep one lane from adding many more terms than this in a row, which loses accuracy.
inline constexpr int64_t kLongestRun = 4096;

// Each is given how many parts would suit it, and learns how many it may have.
using Splitter = std::function<Parts(int64_t wanted)>;

// Vectors run along the terms of one total. This suits rows that lie in memory, and weights that
// are contiguous in the contracted dimension.
VectorLoops plan_along(const Reduction& r);
void emit_along(const Reduction& r, const VectorLoops& loops, const Work& work,
                const Splitter& split);

// Vectors run across neighbouring totals: columns, windows, and weights in the other layout.
VectorLoops plan_across(const Reduction& r);
void emit_across(const Reduction& r, const VectorLoops& loops, const Work& work,
                 const Splitter& split);

// A contraction with many rows: the second operand is decoded into panels that stay in the cache.
void emit_matmul(const Reduction& r, const Work& work, const Splitter& split);

// Chooses among those.
void emit_reduction(const Reduction& r, const Work& work, const Splitter& split);

// Keeps a reduction in one part.
Splitter unsplit(const Reduction& r);

}  // namespace ulpine
