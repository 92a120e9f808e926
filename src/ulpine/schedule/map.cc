#include "ulpine/schedule/map.h"

#include "ulpine/schedule/elements.h"
#include "ulpine/schedule/vector_loops.h"

namespace ulpine {
namespace {

// Arrays of this size repay the time that it takes to compile wider vectors.
constexpr int64_t kLargeMap = 1 << 18;

// A long chain of dependent ops fills the processor's queue before the next vector's can start, so
// several registers go through it side by side. That made gelu and swiglu 1.5 times as fast.
LoopChoices map_choices(const Stage& stage) {
  if (stage.results[0]->shape.leaves()[0].size() < kLargeMap)
    return {.lanes = stage.lanes(), .widening = 2};
  const int widening = stage.emitter.machine().vector_registers / 8;
  return {.lanes = stage.lanes(), .widening = widening, .widened_cost = 1200};
}

}  // namespace

bool emit_map(Stage& stage, const Work& work) {
  const VectorBody body = [&](const Position& position, Lanes lanes) {
    Elements(stage, lanes).store_results(stage.first + flatten(position, stage.sizes));
  };
  const VectorLoops loops = plan_vector_loops(stage.emitter, stage.sizes, map_choices(stage), body);
  emit_vector_loops(stage.emitter, loops, work, body);
  return !loops.transposed;
}

}  // namespace ulpine
