#include "ulpine/types/block_format.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "ulpine/support/error.h"

namespace ulpine {
namespace {

constexpr int64_t kMaxBlockSize = int64_t{1} << 20;
constexpr int kMaxScaledIntegerBits = 16;  // Sums of two stay exact in f32.

// Where two rows have one format, the first names it.
constexpr auto kNamedBlockFormats = std::to_array<NamedBlockFormat>({
    {"mxfp8_e4m3", MXFP8_E4M3},
    {"mxfp8", MXFP8_E4M3},
    {"mxfp8_e5m2", MXFP8_E5M2},
    {"mxfp6_e2m3", MXFP6_E2M3},
    {"mxfp6", MXFP6_E2M3},
    {"mxfp6_e3m2", MXFP6_E3M2},
    {"mxfp4", MXFP4},
    {"mxfp4_e2m1", MXFP4},
    {"mxint8", MXINT8},
    {"nvfp4", NVFP4},
});

// Removes the text up to the next colon, and the colon.
std::string_view take_section(std::string_view& text) {
  const size_t colon = text.find(':');
  const std::string_view section = text.substr(0, colon);
  text.remove_prefix(colon == std::string_view::npos ? text.size() : colon + 1);
  return section;
}

BlockFormat parse_block_description(std::string_view text) {
  BlockFormat format = {.element = element_type_named(take_section(text))};
  if (text.empty()) return format;
  format.scale = element_type_named(take_section(text));
  const std::string_view size = take_section(text);
  const auto [end, error] = std::from_chars(size.begin(), size.end(), format.block_size);
  if (error != std::errc{} || end != size.end()) throw InvalidInput("'{}' is no block size", size);
  while (!text.empty()) {
    const std::string_view option = take_section(text);
    if (option != "zero_point" && option != "tensor_scale") {
      throw InvalidInput("'{}' is neither zero_point nor tensor_scale", option);
    }
    (option == "zero_point" ? format.has_zero_point : format.has_tensor_scale) = true;
  }
  return format;
}

}  // namespace

double BlockFormat::max_element() const {
  return std::ldexp(element.max_finite(), -fraction_bits());
}

double BlockFormat::bits_per_value() const {
  const int shared =
      (scale ? scale->storage_bits() : 0) + (has_zero_point ? element.storage_bits() : 0);
  return element.storage_bits() + shared / static_cast<double>(block_size);
}

void BlockFormat::check() const {
  if (!element.is_float() && !element.is_integer()) {
    throw InvalidInput("elements are floats or integers, not {}", element);
  }
  if (block_size < 1 || block_size > kMaxBlockSize) {
    throw InvalidInput("a block has 1 to {} elements, not {}", kMaxBlockSize, block_size);
  }
  if (!scale) {
    if (has_zero_point || has_tensor_scale) throw InvalidInput("its blocks need a scale");
    return;
  }
  if (!scale->is_float() || !scale->has_nan()) {
    throw InvalidInput("a scale must be a float with a NaN to mark bad blocks, unlike {}", *scale);
  }
  if (element.is_integer() && element.bits > kMaxScaledIntegerBits) {
    throw InvalidInput("scaled integers have at most {} bits", kMaxScaledIntegerBits);
  }
  if (has_zero_point && !element.is_integer()) {
    throw InvalidInput("a zero point needs integer elements, not {}", element);
  }
  if (!has_zero_point && element.max_finite() <= 0) {
    throw InvalidInput("{} has no positive value to scale", element);
  }
  if (has_tensor_scale && scales_by_powers_of_two()) {
    throw InvalidInput("a tensor scale needs block scales with a mantissa, unlike {}", *scale);
  }
}

std::span<const NamedBlockFormat> named_block_formats() { return kNamedBlockFormats; }

std::string to_string(const BlockFormat& format) {
  const auto* named = std::ranges::find(kNamedBlockFormats, format, &NamedBlockFormat::format);
  if (named != kNamedBlockFormats.end()) return std::string(named->name);
  if (!format.scale) return to_string(format.element);
  return fmt::format("{}:{}:{}{}{}", format.element, *format.scale, format.block_size,
                     format.has_zero_point ? ":zero_point" : "",
                     format.has_tensor_scale ? ":tensor_scale" : "");
}

BlockFormat block_format_named(std::string_view name) try {
  const auto* named = std::ranges::find(kNamedBlockFormats, name, &NamedBlockFormat::name);
  if (named != kNamedBlockFormats.end()) return named->format;
  const BlockFormat format = parse_block_description(name);
  format.check();
  return format;
} catch (const InvalidInput& error) {
  throw InvalidInput("'{}' is not a format such as mxfp4, nvfp4 or s4:bf16:128: {}", name,
                     error.what());
}

std::string_view to_string(ScaleRule rule) { return rule == ScaleRule::ocp ? "ocp" : "round_up"; }

ScaleRule scale_rule_named(std::string_view name) {
  for (const ScaleRule rule : {ScaleRule::ocp, ScaleRule::round_up}) {
    if (name == to_string(rule)) return rule;
  }
  throw InvalidInput("'{}' is not a scale rule: choose ocp or round_up", name);
}

}  // namespace ulpine
