#include "ulpine/schedule/stage.h"

#include <algorithm>

#include "ulpine/passes/fusion/stages.h"

namespace ulpine {

const Instruction* hero_of(const Computation& body) {
  const auto found = std::ranges::find_if(body.instructions(), [&](const Instruction* op) {
    // A roll stays an expression even if one of its slices has since become a parameter.
    return is_hero(*op) && (!op->is(Op::concatenate) || op == body.root);
  });
  return found == body.instructions().end() ? nullptr : *found;
}

Instructions results_of(const Computation& body) {
  return body.root->is(Op::tuple) ? body.root->operands : Instructions{body.root};
}

Stage::Stage(Emitter& emitter, const Computation& body, std::vector<Array> inputs,
             std::vector<Array> outputs)
    : emitter(emitter),
      body(body),
      hero(hero_of(body)),
      results(results_of(body)),
      facts(find_facts(body)),
      inputs(std::move(inputs)),
      outputs(std::move(outputs)),
      sizes(results[0]->shape.leaves()[0].dims()) {}

int Stage::widening() const {
  const auto is_large = [](const Instruction* op) {
    return op->shape.is_array() && op->shape.size() >= 1 << 16;
  };
  return std::ranges::any_of(body.instructions(), is_large) ? emitter.machine().vector_registers / 8
                                                            : 1;
}

int Stage::lanes() const {
  int bits = 32;
  for (const Instruction* op : body.instructions()) {
    if (op->shape.is_array() && op->shape.size() > 1)
      bits = std::max(bits, bits_of(kernel::value_scalar(op->type())));
  }
  return emitter.machine().vector_bits / bits;
}

}  // namespace ulpine
