#include "ulpine/types/element_type.h"

#include <gtest/gtest.h>

#include <cmath>
#include <complex>
#include <utility>
#include <vector>

#include "ulpine/support/integers.h"
#include "ulpine/types/codes.h"
#include "ulpine/types/declared.h"
#include "ulpine/types/native.h"
#include "ulpine/types/relations.h"

namespace ulpine {
namespace {

static_assert(element_type_of<bool> == PRED && element_type_of<long long> == S64);
static_assert(element_type_of<const std::complex<float>> == C64);
static_assert(std::is_same_v<NativeType<U16>, uint16_t>);
static_assert(sizeof(NativeType<BF16>) == 2 && sizeof(NativeType<S4>) == 1);
static_assert(find_named(F8E8M0FNU)->primitive_type == 33);
static_assert(find_type(&NamedType::primitive_type, 21) == S4);
static_assert(!find_type(&NamedType::primitive_type, 0));

// Every float that can be declared with up to six bits, at three biases.
std::vector<ElementType> small_floats() {
  std::vector<ElementType> types;
  for (int choice = 0; choice < 4 * 3 * 5 * 4 * 3; ++choice) {
    auto next = [rest = choice](int count) mutable {
      return std::exchange(rest, rest / count) % count;
    };
    const FloatFormat format = {next(4),           next(3),      3 * next(3) - 2,
                                Specials(next(5)), next(2) == 0, next(2) == 0};
    try {
      types.push_back(float_format(format));
    } catch (const InvalidInput&) {
      continue;
    }
  }
  return types;
}

TEST(ElementType, NamesParseBack) {
  const std::vector<ElementType> named(named_array_types().begin(), named_array_types().end());
  for (const ElementType type : joined(small_floats(), named, std::vector{int_format(3), TOKEN})) {
    EXPECT_EQ(parse_element_type(to_string(type)), type) << to_string(type);
  }
  EXPECT_EQ(to_string(float_format({2, 2})), "f5e2m2");
  EXPECT_EQ(to_string(float_format({4, 3, 9, Specials::fn})), "f8e4m3b9fn");
  EXPECT_EQ(to_string(float_format({2, 1, 1, Specials::fn})), "f4e2m1b1fn");
  EXPECT_EQ(parse_element_type("f16e5m10"), F16);
  for (const char* name : {"", "f", "s", "s0", "u9", "f8e4m4", "f8e4m3x", "f8e4m3b", "f8e4m3b-1"}) {
    EXPECT_EQ(parse_element_type(name), std::nullopt) << name;
  }
}

TEST(ElementType, DispatchReachesEachNamedType) {
  const auto identify = []<typename T>() { return element_type_of<T>; };
  for (const ElementType type : named_array_types()) EXPECT_EQ(dispatch(type, identify), type);
  EXPECT_EQ(dispatch<&ElementType::is_complex>(C128, identify), C128);
  EXPECT_THROW(dispatch<&ElementType::is_complex>(F32, identify), Unsupported);
  EXPECT_THROW(dispatch(int_format(3), identify), Unsupported);
}

TEST(ElementType, NarrowValuesRoundOnce) {
  using Bfloat = NativeType<BF16>;
  EXPECT_EQ(Bfloat(1.5F).code(), 0x3fc0);
  EXPECT_EQ(static_cast<float>(Bfloat(256) + Bfloat(1)), 256);
  EXPECT_EQ(Bfloat((int64_t{1} << 60) + (int64_t{1} << 52) + 1).code(), 0x5d81);
  EXPECT_LT(Bfloat(-1), Bfloat(0.5));
  EXPECT_EQ((NativeType<S4>(7) + NativeType<S4>(2)).widen(), -7);
  EXPECT_EQ(Narrow<float_type(2, 2, 1, Specials::ieee)>(1.3).widen(), 1.25);
}

bool every_value_survives(ElementType from, ElementType to) {
  for (uint64_t code = 0; code <= low_bits(from.bits); ++code) {
    const double value = decode_double(from, code);
    const double converted = decode_double(to, convert_code(from, to, code));
    const bool same = value == converted && std::signbit(value) == std::signbit(converted);
    if (std::isnan(value) ? !std::isnan(converted) : !same) return false;
  }
  return true;
}

TEST(ElementType, CastsThatPreserveValuesDo) {
  std::vector<ElementType> types = small_floats();
  for (const ElementType type : named_array_types()) {
    if (type.bits <= 8) types.push_back(type);
  }
  for (const ElementType from : types) {
    for (const ElementType to : types) {
      if (!cast_preserves_values(from, to)) continue;
      EXPECT_TRUE(every_value_survives(from, to)) << to_string(from) << " " << to_string(to);
    }
  }
  for (const auto& [from, to] : {std::pair(S8, BF16),
                                 {F8E8M0FNU, BF16},
                                 {F4E2M1FN, F8E4M3FN},
                                 {U32, S64},
                                 {S32, F64},
                                 {PRED, U1},
                                 {F16, C64},
                                 {C64, C128}}) {
    EXPECT_TRUE(cast_preserves_values(from, to)) << to_string(from) << " " << to_string(to);
  }
  for (const auto& [from, to] : {std::pair(F16, BF16), {S32, F32}, {C64, F64}, {U64, S64}}) {
    EXPECT_FALSE(cast_preserves_values(from, to)) << to_string(from) << " " << to_string(to);
  }
}

TEST(ElementType, ComputesInTheNarrowestSafeType) {
  for (const ElementType type : named_array_types()) {
    if (!type.is_float()) continue;
    EXPECT_EQ(compute_type(type), type == F64 ? F64 : F32) << to_string(type);
  }
  EXPECT_EQ(compute_type(float_format({5, 11})), F64);
  EXPECT_EQ(compute_type(float_format({9, 2})), F64);
  EXPECT_EQ(compute_type(float_format({4, 3, 145})), F64);
  EXPECT_EQ(compute_type(int_format(3, false)), U8);
}

TEST(ElementType, RelatesValuesAndTypes) {
  EXPECT_TRUE(can_represent(F4E2M1FN, -6) && can_represent(S64, -0x1p63) &&
              can_represent(U1, -0.0));
  EXPECT_FALSE(can_represent(F4E2M1FN, 5) || can_represent(S64, 0x1p63) || can_represent(S8, NAN));
  EXPECT_TRUE(fits_in_integer_type(S4, -8) && fits_in_integer_type(U64, INT64_MAX));
  EXPECT_FALSE(fits_in_integer_type(S4, 8) || fits_in_integer_type(U64, -1));
  EXPECT_EQ(higher_precision_type(F16, BF16), BF16);
  EXPECT_EQ(higher_precision_type(F64, C64), C64);
  EXPECT_EQ(higher_precision_type(S64, F16), F16);
  EXPECT_EQ(higher_precision_type(U8, S8), S8);
}

TEST(Codes, StochasticRoundingSplitsAtTheFraction) {
  const Rounding stochastic = {.mode = RoundingMode::stochastic};
  for (const ElementType type : {F8E4M3FN, S8}) {
    EXPECT_EQ(decode_double(type, encode_double(type, -8.25, stochastic, 0xbfffffff)), -8);
    EXPECT_EQ(decode_double(type, encode_double(type, -8.25, stochastic, 0xc0000000)), -9);
    EXPECT_EQ(decode_double(type, encode_double(type, -8, stochastic, 0xffffffff)), -8);
  }
}

}  // namespace
}  // namespace ulpine
