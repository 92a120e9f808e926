// Reads the numbers and runs of bytes of which MLIR bytecode is made.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "ulpine/support/error.h"

namespace ulpine::stablehlo {

// Every read throws InvalidInput if it would pass the end.
class Cursor {
 public:
  struct Flagged {
    uint64_t value;
    bool flag;
  };

  explicit Cursor(std::string_view bytes) : rest_(bytes) {}

  bool done() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  std::string_view bytes(uint64_t count) {
    const std::string_view taken = rest_.substr(0, checked(count));
    rest_.remove_prefix(count);
    return taken;
  }
  uint8_t byte() { return static_cast<uint8_t>(bytes(1)[0]); }
  std::string_view blob() { return bytes(number()); }

  // The first byte has a trailing zero for each byte that follows it.
  uint64_t number() {
    const uint8_t first = byte();
    if (first & 1) return first >> 1;
    const int following = std::countr_zero(first);
    uint64_t high = 0;
    std::memcpy(&high, bytes(following).data(), following);
    return first == 0 ? high : high << (7 - following) | first >> (following + 1);
  }
  Flagged flagged() {
    const uint64_t both = number();
    return {both >> 1, (both & 1) != 0};
  }
  int64_t signed_number() {
    const auto [half, negative] = flagged();
    return static_cast<int64_t>(negative ? ~half : half);
  }

  // A count of things that each take a byte or more, so that damage cannot ask for much memory.
  uint64_t checked(uint64_t count) const {
    if (count > rest_.size()) throw InvalidInput("the StableHLO bytecode ends too soon");
    return count;
  }
  uint64_t count() { return checked(number()); }

 private:
  std::string_view rest_;
};

template <typename T>
const T& entry_at(const std::vector<T>& table, uint64_t index) {
  if (index >= table.size()) {
    throw InvalidInput("the StableHLO bytecode refers to entry {} of {}", index, table.size());
  }
  return table[index];
}

}  // namespace ulpine::stablehlo
