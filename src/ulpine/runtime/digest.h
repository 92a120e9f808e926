// 128-bit hashes, long enough to stand for what they were made from.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace ulpine {

struct Digest {
  uint64_t high = 0, low = 0;

  friend auto operator<=>(const Digest&, const Digest&) = default;
};

// 32 hexadecimal digits.
std::string to_string(const Digest& digest);

Digest digest_of(std::string_view bytes);

}  // namespace ulpine
