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

// A rounding mode's name, or None.
std::optional<RoundingMode> as_rounding_mode(nb::handle name);

}  // namespace ulpine::python
