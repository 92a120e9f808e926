// Between logical arrays and the physical ones that store them. See types/extended.h.
#pragma once

#include <vector>

#include "ulpine/array/literal.h"
#include "ulpine/array/sharding.h"

namespace ulpine {

// These look inside tuples, and leave ordinary arrays as they are. No memory is copied.
bool holds_extended_type(const Shape& shape);
Shape physical_shape(const Shape& logical);
Literal to_physical(const Literal& logical);

// The inverse of to_physical(). Throws InvalidInput unless `physical` stores that shape.
Literal to_logical(const Literal& physical, const Shape& logical);

// The array of an extended type that `physical` stores. Throws InvalidInput if it does not end in
// that type's element.
Shape logical_shape(const Shape& physical, ElementType extended);

// The one rule for every extended type and for the blocks of quantized arrays: the last
// `trailing_rank` dimensions of a physical array are never split.
Sharding physical_sharding(const Sharding& logical, int64_t trailing_rank);
// Throws InvalidInput if `physical` splits one of them.
Sharding logical_sharding(const Sharding& physical, int64_t trailing_rank);

}  // namespace ulpine
