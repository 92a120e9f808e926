// Block formats on whole arrays, with no program to write. Each shape compiles once.
#pragma once

#include <cstdint>
#include <optional>

#include "ulpine/array/quantized.h"

namespace ulpine {

// Stochastic rounding takes each element's bits from stochastic_bits(), as convert() does.
QuantizedArray quantize(const Literal& array, const Quantization& how, uint64_t key = 0);

Literal dequantize(const QuantizedArray& array, ElementType type);

// As numpy.matmul, but `rhs` is a vector, a matrix, or has the leading dimensions of `lhs`. A
// quantized operand is decoded in registers. The result has `type`, or else the type of an operand
// that holds plain floats of 16 bits or more, or else f32.
Literal matmul(const AnyArray& lhs, const AnyArray& rhs, std::optional<ElementType> type = {});

}  // namespace ulpine
