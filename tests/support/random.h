// Seeded inputs.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "ulpine/array/literal.h"
#include "ulpine/hlo/module.h"
#include "ulpine/types/codes.h"

namespace ulpine::test {

// SplitMix64, which unlike <random>'s distributions gives the same values everywhere.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t bits() {
    uint64_t x = state_ += 0x9E3779B97F4A7C15;
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
    return x ^ (x >> 31);
  }
  // Both ends are included.
  int64_t integer(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(bits() % static_cast<uint64_t>(high - low + 1));
  }
  double real(double low, double high) {
    return low + (high - low) * std::ldexp(static_cast<double>(bits() >> 11), -53);
  }

 private:
  uint64_t state_;
};

enum class Values : uint8_t {
  ordinary,        // Floats between -4 and 4, and integers of any size.
  small_integers,  // From -4 to 4, so that sums are exact in any order.
  special,         // Also zeros, extremes, infinities, NaNs and arbitrary codes.
};

// The type of the codes in an array, and their number: a complex element has two.
inline ElementType code_type(ElementType type) {
  return type.is_complex() ? type.component() : type;
}
inline int64_t code_count(const Literal& array) {
  return array.size() * (array.type().is_complex() ? 2 : 1);
}

inline uint64_t special_code(ElementType type, Random& random) {
  const double sign = random.integer(0, 1) == 0 ? 1 : -1;
  const double least = type.is_float() ? type.min_positive() : 2;
  const double edges[] = {0, 1, least, type.max_finite(), HUGE_VAL, std::nan("")};
  return encode_double(type, sign * edges[random.integer(0, std::ssize(edges) - 1)]);
}

inline uint64_t random_code(ElementType type, Values values, Random& random) {
  const uint64_t any_code = random.bits() & low_bits(type.bits);
  if (type.is_boolean()) return any_code;
  if (values == Values::special) {
    const int64_t choice = random.integer(0, 3);
    if (choice == 0) return special_code(type, random);
    if (choice == 1) return any_code;
    values = choice == 2 ? Values::ordinary : Values::small_integers;
  }
  if (values == Values::ordinary && type.is_integer()) return any_code;
  double value = random.real(type.is_signed ? -4 : 0, 4);
  if (values == Values::small_integers) value = std::round(value) + 0.0;  // Never -0.
  if (value == 0 && !type.has_zero) value = 1;
  return encode_double(type, value, {.saturate = true});
}

// Row-major, whatever the layout of `shape`, which may be a tuple.
inline Literal random_literal(const Shape& shape, Random& random,
                              Values values = Values::ordinary) {
  std::vector<Literal> leaves;
  for (const Shape& leaf : shape.leaves()) {
    Literal& array = leaves.emplace_back();
    if (!leaf.is_array()) continue;
    array = Literal(leaf.with_dims(leaf.dims()));
    for (int64_t i = 0, count = code_count(array); i < count; ++i) {
      array.set_code(i, random_code(code_type(leaf.type()), values, random));
    }
  }
  return Literal::from_leaves(shape, leaves);
}

inline std::vector<Literal> random_arguments(const Computation& computation,
                                             Values values = Values::ordinary, uint64_t seed = 0) {
  Random random(seed);
  std::vector<Literal> arguments;
  for (const Instruction* parameter : computation.parameters()) {
    arguments.push_back(random_literal(parameter->shape, random, values));
  }
  return arguments;
}

}  // namespace ulpine::test
