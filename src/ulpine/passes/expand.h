// Rewrites rare ops into the core ones that kernels implement.
#pragma once

#include "ulpine/hlo/builder.h"

namespace ulpine {

// Expands the batch-norms, select-and-scatter, ragged-dot, scaled-dot, rng and rng-bit-generator.
bool expand_rare_ops(Module& module);

// Makes each grid-call into while loops, and marks one whose turns are independent. The module must
// have no calls or annotation ops.
bool expand_grid_calls(Module& module);

// Computes on the real and imaginary parts of complex values. A complex array remains only where it
// is stored or passed on, joined to its parts by a bitcast-convert to or from [..., 2] floats.
// The module must have no calls or empty arrays.
bool expand_complex(Module& module);

// The expansions of single ops.
Instruction* expand_batch_norm(Builder& b, const Instruction& op);
Instruction* expand_ragged_dot(Builder& b, const Instruction& op);
Instruction* expand_scaled_dot(Builder& b, const Instruction& op);
Instruction* expand_rng(Builder& b, const Instruction& op);
Instruction* expand_rng_bit_generator(Builder& b, const Instruction& op);

}  // namespace ulpine
