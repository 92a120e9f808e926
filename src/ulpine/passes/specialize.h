// Finds what a computation depends on, by simplifying a copy of it.
#pragma once

#include <memory>

#include "ulpine/hlo/builder.h"

namespace ulpine {

// A module whose entry has the parameters of `source` and gives a tuple of the chosen results. It
// is simplified for the case that the parameters in `zeroed` are 0.
std::unique_ptr<Module> specialize(const Computation& source, const Dims& results,
                                   const Dims& zeroed = {});

std::vector<Shape> parameter_shapes(const Computation& computation);

// The numbers of the parameters that some instruction reads.
Dims parameters_read(const Computation& computation);

// Inlines a computation of any module that reads only its first parameters, on values for those.
Instruction* inline_on_first(Builder& b, const Computation& callee, Instructions arguments);

}  // namespace ulpine
