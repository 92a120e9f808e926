// Literals as NumPy arrays. This uses NumPy's C API, since the buffer protocol and NumPy's DLPack
// both refuse the types of ml_dtypes.
#pragma once

#include <optional>

#include "bindings.h"

namespace ulpine::python {

void import_numpy();

// The type that NumPy gets an array's values in: the same, or a wider one for a declared format.
ElementType numpy_type(ElementType type);
nb::object to_dtype(ElementType type);
// From anything that numpy.dtype() takes.
std::optional<ElementType> from_dtype(nb::handle dtype);

// Whether this is a NumPy array or scalar.
bool is_numpy(nb::handle object);
// From anything that numpy.asarray() takes. Shares the memory if it can.
Literal from_numpy(nb::handle object);

// Whether to_numpy() shares memory with literals of this type.
bool numpy_can_view(ElementType type);
nb::object to_numpy(const Literal& literal);

}  // namespace ulpine::python
