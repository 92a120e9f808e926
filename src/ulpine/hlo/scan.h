// HLO's scan op, which is built as a while loop and so needs no opcode.
#pragma once

#include "ulpine/hlo/builder.h"

namespace ulpine {

struct ScanAttrs {
  int64_t dim = 0;
  int64_t carries = 0;
  bool reverse = false;
};

// `operands` are the inputs and then the initial carries. `step` takes one slice of each input and
// the carries, and gives one slice of each output and the next carries. The result is the outputs
// and the last carries.
Instruction* build_scan(Builder& builder, const Instructions& operands, const ScanAttrs& attrs,
                        Computation* step);

}  // namespace ulpine
