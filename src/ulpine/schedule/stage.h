// A stage (see passes/fusion/stages.h) with the arrays that it reads and writes in one kernel.
#pragma once

#include <vector>

#include "ulpine/hlo/module.h"
#include "ulpine/schedule/array_access.h"
#include "ulpine/schedule/facts.h"

namespace ulpine {

// The instruction that dictates the loops of a stage, or null.
const Instruction* hero_of(const Computation& body);
// What a stage stores: a hero with several results, or else one instruction for each.
Instructions results_of(const Computation& body);

struct Stage {
  Stage(Emitter& emitter, const Computation& body, std::vector<Array> inputs,
        std::vector<Array> outputs);

  // The lanes of a vector of the stage's widest values.
  int lanes() const;
  // How many such vectors to work on at once. A long chain of ops keeps a core busy only when
  // independent ones are interleaved with it, but each takes registers and time to compile.
  int widening() const;

  Emitter& emitter;
  const Computation& body;
  const Instruction* hero;
  Instructions results;
  std::vector<Facts> facts;
  std::vector<Array> inputs, outputs;

  // The part of the results to compute: from `first` in row-major order, as many as `sizes` hold.
  Index first;
  Dims sizes;
};

}  // namespace ulpine
