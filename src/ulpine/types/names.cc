// The names of types. A declared float is spelled
//
//   f<bits> e<exponent bits> m<mantissa bits> [b<bias> | bn<-bias>] [specials] [u] [_nozero]
#include <array>
#include <charconv>
#include <cstdlib>
#include <vector>

#include "ulpine/support/error.h"
#include "ulpine/types/declared.h"
#include "ulpine/types/element_type.h"
#include "ulpine/types/extended.h"
#include "ulpine/types/named.h"

namespace ulpine {
namespace {

// In the order of Specials.
constexpr std::array<std::string_view, 5> kSpecialsSuffixes = {"", "fn", "fnuz", "finite", "p3109"};

std::string spell_float(ElementType type, bool with_bias) {
  const std::string bias = fmt::format("b{}{}", type.bias < 0 ? "n" : "", std::abs(type.bias));
  return fmt::format("f{}e{}m{}{}{}{}{}", type.bits, type.exponent_bits, type.mantissa_bits,
                     with_bias ? bias : "", kSpecialsSuffixes[static_cast<size_t>(type.specials)],
                     type.is_signed ? "" : "u", type.has_zero ? "" : "_nozero");
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Takes `prefix` and the digits after it, or nothing.
std::optional<int> take_field(std::string_view& text, std::string_view prefix) {
  std::string_view rest = text;
  if (!take_prefix(rest, prefix)) return std::nullopt;
  uint16_t value = 0;
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), value);
  if (error != std::errc{}) return std::nullopt;
  text = rest.substr(end - rest.data());
  return value;
}

Specials take_specials(std::string_view& text) {
  // Last to first, so that "fnuz" is tried before "fn".
  size_t index = kSpecialsSuffixes.size() - 1;
  while (!take_prefix(text, kSpecialsSuffixes[index])) --index;
  return static_cast<Specials>(index);
}

std::optional<ElementType> parse_declared_float(std::string_view text) {
  const std::optional<int> bits = take_field(text, "f");
  const std::optional<int> exponent_bits = take_field(text, "e");
  const std::optional<int> mantissa_bits = take_field(text, "m");
  if (!bits || !exponent_bits || !mantissa_bits) return std::nullopt;
  FloatFormat format = {.exponent_bits = *exponent_bits, .mantissa_bits = *mantissa_bits};
  const std::optional<int> negated_bias = take_field(text, "bn");
  format.bias = negated_bias ? -*negated_bias : take_field(text, "b");
  format.specials = take_specials(text);
  format.is_signed = !take_prefix(text, "u");
  format.has_zero = !take_prefix(text, "_nozero");
  if (!text.empty()) return std::nullopt;
  const ElementType type = float_format(format);
  if (type.bits != *bits) throw InvalidInput("its fields add up to {} bits", type.bits);
  return type;
}

std::optional<ElementType> parse_declared_integer(std::string_view text) {
  const bool is_signed = text.starts_with('s');
  const std::optional<int> bits = take_field(text, is_signed ? "s" : "u");
  if (!bits || !text.empty()) return std::nullopt;
  return int_format(*bits, is_signed);
}

// Empty if the name is not spelled like a type. Throws if it spells an impossible one.
std::optional<ElementType> parse_type_name(std::string_view name) {
  if (const auto named = find_type(&NamedType::name, name)) return named;
  const auto declared =
      name.starts_with('f') ? parse_declared_float(name) : parse_declared_integer(name);
  return declared ? declared : find_extended_type(name);
}

}  // namespace

std::span<const ElementType> named_array_types() {
  static const std::vector<ElementType> types = [] {
    std::vector<ElementType> result;
    for (const NamedType& row : kNamedTypes) {
      if (row.type.is_array()) result.push_back(row.type);
    }
    return result;
  }();
  return types;
}

std::string to_string(ElementType type) {
  if (const auto named = find_named(type)) return std::string(named->name);
  if (type.is_extended()) return rules_of(type).name;
  if (type.is_integer()) return fmt::format("{}{}", type.is_signed ? 's' : 'u', type.bits);
  if (type.is_complex()) return fmt::format("complex<{}>", type.component());
  const std::string name =
      spell_float(type, type.bias != default_bias(type.exponent_bits, type.specials));
  // XLA's names are irregular: f4e2m1fn has no NaN. The bias sets a format apart from its namesake.
  return find_type(&NamedType::name, name) ? spell_float(type, true) : name;
}

std::optional<ElementType> parse_element_type(std::string_view name) {
  try {
    return parse_type_name(name);
  } catch (const InvalidInput&) {
    return std::nullopt;
  }
}

ElementType element_type_named(std::string_view name) {
  try {
    if (const auto type = parse_type_name(name)) return *type;
  } catch (const InvalidInput& error) {
    throw InvalidInput("'{}' is not an element type: {}", name, error.what());
  }
  if (const auto type = find_type(&NamedType::numpy, name)) return *type;
  throw InvalidInput("'{}' is not an element type: names look like f32, bf16, s4 and f8e4m3fn",
                     name);
}

}  // namespace ulpine
