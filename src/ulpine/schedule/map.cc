#include "ulpine/schedule/map.h"

#include "ulpine/schedule/elements.h"
#include "ulpine/schedule/vector_loops.h"

namespace ulpine {

bool emit_map(Stage& stage, const Work& work) {
  const VectorBody body = [&](const Position& position, Lanes lanes) {
    Elements(stage, lanes).store_results(stage.first + flatten(position, stage.sizes));
  };
  const VectorLoops loops = plan_vector_loops(
      stage.emitter, stage.sizes, {.lanes = stage.lanes(), .widening = stage.widening()}, body);
  emit_vector_loops(stage.emitter, loops, work, body);
  return !loops.transposed;
}

}  // namespace ulpine
