// Translates single StableHLO operations, once their operands and regions are HLO.
#pragma once

#include "ulpine/hlo/builder.h"
#include "ulpine/stablehlo/bytecode.h"

namespace ulpine::stablehlo {

struct Translation {
  Builder& builder;
  const Operation& op;
  Shape shape;  // A tuple, unless there is exactly one result.
  Instructions operands;
  std::vector<Computation*> called;

  // One HLO instruction with the same operands, regions and shape.
  Instruction* as(Op opcode, Attributes attributes = {}) const {
    return builder.add(opcode, shape, operands, std::move(attributes), called);
  }
  Instruction* operand(size_t i) const { return entry_at(operands, i); }
};

// Any op but those that name a function or capture values: call, composite, while, if and case.
Instruction* translate_op(const Translation& op);

// A composite that an HLO opcode does better than its decomposition, or else null.
Instruction* translate_known_composite(const Translation& op);

}  // namespace ulpine::stablehlo
