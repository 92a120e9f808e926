#include <cmath>

#include "cli/commands.h"
#include "ulpine/hlo/join.h"
#include "ulpine/hlo/value_text.h"
#include "ulpine/types/block_format.h"
#include "ulpine/types/codes.h"

namespace ulpine::cli {
namespace {

// A format this small is best described by all of its values.
constexpr int kMostBitsListed = 8;

// One column of the table, or one line about a single format. Empty text means "does not apply".
struct Property {
  std::string_view name;
  std::string (*text)(ElementType);
};

std::string float_text(ElementType type, double value) {
  return type.is_float() ? fmt::format("{:.7g}", value) : "";
}

std::string extreme_text(ElementType type, bool largest) {
  if (type.is_float()) return float_text(type, largest ? type.max_finite() : type.lowest_finite());
  if (!type.is_integer()) return "";
  return element_text(Literal::scalar(type, largest ? HUGE_VAL : -HUGE_VAL), 0);
}

std::string specials_text(ElementType type) {
  if (!type.is_float()) return "";
  std::vector<std::string_view> names;
  if (type.has_infinity()) names.emplace_back("inf");
  if (type.has_nan()) names.emplace_back("nan");
  if (type.has_negative_zero()) names.emplace_back("-0");
  if (!type.has_zero) names.emplace_back("no zero");
  return join(names, ", ", std::identity{});
}

constexpr Property kProperties[] = {
    {"name", [](ElementType t) { return to_string(t); }},
    {"bits", [](ElementType t) { return std::to_string(t.bits); }},
    {"exponent", [](ElementType t) { return float_text(t, t.exponent_bits); }},
    {"mantissa", [](ElementType t) { return float_text(t, t.mantissa_bits); }},
    {"bias", [](ElementType t) { return float_text(t, t.bias); }},
    {"lowest", [](ElementType t) { return extreme_text(t, false); }},
    {"largest", [](ElementType t) { return extreme_text(t, true); }},
    {"least normal",
     [](ElementType t) { return float_text(t, std::ldexp(1.0, t.min_exponent())); }},
    {"least positive",
     [](ElementType t) { return t.is_float() ? float_text(t, t.min_positive()) : ""; }},
    {"specials", specials_text},
};

void print_all_formats() {
  std::vector<std::string> lines(named_array_types().size() + 1);
  for (const Property& property : kProperties) {
    std::vector<std::string> cells = {std::string(property.name)};
    for (const ElementType type : named_array_types()) cells.push_back(property.text(type));
    const size_t width = std::ranges::max(cells, {}, &std::string::size).size();
    for (size_t i = 0; i < lines.size(); ++i) lines[i] += fmt::format("{:{}}  ", cells[i], width);
  }
  for (const std::string& line : lines) {
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void print_format(ElementType type) {
  if (!type.is_array() || type.is_extended()) throw InvalidInput("{} is not a number format", type);
  for (const Property& property : kProperties) {
    const std::string text = property.text(type);
    if (!text.empty()) fmt::print("{:16}{}\n", property.name, text);
  }
  if (!type.is_float() || type.bits > kMostBitsListed) return;
  fmt::print("\n");
  for (uint64_t code = 0; code <= low_bits(type.bits); ++code) {
    fmt::print("{:#04x}  {:0{}b}  {}\n", code, code, int{type.bits}, decode_double(type, code));
  }
}

void print_block_format(const BlockFormat& format) {
  fmt::print("{:16}{}\n{:16}{}\n", "name", format, "element", format.element);
  if (format.fraction_bits() > 0) fmt::print("{:16}{}\n", "fraction bits", format.fraction_bits());
  fmt::print("{:16}{}{}{}\n", "scale", *format.scale, format.has_zero_point ? ", zero point" : "",
             format.has_tensor_scale ? ", tensor scale" : "");
  fmt::print("{:16}{}\n{:16}{}\n", "block size", format.block_size, "bits per value",
             format.bits_per_value());
}

bool names_block_format(std::string_view name) {
  return name.find(':') != std::string_view::npos ||
         std::ranges::count(named_block_formats(), name, &NamedBlockFormat::name) > 0;
}

}  // namespace

void execute(const FormatsCommand& command) {
  if (command.name.empty()) return print_all_formats();
  if (!names_block_format(command.name)) return print_format(element_type_named(command.name));
  const BlockFormat format = block_format_named(command.name);
  format.scale ? print_block_format(format) : print_format(format.element);
}

}  // namespace ulpine::cli
