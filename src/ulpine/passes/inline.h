// Removes the ways of calling a computation that kernels and the runtime do not have.
#pragma once

#include "ulpine/hlo/builder.h"

namespace ulpine {

// Inlines every call, fusion and map. A conditional inside a map, combiner or comparator becomes a
// select. Throws Unsupported if the program would pass ten million instructions.
bool inline_calls(Module& module);

// Gives each while and conditional computations that nothing else calls, so that a pass can change
// their signatures.
bool unshare_control_flow(Module& module);

// Throws Unsupported, naming the op, if a combiner or comparator holds more than scalar elementwise
// ops, constants and tuples. Changes nothing.
bool check_scalar_computations(Module& module);

// Applies a computation on scalars at each position of `arguments`, which have the sizes `dims`.
Instruction* map_elementwise(Builder& b, const Computation& scalar, const Instructions& arguments,
                             const Dims& dims);

}  // namespace ulpine
