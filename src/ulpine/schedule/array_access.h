// Loads and stores at symbolic indices, in the cheapest form that an index allows.
#pragma once

#include "ulpine/kernel/scalar_call.h"
#include "ulpine/schedule/emitter.h"

namespace ulpine {

// Elements in memory, in a row. Element i is at position i - origin.
struct Array {
  kernel::Value pointer;
  ElementType type;
  int64_t size = 0;
  kernel::Memory memory = kernel::Memory::fixed;
  Index origin;

  // The same array, for reading what has been written to it so far and will not change. Loads from
  // it are shared and hoisted, but never to before this point.
  Array sealed() const;
};

// Whether an index can lie outside its array, in lanes whose elements are not used.
enum class Bounds : uint8_t { inside, unknown };

// The codes at `index`: a scalar if it is the same in all lanes.
kernel::Value load_codes(Emitter& e, const Array& array, const Index& index, Lanes lanes,
                         Bounds bounds = Bounds::inside);
void store_codes(Emitter& e, const Array& array, const Index& index, Lanes lanes,
                 kernel::Value codes);

// Arrays of machine values, for accumulators and packed operands.
Array array_of(kernel::Scalar scalar, int64_t size, kernel::Value pointer);
Array scratch_array(Emitter& e, kernel::Scalar scalar, int64_t size);
kernel::Value load_value(Emitter& e, const Array& array, const Index& index, Lanes lanes);
void store_value(Emitter& e, const Array& array, const Index& index, Lanes lanes,
                 kernel::Value value);

}  // namespace ulpine
