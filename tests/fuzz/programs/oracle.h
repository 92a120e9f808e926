// What a program must give, where the numerics promise leaves it no choice.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "ulpine/hlo/module.h"

namespace ulpine::fuzz {

using Literals = std::vector<Literal>;

// Runs one op that is only promised to be close to the exact result, such as an f32 sine.
using Approximator = std::function<Literal(const Instruction&, std::span<const Literal>)>;

// The evaluator's result, or nothing if correct code could give other bits: a sum that rounds, or
// an op that sees the sign of a computed NaN.
std::optional<Literal> required_result(const Instruction& op, const Literals& operands,
                                       const Approximator& approximate);
std::optional<Literal> required_result(const Computation& computation, const Literals& arguments,
                                       const Approximator& approximate);

// The bits from the highest to the lowest that is set in any finite element.
struct BitSpan {
  int high = -2000, low = 2000;
  bool has_nan = false, has_infinity = false;

  explicit BitSpan(const Literal& array);
  int width() const { return std::max(high - low, 0); }
};

}  // namespace ulpine::fuzz
