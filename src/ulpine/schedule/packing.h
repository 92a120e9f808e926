// Codes of fewer than 8 bits, between vector lanes and packed bytes.
#pragma once

#include <vector>

#include "ulpine/kernel/value.h"

namespace ulpine {

// In u32 lanes, the fields of `bits` bits that start at `starts`, plus `shift` if it is defined: a
// scalar below 8. Bits above a field hold anything.
kernel::Value unpack_fields(kernel::Value bytes, const std::vector<int>& starts, int bits,
                            kernel::Value shift = {});

// The low `bits` bits of each lane, end to end, at the start of a vector of bytes.
kernel::Value pack_fields(kernel::Value codes, int bits);

// Changes the one field that starts at bit number `start` of the memory at `pointer`.
void store_field(kernel::Value pointer, kernel::Value start, kernel::Value code, int bits);

}  // namespace ulpine
