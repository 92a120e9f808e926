#include "ulpine/kernel/codec.h"

#include "kernel/lanes.h"
#include "support/check.h"
#include "ulpine/types/declared.h"

namespace ulpine::kernel {
namespace {

using test::Bits;
using test::LaneOptions;
using test::LaneValues;
using test::Random;
using testing::AssertionResult;

constexpr int kModes = static_cast<int>(RoundingMode::stochastic) + 1;

// Takes the paths that a machine without these instructions takes.
const LaneOptions kPlainMachine = {.machine = {.converts_f16 = false, .has_fma = false}};

std::vector<ElementType> named_real_types(int max_bits) {
  std::vector<ElementType> types;
  for (const ElementType type : named_array_types()) {
    if (!type.is_complex() && type.bits <= max_bits) types.push_back(type);
  }
  return types;
}

// Biases lean toward those that put the format's range at an edge of f16's, f32's or f64's.
ElementType random_format(Random& random) {
  for (;;) {
    FloatFormat format = {
        .exponent_bits = static_cast<int>(random.integer(0, 11)),
        .mantissa_bits = static_cast<int>(random.integer(0, random.integer(0, 3) == 0 ? 31 : 5)),
        .specials = static_cast<Specials>(random.integer(0, 4)),
        .is_signed = random.integer(0, 3) != 0,
        .has_zero = random.integer(0, 4) != 0};
    const int usual = default_bias(format.exponent_bits, format.specials);
    const int biases[] = {usual, usual, usual, 15, 127, -100, 1023, 1060, -1000};
    format.bias = biases[random.integer(0, 8)] + random.integer(0, 1) * random.integer(-9, 9);
    try {
      return float_format(format);
    } catch (const InvalidInput&) {
      continue;
    }
  }
}

// Every code of a narrow type; the ends of the range and a sample of a wide one.
Bits sample_codes(ElementType type, int exhaustive_bits, Random& random) {
  if (type.bits <= exhaustive_bits) return test::all_codes(type.bits);
  Bits codes;
  for (uint64_t i = 0; i < 64; ++i) {
    const uint64_t binade = random.bits() << type.mantissa_bits;
    for (const uint64_t code : {i, ~i, type.max_finite_code() + i - 32, binade + i % 3 - 1,
                                test::random_code(type, test::Values::special, random)}) {
      codes.push_back(code & low_bits(type.bits));
    }
  }
  return codes;
}

// Codes of `from` at and beside the values and midpoints of `to`, and others of all sizes.
Bits hard_cases(ElementType from, ElementType to, Random& random) {
  Bits codes = sample_codes(from, 8, random);
  for (const uint64_t code : sample_codes(to, 8, random)) {
    const double value = decode_double(to, code);
    const double half_step = (value - decode_double(to, (code - 1) & low_bits(to.bits))) / 2;
    for (const double target : {value, value - half_step, value + half_step, -value - half_step}) {
      const uint64_t nearest = encode_double(from, target);
      for (const uint64_t near : {nearest - 1, nearest, nearest + 1})
        codes.push_back(near & low_bits(from.bits));
    }
    codes.push_back((random.bits() >> random.integer(0, 63)) & low_bits(from.bits));
  }
  return codes;
}

// The bits in which a kernel holds the value of a code.
uint64_t value_bits(ElementType type, uint64_t code) {
  return convert_code(type, compute_type(type), code);
}

struct ConvertCase {
  ElementType from, to;
  Rounding rounding;
  Known known;
};

// Both forms of the result must have the definition's bits. Only a NaN's may differ, and only in a
// value or where the caller's knowledge lets a payload through.
AssertionResult converts(const ConvertCase& how, const Bits& codes,
                         const LaneOptions& options = {}) {
  Random random(1);
  Bits noise;
  for (size_t i = 0; i < codes.size(); ++i)
    noise.push_back(i % 8 == 0 ? 0x7FFFFFFF + i / 8 % 2 : random.bits() >> 32);
  const auto body = [&](const LaneValues& in) -> LaneValues {
    const Converted result =
        convert(decode(how.from, in[0]), how.to, how.rounding, in[1], how.known);
    return {result.code, result.value};
  };
  const auto got =
      test::map_lanes({{code_scalar(how.from), codes}, {Scalar::u32, noise}}, body, options);
  const bool any_nan = how.known.exact || how.known.plain_nans || how.from == how.to ||
                       compute_type(how.from) == how.to;
  for (size_t i = 0; i < codes.size(); ++i) {
    const uint64_t want = convert_code(how.from, how.to, codes[i], how.rounding, noise[i]);
    const bool code_is_right =
        any_nan ? test::codes_match(how.to, got[0][i], want, {}) : got[0][i] == want;
    if (code_is_right &&
        test::codes_match(compute_type(how.to), got[1][i], value_bits(how.to, want), {}))
      continue;
    return testing::AssertionFailure() << fmt::format(
               "{} {:#x} to {} ({}, saturate={}) gives code {:#x} and value {:#x}, not code {:#x}",
               how.from, codes[i], how.to,
               how.rounding.mode ? to_string(*how.rounding.mode) : "default", how.rounding.saturate,
               got[0][i], got[1][i], want);
  }
  return testing::AssertionSuccess();
}

AssertionResult decodes(ElementType type, Random& random, const LaneOptions& options) {
  const Bits codes = sample_codes(type, 16, random);
  Bits dirty = codes;
  if (!type.is_boolean() && type.bits < 64) {
    for (uint64_t& code : dirty) code |= random.bits() << type.bits;
  }
  const auto body = [&](const LaneValues& in) -> LaneValues { return {decode(type, in[0])}; };
  const Scalar lanes = options.lanes == 64 ? Scalar::u8 : code_scalar(type);
  const Bits got = test::map_lanes({{lanes, dirty}}, body, options)[0];
  for (size_t i = 0; i < codes.size(); ++i) {
    if (test::codes_match(compute_type(type), got[i], value_bits(type, codes[i]), {})) continue;
    return testing::AssertionFailure()
           << fmt::format("{} {:#x} gives {:#x}", type, codes[i], got[i]);
  }
  return testing::AssertionSuccess();
}

TEST(Codec, DecodesEveryCodeWhateverLiesAboveIt) {
  Random random(0);
  std::vector<ElementType> types = named_real_types(64);
  for (int bits = 3; bits < 8; bits += 2) types.push_back(int_format(bits, bits != 5));
  for (int i = 0; i < 100; ++i) types.push_back(random_format(random));
  for (const ElementType type : types) {
    EXPECT_TRUE(decodes(type, random, {}));
    EXPECT_TRUE(type.bits != 8 || decodes(type, random, {.lanes = 64})) << to_string(type);
    EXPECT_TRUE(decodes(type, random, {.machine = kPlainMachine.machine, .lanes = 1}));
  }
}

TEST(Codec, ConvertsEveryValueOfTheSixteenBitFloatsToEachNarrowType) {
  for (const ElementType to : named_real_types(16)) {
    for (const ElementType from : {BF16, F16})
      EXPECT_TRUE(converts({from, to}, test::all_codes(16)));
  }
}

TEST(Codec, RoundsOnceToEachNamedTypeFromEachMachineType) {
  Random random(0);
  for (const ElementType to : named_real_types(64)) {
    for (const ElementType from : {PRED, S8, U16, S32, U32, S64, U64, F32, F64}) {
      EXPECT_TRUE(converts({from, to}, hard_cases(from, to, random)));
    }
    EXPECT_TRUE(converts({F32, to}, hard_cases(F32, to, random), kPlainMachine));
    EXPECT_TRUE(converts({F32, to, {.saturate = true}}, hard_cases(F32, to, random)));
  }
}

Rounding nth_rounding(int n) {
  return {static_cast<RoundingMode>(n % kModes), n / kModes % 2 == 1};
}

TEST(Codec, RoundsToNamedTypesInEveryMode) {
  Random random(0);
  const ElementType sources[] = {F32, F64, F32, S64, F32, S32, F64, U64, S8};
  for (const ElementType to :
       {S4, U8, S32, U64, F4E2M1FN, F8E4M3FN, F8E5M2FNUZ, F8E8M0FNU, BF16, F16, F32, F64}) {
    for (int n = 0; n < 2 * kModes; ++n) {
      const ElementType from = sources[random.integer(0, std::ssize(sources) - 1)];
      EXPECT_TRUE(converts({from, to, nth_rounding(n)}, hard_cases(from, to, random)));
    }
  }
}

TEST(Codec, RoundsToDeclaredFormatsInEveryMode) {
  Random random(0);
  const ElementType sources[] = {F32, F64, F32, S64, F32, S32, F64, U64, S8};
  for (int n = 0; n < 150; ++n) {
    const ElementType to = random_format(random);
    const ElementType from = sources[n % std::size(sources)];
    const Bits codes = hard_cases(from, to, random);
    EXPECT_TRUE(converts({from, to, nth_rounding(n)}, codes));
    EXPECT_TRUE(converts({from, to, {.saturate = n % 4 == 0}}, codes,
                         n % 5 == 0 ? kPlainMachine : LaneOptions()));
  }
}

TEST(Codec, KnowledgeChangesNoNumber) {
  Random random(0);
  for (const ElementType type : {BF16, F16, F8E5M2, F8E4M3FNUZ, F8E8M0FNU, F4E2M1FN, S4}) {
    EXPECT_TRUE(converts({type, type, {}, {.exact = true}}, test::all_codes(type.bits)));
    Bits codes = hard_cases(F32, type, random);
    std::erase_if(codes, [](uint64_t code) { return std::isnan(decode_double(F32, code)); });
    codes.insert(codes.end(), {0x7FC00000, 0xFFC00000});
    EXPECT_TRUE(converts({F32, type, {}, {.plain_nans = true}}, codes));
  }
  EXPECT_TRUE(converts({S4, BF16, {}, {.exact = true}}, test::all_codes(4)));
  EXPECT_TRUE(converts({F8E4M3FN, BF16, {}, {.exact = true}}, test::all_codes(8)));
}

}  // namespace
}  // namespace ulpine::kernel
