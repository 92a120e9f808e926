// What can be proved of the values in a fusion, so that kernels skip roundings that change nothing.
#pragma once

#include <optional>
#include <vector>

#include "ulpine/hlo/module.h"
#include "ulpine/kernel/codec.h"

namespace ulpine {

// Of every element of a value.
struct Facts {
  // A finite one is an integer of `precision` bits times a power of two no less than
  // 2^least_exponent, and its magnitude is below 2^(max_exponent + 1).
  int precision = 0, least_exponent = 0, max_exponent = 0;
  // Any NaN is the machine's default one, or else came from decoding this type.
  std::optional<ElementType> nans_from;
  bool any_nan = false;  // Nothing is known of its NaNs.
};

// By instruction id.
std::vector<Facts> find_facts(const Computation& computation);

// What a convert to `type` may assume of such a value.
kernel::Known known_for(const Facts& facts, ElementType type);

}  // namespace ulpine
