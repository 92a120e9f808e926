// Quantizing to block formats and back, built as ordinary HLO so that it fuses with what is around
// it. A dot of a dequantized operand decodes it in registers. docs/block-formats.md has the rules.
#pragma once

#include <optional>

#include "ulpine/array/quantized.h"
#include "ulpine/passes/expr.h"

namespace ulpine {

struct QuantizeOperands {
  std::optional<Expr> random;  // For stochastic rounding: u32 bits for each element.
  // To use in place of the array's own, when it is a piece of a larger one.
  std::optional<Expr> tensor_scale;
};

BlockParts<Expr> quantize(Expr x, const Quantization& how, const QuantizeOperands& operands = {});

Expr dequantize(const BlockParts<Expr>& parts, const QuantizedShape& shape, ElementType type);

// The values that the format would hold for `x`, in the type of `x`. With a plain format, `x` may
// be a scalar.
Expr round_to(Expr x, const Quantization& how, const QuantizeOperands& operands = {});

}  // namespace ulpine
