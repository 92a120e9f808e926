// Fields of bits in memory, low bits first.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "ulpine/support/integers.h"

namespace ulpine {

static_assert(std::endian::native == std::endian::little);

// Field `index`, which may be negative, in a row of fields of `width` bits: 1 to 8, 16, 32 or 64.
// Touches only the bytes that the field lies in.
inline uint64_t load_field(const std::byte* data, int64_t index, int width) {
  const int64_t position = index * width;
  const int shift = static_cast<int>(position & 7);
  data += position >> 3;
  if (width <= 8) {
    auto window = std::to_integer<uint64_t>(data[0]);
    if (shift + width > 8) window |= std::to_integer<uint64_t>(data[1]) << 8;
    return (window >> shift) & low_bits(width);
  }
  const auto load = [&](auto word) -> uint64_t {
    std::memcpy(&word, data, sizeof(word));
    return word;
  };
  return width == 16 ? load(uint16_t{}) : width == 32 ? load(uint32_t{}) : load(uint64_t{});
}

inline void store_field(std::byte* data, int64_t index, int width, uint64_t value) {
  const int64_t position = index * width;
  const int shift = static_cast<int>(position & 7);
  data += position >> 3;
  if (width < 8) {
    const uint64_t mask = low_bits(width) << shift;
    const uint64_t bits = (value << shift) & mask;
    for (int low = 0; low < shift + width; low += 8, ++data) {
      *data = (*data & ~static_cast<std::byte>(mask >> low)) | static_cast<std::byte>(bits >> low);
    }
    return;
  }
  const auto store = [&](auto word) { std::memcpy(data, &word, sizeof(word)); };
  if (width == 8) return store(static_cast<uint8_t>(value));
  if (width == 16) return store(static_cast<uint16_t>(value));
  return width == 32 ? store(static_cast<uint32_t>(value)) : store(value);
}

// Between `count` fields of 1 to 7 bits and the low bits of as many bytes.
void pack_fields(const std::byte* bytes, int64_t count, int width, std::byte* packed);
void unpack_fields(const std::byte* packed, int64_t count, int width, std::byte* bytes);

}  // namespace ulpine
