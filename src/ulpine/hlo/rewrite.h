// The sweep on which passes are built.
#pragma once

#include <functional>
#include <vector>

#include "ulpine/hlo/builder.h"
#include "ulpine/hlo/module.h"

namespace ulpine {

// Returns what should stand for the instruction, or null to keep it.
using Rewriter = std::function<Instruction*(Builder&, Instruction&)>;

// Offers each instruction to `rewriter` in order, with its operands already replaced. What the
// rewriter builds goes before the instruction and is not offered. A replaced instruction is
// removed, even one with a side effect, and its control edges move to its replacement. If anything
// was replaced, dead code is removed and the result is true.
bool rewrite(Computation& computation, const Rewriter& rewriter);
// The same for every computation, callees first.
bool rewrite(Module& module, const Rewriter& rewriter);

// Removes what neither the root nor a side effect needs. Parameters stay.
bool remove_dead_code(Computation& computation);

// For each instruction, by id, those that have it as an operand: each once, in order.
std::vector<Instructions> find_users(const Computation& computation);

}  // namespace ulpine
