// Makes every ulpine type that has a `to_string` function printable by fmt.
#pragma once

#include <fmt/core.h>

#include <concepts>
#include <string_view>

namespace ulpine::printing {

// Ties with fmt::to_string, which would otherwise make fmt's own types count as printable.
template <typename T>
void to_string(const T&) = delete;

template <typename T>
concept Printable = requires(const T& value) {
  { to_string(value) } -> std::convertible_to<std::string_view>;
};

}  // namespace ulpine::printing

template <ulpine::printing::Printable T>
struct fmt::formatter<T> {
  constexpr auto parse(format_parse_context& context) { return context.begin(); }

  auto format(const T& value, format_context& context) const {
    return fmt::format_to(context.out(), "{}", to_string(value));
  }
};
