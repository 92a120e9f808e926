// XLA's named types, and what other libraries call them.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "ulpine/types/element_type.h"

namespace ulpine {

// A name is empty where that library lacks the type.
struct NamedType {
  ElementType type;
  std::string_view name;         // In HLO text.
  int primitive_type = 0;        // XLA's PrimitiveType number.
  std::string_view numpy;        // The dtype's name in NumPy or ml_dtypes.
  std::string_view safetensors;  // The dtype's name in a safetensors header.
};

inline constexpr auto kNamedTypes = std::to_array<NamedType>({
    {PRED, "pred", 1, "bool", "BOOL"},
    {S1, "s1", 30, "int1", ""},
    {S2, "s2", 26, "int2", ""},
    {S4, "s4", 21, "int4", ""},
    {S8, "s8", 2, "int8", "I8"},
    {S16, "s16", 3, "int16", "I16"},
    {S32, "s32", 4, "int32", "I32"},
    {S64, "s64", 5, "int64", "I64"},
    {U1, "u1", 31, "uint1", ""},
    {U2, "u2", 27, "uint2", ""},
    {U4, "u4", 22, "uint4", ""},
    {U8, "u8", 6, "uint8", "U8"},
    {U16, "u16", 7, "uint16", "U16"},
    {U32, "u32", 8, "uint32", "U32"},
    {U64, "u64", 9, "uint64", "U64"},
    {F4E2M1FN, "f4e2m1fn", 32, "float4_e2m1fn", "F4"},
    {F6E2M3FN, "f6e2m3fn", 36, "float6_e2m3fn", "F6_E2M3"},
    {F6E3M2FN, "f6e3m2fn", 35, "float6_e3m2fn", "F6_E3M2"},
    {F8E3M4, "f8e3m4", 29, "float8_e3m4", ""},
    {F8E4M3, "f8e4m3", 28, "float8_e4m3", ""},
    {F8E4M3FN, "f8e4m3fn", 20, "float8_e4m3fn", "F8_E4M3"},
    {F8E4M3FNUZ, "f8e4m3fnuz", 25, "float8_e4m3fnuz", "F8_E4M3FNUZ"},
    {F8E4M3B11FNUZ, "f8e4m3b11fnuz", 23, "float8_e4m3b11fnuz", ""},
    {F8E5M2, "f8e5m2", 19, "float8_e5m2", "F8_E5M2"},
    {F8E5M2FNUZ, "f8e5m2fnuz", 24, "float8_e5m2fnuz", "F8_E5M2FNUZ"},
    {F8E8M0FNU, "f8e8m0fnu", 33, "float8_e8m0fnu", "F8_E8M0"},
    {BF16, "bf16", 16, "bfloat16", "BF16"},
    {F16, "f16", 10, "float16", "F16"},
    {F32, "f32", 11, "float32", "F32"},
    {F64, "f64", 12, "float64", "F64"},
    {C64, "c64", 15, "complex64", "C64"},
    {C128, "c128", 18, "complex128", ""},
    {TUPLE, "tuple", 13, "", ""},
    {OPAQUE, "opaque", 14, "", ""},
    {TOKEN, "token", 17, "", ""},
});

// The row of a type. A declared format has none.
constexpr std::optional<NamedType> find_named(ElementType type) {
  const auto* row = std::ranges::find(kNamedTypes, type, &NamedType::type);
  return row == kNamedTypes.end() ? std::nullopt : std::optional(*row);
}

// The type whose row has `key` in a column: find_type(&NamedType::primitive_type, 16) is BF16.
template <typename Key>
constexpr std::optional<ElementType> find_type(Key NamedType::* column,
                                               const std::type_identity_t<Key>& key) {
  const auto* row = std::ranges::find(kNamedTypes, key, column);
  return key == Key{} || row == kNamedTypes.end() ? std::nullopt : std::optional(row->type);
}

}  // namespace ulpine
