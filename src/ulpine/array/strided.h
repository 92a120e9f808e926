// Arrays as other libraries describe them: by strides, and often with a byte for each narrow
// element.
#pragma once

#include <cstddef>
#include <memory>

#include "ulpine/array/literal.h"

namespace ulpine {

struct StridedArray {
  ElementType type;
  Dims dims;
  Dims strides;               // In elements, of any sign.
  std::byte* data = nullptr;  // The element at index 0.
  bool padded = false;        // Each sub-byte element sits in the low bits of its own byte.
  bool read_only = false;
  std::shared_ptr<void> owner;
};

// The same memory, with the strides of the literal's layout.
StridedArray as_strided(const Literal& literal);

// The codes of a sub-byte array, copied to a u8 array of the same layout. Any other array, itself.
Literal unpack_codes(const Literal& literal);

// Whether a literal can share this memory: it is packed, aligned for its type, and dense in some
// order of its dimensions.
bool can_view(const StridedArray& array);

// Shares the memory if can_view(), and otherwise is copy_to_literal().
Literal to_literal(StridedArray array);

// A row-major copy.
Literal copy_to_literal(const StridedArray& array);

}  // namespace ulpine
