// Keeps subnormals when multiplying pairs of bf16 with an instruction that flushes them.
//
// If the least nonzero factors of two blocks are large enough, every product and every partial sum
// is a multiple of 2^-126, so none is subnormal. Otherwise two FMAs give the same sum without
// flushing.
#pragma once

#include "ulpine/schedule/reduction.h"

namespace ulpine {

// Whether the types of a contraction's operands leave room for a subnormal.
bool may_meet_subnormals(const Reduction& r);

// A lower bound on the exponent fields of the nonzero elements in words that it is shown.
class LeastExponent {
 public:
  LeastExponent(kernel::Builder& builder, int lanes);
  void include(kernel::Value words, Lanes lanes) const;
  kernel::Value get() const;

 private:
  Accumulator least_;
};

kernel::Value sums_stay_normal(kernel::Value least_exponent_a, kernel::Value least_exponent_b);

// What `dot_words` gives where nothing is subnormal, and the right result where something is.
kernel::Value multiply_add_pairs(kernel::Value a, kernel::Value b, kernel::Value total);

}  // namespace ulpine
