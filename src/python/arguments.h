// What Python callers may pass for a type or an array.
#pragma once

#include "bindings.h"
#include "ulpine/array/dlpack.h"
#include "ulpine/types/rounding.h"

namespace ulpine::python {

// An ElementType, a name, or a dtype of NumPy, ml_dtypes, JAX or PyTorch.
ElementType as_element_type(nb::handle type);

// A Literal, a NumPy array, a DLPack producer, or else whatever numpy.asarray() takes.
Literal as_literal(nb::handle array);

// A DLPack producer or capsule.
Literal import_dlpack(nb::handle source, CopyPolicy copy);

// A rounding mode's name, or None. Checks that a key comes with stochastic rounding alone.
std::optional<RoundingMode> as_keyed_rounding(nb::handle name, std::optional<uint64_t> key);

}  // namespace ulpine::python
