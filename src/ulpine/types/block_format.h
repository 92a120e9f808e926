// Block-scaled formats: each run of `block_size` elements shares a scale.
//
//   value = (element - zero point) * scale * tensor scale
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "ulpine/types/element_type.h"
#include "ulpine/types/rounding.h"

namespace ulpine {

struct BlockFormat {
  ElementType element;
  // Unset for a plain format. Its blocks only serve to fill whole bytes.
  std::optional<ElementType> scale;
  int64_t block_size = 8;
  bool has_zero_point = false;    // One for each block, of the element's type.
  bool has_tensor_scale = false;  // One f32 for the whole array.

  friend constexpr bool operator==(const BlockFormat&, const BlockFormat&) = default;

  constexpr bool scales_by_powers_of_two() const { return scale && scale->mantissa_bits == 0; }
  // Under such a scale a signed integer is a fixed-point number below 2, as in MXINT8.
  constexpr int fraction_bits() const {
    const bool is_fixed_point = element.is_integer() && element.is_signed && !has_zero_point;
    return is_fixed_point && scales_by_powers_of_two() ? element.bits - 2 : 0;
  }
  double max_element() const;  // With the fraction bits applied.
  double bits_per_value() const;

  // Throws InvalidInput, with the reason, if nothing can be quantized this way.
  void check() const;
};

inline constexpr BlockFormat MXFP4 = {F4E2M1FN, F8E8M0FNU, 32};
inline constexpr BlockFormat MXFP6_E2M3 = {F6E2M3FN, F8E8M0FNU, 32};
inline constexpr BlockFormat MXFP6_E3M2 = {F6E3M2FN, F8E8M0FNU, 32};
inline constexpr BlockFormat MXFP8_E4M3 = {F8E4M3FN, F8E8M0FNU, 32};
inline constexpr BlockFormat MXFP8_E5M2 = {F8E5M2, F8E8M0FNU, 32};
inline constexpr BlockFormat MXINT8 = {S8, F8E8M0FNU, 32};
inline constexpr BlockFormat NVFP4 = {F4E2M1FN, F8E4M3FN, 16, false, true};

struct NamedBlockFormat {
  std::string_view name;
  BlockFormat format;
};
std::span<const NamedBlockFormat> named_block_formats();

// "mxfp4", an element type's name for a plain format, or else the whole description:
//
//   <element>:<scale>:<block size>[:zero_point][:tensor_scale]
std::string to_string(const BlockFormat& format);
// The inverse. Throws InvalidInput with the reason.
BlockFormat block_format_named(std::string_view name);

// How a block's scale follows from its largest magnitude.
enum class ScaleRule : uint8_t {
  // The power of two that puts it in the element's top binade, where it may saturate. A scale type
  // with a mantissa takes the nearest value to its ratio to the largest element.
  ocp,
  round_up,  // The least scale under which it does not saturate.
};

std::string_view to_string(ScaleRule rule);
ScaleRule scale_rule_named(std::string_view name);  // Throws InvalidInput.

// All that decides how an array is quantized.
struct Quantization {
  BlockFormat format;
  int64_t axis = -1;  // Along which blocks run. A negative one counts from the end.
  RoundingMode rounding = RoundingMode::nearest_even;  // Of the elements.
  bool saturate = false;                               // Elements under a scale always do.
  ScaleRule scale_rule = ScaleRule::ocp;
  // This many leading dimensions list separate arrays, which have a tensor scale each.
  int64_t batch_rank = 0;
};

}  // namespace ulpine
