// Questions and small constructions that several passes share.
#pragma once

#include <functional>
#include <optional>

#include "ulpine/hlo/builder.h"

namespace ulpine {

// Whether `op` applies the computations that it calls to single elements: reduce, sort and so on.
bool calls_on_scalars(const Instruction& op);

// Whether a scatter's combiner returns the updates as they are.
bool only_overwrites(const Instruction& scatter);

// The type in which a dot or convolution of real numbers sums: f32, f64, or a 32- or 64-bit
// integer.
ElementType accumulator_type(const Instruction& op);

// Whether `op` is a convert that changes no value. One that saturates changes infinities.
bool is_lossless_convert(const Instruction& op);

// The scalar that `op` is or broadcasts, or else null.
Instruction* splat_source(Instruction* op);

// The code in every element of `op`, if it is a real scalar constant or a broadcast of one.
std::optional<uint64_t> splat_code(Instruction* op);

// Where `dim` is in `dims`.
int64_t position_in(const Dims& dims, int64_t dim);

// The positions of `values` from the least to the greatest. For a permutation, its inverse.
Dims sorting_permutation(const Dims& values);

// `shape` with each array in it replaced by what `change` gives.
Shape map_arrays(const Shape& shape, const std::function<Shape(const Shape&)>& change);

// The one element itself, or else a tuple: how variadic ops return their results.
Instruction* tuple_unless_single(Builder& b, Instructions elements);

// The elements of a tuple, or an array alone.
Instructions elements_of(Builder& b, Instruction* value);

// The arrays and tokens in a value, depth first.
Instructions leaves_of(Builder& b, Instruction* value);

// Zeros of any shape, with tokens where it has them.
Instruction* zeros(Builder& b, const Shape& shape);

// A scalar constant with exactly this code.
Instruction* constant_code(Builder& b, ElementType type, uint64_t code);

// Builds from the parameters, and returns the root.
using ComputationBody = std::function<Instruction*(Builder&, const Instructions&)>;

// Adds a computation with these parameters.
Computation* build_computation(Module& module, std::string name,
                               const std::vector<Shape>& parameters, const ComputationBody& body);

}  // namespace ulpine
