// Converting a whole array, with no program to write.
#pragma once

#include <cstdint>

#include "ulpine/array/literal.h"
#include "ulpine/types/rounding.h"

namespace ulpine {

// A new array of `type`, with each element rounded once. Large arrays run on a compiled kernel that
// serves every size. Stochastic rounding takes each element's bits from stochastic_bits().
Literal convert(const Literal& array, ElementType type, Rounding rounding = {}, uint64_t key = 0);

// The random bits for the element at a row-major position. Nothing else goes into them, so a result
// is the same for any layout and number of threads.
uint32_t stochastic_bits(uint64_t key, int64_t position);
// Those from the position `start` on, as a u32 array.
Literal stochastic_bits(uint64_t key, int64_t start, Dims dims);

}  // namespace ulpine
