// The computations that are applied to single elements: combiners, comparators and the bodies of
// maps. Kernels need them to be straight-line code on scalars. Calls must be inlined first.
#pragma once

#include "ulpine/hlo/builder.h"

namespace ulpine {

// Makes each conditional that has no side effect run all its branches and select among them.
void replace_conditionals(Computation& scalar);

// Applies a computation on scalars at each position of `arguments`, which have the sizes `dims`.
// A loop in it runs until it has ended at every position.
Instruction* map_elementwise(Builder& b, const Computation& scalar, const Instructions& arguments,
                             const Dims& dims);

// A reduce whose combiner holds a loop, as a loop over the reduced elements. Null for any other.
Instruction* expand_looping_reduce(Builder& b, const Instruction& reduce);

// Throws Unsupported, naming the op, if a combiner or comparator holds more than scalar elementwise
// ops, constants and tuples. Changes nothing.
bool check_scalar_computations(Module& module);

}  // namespace ulpine
