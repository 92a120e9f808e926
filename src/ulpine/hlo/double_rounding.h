// Where computing in f64 and rounding again is not enough.
#pragma once

#include "ulpine/hlo/opcode.h"
#include "ulpine/types/element_type.h"

namespace ulpine {

// Two roundings of basic arithmetic equal one if the first keeps 2p + 2 bits. Only declared formats
// are too precise for that.
inline bool rounds_twice_in_f64(Op op, ElementType type) {
  const bool is_basic = op == Op::add || op == Op::subtract || op == Op::multiply ||
                        op == Op::divide || op == Op::sqrt;
  return is_basic && type.is_float() && type != F64 && 2 * type.precision() + 2 > F64.precision();
}

}  // namespace ulpine
