// Sorts rows of u32 or u64 in ascending order.
#pragma once

#include <cstdint>
#include <span>

#include "ulpine/array/shape.h"
#include "ulpine/host/host_call.h"

namespace ulpine {

void sort_words(std::span<uint32_t> words);
void sort_words(std::span<uint64_t> words);

// Sorts one operand of this shape along its last dimension.
HostFunction bind_word_sort(const Shape& shape);

}  // namespace ulpine
