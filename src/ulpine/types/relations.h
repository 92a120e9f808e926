// How types and values compare in what they hold. See also cast_preserves_values().
#pragma once

#include <cstdint>

#include "ulpine/types/element_type.h"

namespace ulpine {

// Whether a pred, integer or float type holds this value exactly.
bool can_represent(ElementType type, double value);
bool fits_in_integer_type(ElementType type, int64_t value);

// As in XLA, ranks by being complex, then range, precision, width, and being signed.
ElementType higher_precision_type(ElementType a, ElementType b);

}  // namespace ulpine
