// One element at a time: between values and codes, plainly and exactly.
//
// A code is an element's bits in the low end of a uint64_t, with the rest zero. These functions
// define what a convert means; compiled kernels are tested against them. They take pred, integer
// and float types, and do not depend on the thread's floating-point mode.
//
// Where a float result cannot hold a value:
// - Past the largest value, it is infinity, or else NaN, or else the largest value. A finite value
//   whose mode rounds it toward zero or to odd gives the largest value.
// - Below zero (after rounding) in an unsigned format, and at zero in a format without one, it is
//   NaN, or else code 0. Other values below the least magnitude of such a format give that.
// - A NaN keeps its sign and loses its payload. With no NaN it is code 0 with the opposite sign.
// Nearest-even and to-odd go by the parity of the code, but powers-of-two formats without a zero
// break ties upward, and e8m0 rounds all that lies between its two least values upward.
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
