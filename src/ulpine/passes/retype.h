// The one mechanism that makes ops run in other element types: convert the operands, run the op,
// and convert its results back. A policy says which types, so the same code widens for a target and
// narrows to try a format.
#pragma once

#include <functional>

#include "ulpine/hlo/builder.h"

namespace ulpine {

// The position of an op's results, and of the values inside its combiner. Operands count from 0.
inline constexpr int64_t kResultPosition = -1;

// The type in which `op` should handle the array at `position`, which now has `type`.
using TypePolicy =
    std::function<ElementType(const Instruction& op, int64_t position, ElementType type)>;

// Whether an op can run in other types at all. Boundaries, plumbing, control flow, foreign code and
// ops that define or read exact bits cannot.
bool can_retype(Op op);

// Applies `policy` to every op that can be retyped, and returns whether any changed.
//
// - Tuples, nested or not, are converted leaf by leaf.
// - An op with a combiner, such as reduce, gets a copy of it in the new types, and so rounds only
//   at its end. If the policy leaves the op alone, it is applied to the ops inside the combiner.
// - Integer ops that depend on the width (shifts, bit counts, mulhi) keep their meaning when
// widened.
// - Control edges move to the new op. Convert pairs are never cancelled, so each op still rounds.
bool retype(Module& module, const TypePolicy& policy);

// The same for one op, on other operands of the same shapes. The result has the op's own shape.
Instruction* build_retyped(Builder& b, const Instruction& op, Instructions operands,
                           const TypePolicy& policy);

}  // namespace ulpine
