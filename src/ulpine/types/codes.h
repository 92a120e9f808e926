// One element at a time: between values and codes, plainly and exactly.
//
// A code is an element's bits in the low end of a uint64_t, with the rest zero. These functions
// define what a convert means; compiled kernels are tested against them. They take pred, integer
// and float types, and do not depend on the thread's floating-point mode.
#pragma once

#include <cstdint>

#include "ulpine/types/element_type.h"
#include "ulpine/types/rounding.h"

namespace ulpine {

// Exact, except for 64-bit integers beyond 2^53.
double decode_double(ElementType type, uint64_t code);

// An integer's value: its code, sign-extended if the type is signed.
int64_t decode_integer(ElementType type, uint64_t code);

// Rounds once. `random` matters to stochastic rounding alone.
uint64_t encode_double(ElementType type, double value, Rounding rounding = {}, uint32_t random = 0);

// Rounds once, between any two types.
uint64_t convert_code(ElementType from, ElementType to, uint64_t code, Rounding rounding = {},
                      uint32_t random = 0);

}  // namespace ulpine
