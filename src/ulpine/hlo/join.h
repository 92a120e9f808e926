// Lists as text.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace ulpine {

template <typename Items, typename ToText>
std::string join(const Items& items, std::string_view separator, ToText to_text) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text.append(before).append(to_text(item));
    before = separator;
  }
  return text;
}

inline std::string join(std::span<const int64_t> values, std::string_view separator) {
  return join(values, separator, [](int64_t value) { return std::to_string(value); });
}

}  // namespace ulpine
