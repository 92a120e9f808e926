// Tells the sums that update a weight from other sums. A small term that rounds away is a fault in
// `w - rate * gradient`, and no fault in `variance + epsilon` or in a polynomial.
#pragma once

#include <vector>

#include "ulpine/hlo/module.h"

namespace ulpine::audit {

// For each instruction, by id, the positions of the operands that it updates.
//
// An operand is updated by a sum if it is an input of the computation or an elementwise function of
// one, and the sum is returned or its other operand comes from something else.
std::vector<Dims> find_updates(const Computation& computation);

}  // namespace ulpine::audit
