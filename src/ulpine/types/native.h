// Between element types and C++ types, at compile time and at run time.
//
//   static_assert(element_type_of<float> == F32);
//   NativeType<BF16> x(1.5);
//   dispatch(type, []<typename T>() { return sizeof(T); });
#pragma once

#include <compare>
#include <complex>
#include <concepts>
#include <cstdint>
#include <tuple>
#include <type_traits>

#include "ulpine/support/error.h"
#include "ulpine/types/codes.h"
#include "ulpine/types/element_type.h"
#include "ulpine/types/named.h"

namespace ulpine {

// One value of a format that C++ lacks, named or declared. It has the size and bits of the same
// type in ml_dtypes, so a sub-byte value takes a byte.
template <ElementType kType>
  requires((kType.is_float() && kType.bits <= 32) || kType.is_sub_byte())
class Narrow {
 public:
  using Code = std::conditional_t<(kType.bits > 16), uint32_t,
                                  std::conditional_t<(kType.bits > 8), uint16_t, uint8_t>>;
  // A type that holds every value.
  using Wide = std::conditional_t<kType.is_float(), double, int>;

  constexpr Narrow() = default;
  // Converts as HLO does, rounding once.
  template <typename T>
    requires std::is_arithmetic_v<T> && (sizeof(T) <= 8)
  explicit Narrow(T value) {
    if constexpr (std::is_integral_v<T>) {
      code_ = convert_code(integer_type(64, std::is_signed_v<T>), kType, value);
    } else {
      code_ = encode_double(kType, value);
    }
  }

  static constexpr Narrow from_code(Code code) {
    Narrow value;
    value.code_ = code;
    return value;
  }
  constexpr Code code() const { return code_; }
  Wide widen() const { return static_cast<Wide>(decode_double(kType, code_)); }

  template <typename T>
    requires std::is_arithmetic_v<T>
  explicit operator T() const {
    return static_cast<T>(widen());
  }

  friend Narrow operator-(Narrow a) { return Narrow(-a.widen()); }
  friend Narrow operator+(Narrow a, Narrow b) { return Narrow(a.widen() + b.widen()); }
  friend Narrow operator-(Narrow a, Narrow b) { return Narrow(a.widen() - b.widen()); }
  friend Narrow operator*(Narrow a, Narrow b) { return Narrow(a.widen() * b.widen()); }
  friend Narrow operator/(Narrow a, Narrow b) { return Narrow(a.widen() / b.widen()); }
  friend bool operator==(Narrow a, Narrow b) { return a.widen() == b.widen(); }
  friend auto operator<=>(Narrow a, Narrow b) { return a.widen() <=> b.widen(); }

 private:
  Code code_ = 0;
};

namespace native_detail {

using BuiltIn = std::tuple<bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t,
                           uint64_t, float, double, std::complex<float>, std::complex<double>>;

template <typename T>
constexpr ElementType describe(std::type_identity<T>) {
  if constexpr (std::same_as<T, bool>) {
    return PRED;
  } else if constexpr (std::integral<T> && sizeof(T) <= 8) {
    return integer_type(8 * sizeof(T), std::is_signed_v<T>);
  } else {
    static_assert(std::same_as<T, float> || std::same_as<T, double>,
                  "this C++ type has no element type: use bool, an integer, float, double, "
                  "std::complex of those two, or ulpine::Narrow");
    return std::same_as<T, float> ? F32 : F64;
  }
}

template <std::floating_point T>
constexpr ElementType describe(std::type_identity<std::complex<T>>) {
  return complex_type(describe(std::type_identity<T>()));
}

template <ElementType kType>
constexpr ElementType describe(std::type_identity<Narrow<kType>>) {
  return kType;
}

// The first built-in type from `kIndex` on that matches, or else Narrow.
template <ElementType kType, size_t kIndex = 0>
constexpr auto find_native() {
  static_assert(kType.is_array(), "tokens, tuples and opaque values have no C++ type");
  if constexpr (kIndex == std::tuple_size_v<BuiltIn>) {
    return std::type_identity<Narrow<kType>>();
  } else if constexpr (describe(std::type_identity<std::tuple_element_t<kIndex, BuiltIn>>()) ==
                       kType) {
    return std::type_identity<std::tuple_element_t<kIndex, BuiltIn>>();
  } else {
    return find_native<kType, kIndex + 1>();
  }
}

// The first array type from `row` on that passes the filter.
constexpr size_t next_row(bool (ElementType::*filter)() const, size_t row) {
  for (; row < kNamedTypes.size(); ++row) {
    const ElementType type = kNamedTypes[row].type;
    if (type.is_array() && (type.*filter)()) break;
  }
  return row;
}

}  // namespace native_detail

template <typename T>
inline constexpr ElementType element_type_of =
    native_detail::describe(std::type_identity<std::remove_cv_t<T>>());

template <ElementType kType>
using NativeType = typename decltype(native_detail::find_native<kType>())::type;

// Returns `function.template operator()<T>()` for the native type of a named array type. A filter
// such as &ElementType::is_float limits the types that the function is compiled for. Throws
// Unsupported for any other type.
template <auto kFilter = &ElementType::is_array, size_t kRow = 0, typename Function>
decltype(auto) dispatch(ElementType type, Function&& function) {
  constexpr size_t kFound = native_detail::next_row(kFilter, kRow);
  constexpr ElementType kType = kNamedTypes[kFound].type;
  if constexpr (native_detail::next_row(kFilter, kFound + 1) < kNamedTypes.size()) {
    if (type != kType) return dispatch<kFilter, kFound + 1>(type, function);
  }
  if (type != kType) throw Unsupported("{} has no C++ type here", type);
  return function.template operator()<NativeType<kType>>();
}

}  // namespace ulpine
