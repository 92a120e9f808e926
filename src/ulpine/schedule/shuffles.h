// Rearrangements of several vectors.
#pragma once

#include <vector>

#include "ulpine/kernel/value.h"

namespace ulpine {

using Values = std::vector<kernel::Value>;

// The even (parity 0) or odd lanes of a followed by b, which may be undefined.
kernel::Value alternate_lanes(kernel::Value a, kernel::Value b, int parity);

// The columns of a matrix given by its rows. Both its sizes are powers of two.
Values transpose(const Values& rows);

}  // namespace ulpine
