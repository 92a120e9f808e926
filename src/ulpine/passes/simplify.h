// Rewrites that make a program cheaper and never change a value.
//
// None of them adds arithmetic on a narrow or complex type, or an empty array, so they may follow
// legalization. They expect no control edges, and broadcasts with sorted dimensions.
#pragma once

#include "ulpine/hlo/builder.h"

namespace ulpine {

// One sweep of the local rules, on arithmetic, data movement, tuples and conditionals.
bool simplify(Module& module);

// Makes ops with the same operands, attributes and combiners one op.
bool share_common_subexpressions(Module& module);

// Drops the dead elements of each while's state, moves constant ones into its body, and hoists
// invariant work whose result is no larger than what it reads.
bool simplify_loops(Module& module);

// Cancels tuples against get-tuple-elements, and makes each broadcast that only adds dimensions of
// size 1 a reshape, which needs no kernel. `simplify` prefers the broadcast, so this comes last.
bool finish_simplifying(Module& module);

// The rules of `simplify`. Each returns what stands for `op`, or null.
Instruction* simplify_arithmetic(Builder& b, Instruction& op);
Instruction* simplify_movement(Builder& b, Instruction& op);
Instruction* simplify_tuples(Builder& b, Instruction& op);

}  // namespace ulpine
