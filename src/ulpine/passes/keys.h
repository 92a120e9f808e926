// PRNG keys, bit for bit with JAX's threefry2x32 (partitionable, its default) and rbg.
//
// Each function takes an array of keys, and treats it as jax.vmap would.
#pragma once

#include <array>

#include "ulpine/passes/expr.h"

namespace ulpine {

// From integers. `type` is THREEFRY_KEY or RBG_KEY.
Expr seed_keys(Expr seeds, ElementType type);

// `sizes` are the dimensions that follow those of `keys` in the result.
Expr split_keys(Expr keys, const Dims& sizes);
// Unsigned integers of 8 to 64 bits. As in JAX, an array of rbg keys draws all from its first.
Expr random_bits(Expr keys, const Dims& sizes, ElementType type);

// `data` holds an integer for each key, of which the low 32 bits count.
Expr fold_into_keys(Expr keys, Expr data);

// The block cipher of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3". All four are
// u32 arrays of one shape.
using WordPair = std::array<Expr, 2>;
WordPair threefry_2x32(const WordPair& key, const WordPair& counter);

}  // namespace ulpine
