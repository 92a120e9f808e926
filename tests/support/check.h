// What all C++ tests share: seeded inputs, comparison of literals, and checks against the
// evaluator.
//
//   EXPECT_TRUE(matches(got, want, {.ulps = 2}));
//   EXPECT_TRUE(compiles_correctly("x = bf16[99] parameter(0)  ROOT y = bf16[99] floor(x)"));
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "support/random.h"
#include "ulpine/api/executable.h"
#include "ulpine/array/literal.h"
#include "ulpine/eval/evaluator.h"
#include "ulpine/hlo/text.h"
#include "ulpine/types/codes.h"

namespace ulpine::test {

// An array of the given values, rounded. A complex element takes two.
inline Literal make_literal(const Shape& shape, const std::vector<double>& values) {
  Literal array(shape);
  if (code_count(array) != std::ssize(values)) {
    throw InvalidInput("{} values cannot fill {}", values.size(), shape);
  }
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    array.set_code(i, encode_double(code_type(shape.type()), values[i]));
  }
  return array;
}

// A vector that holds each code of a type once.
inline Literal every_code(ElementType type) {
  Literal array(Shape(type, {int64_t{1} << type.bits}));
  for (int64_t i = 0, count = array.size(); i < count; ++i) array.set_code(i, i);
  return array;
}

// Finite floats match if they are within `ulps`, or within absolute + relative * |expected|. All
// else must have the same bits, except that NaN matches NaN. So by default -0 does not match +0.
struct Tolerance {
  uint64_t ulps = 0;
  double absolute = 0;
  double relative = 0;
};

// The number of steps between two finite floats. The two zeros are the same point.
inline uint64_t ulp_distance(ElementType type, uint64_t a, uint64_t b) {
  const uint64_t mask = low_bits(type.exponent_bits + type.mantissa_bits);
  if ((a & ~mask) != (b & ~mask)) return (a & mask) + (b & mask);
  return std::max(a, b) - std::min(a, b);
}

inline bool codes_match(ElementType type, uint64_t got, uint64_t want, Tolerance tolerance) {
  if (got == want || !type.is_float()) return got == want;
  const double x = decode_double(type, got);
  const double y = decode_double(type, want);
  if (!std::isfinite(x) || !std::isfinite(y)) return std::isnan(x) && std::isnan(y);
  if (tolerance.ulps == 0 && tolerance.absolute == 0 && tolerance.relative == 0) return false;
  return ulp_distance(type, got, want) <= tolerance.ulps ||
         std::abs(x - y) <= tolerance.absolute + tolerance.relative * std::abs(y);
}

inline testing::AssertionResult arrays_match(const Literal& got, const Literal& want,
                                             Tolerance tolerance) {
  const ElementType type = code_type(want.type());
  int64_t mismatches = 0;
  int64_t worst = 0;
  double worst_error = -1;
  for (int64_t i = 0, count = code_count(want); i < count; ++i) {
    if (codes_match(type, got.code(i), want.code(i), tolerance)) continue;
    ++mismatches;
    const double difference = decode_double(type, got.code(i)) - decode_double(type, want.code(i));
    const double error = std::isnan(difference) ? HUGE_VAL : std::abs(difference);
    if (error > worst_error) worst = i;
    worst_error = std::max(worst_error, error);
  }
  if (mismatches == 0) return testing::AssertionSuccess();
  const auto describe = [&](const Literal& array) {
    return fmt::format("{} ({:#x})", decode_double(type, array.code(worst)), array.code(worst));
  };
  return testing::AssertionFailure() << fmt::format(
             "{} of {} codes in {} differ; the worst, at {}, is {} and should be {}", mismatches,
             code_count(want), want.shape(), worst, describe(got), describe(want));
}

inline testing::AssertionResult matches(const Literal& got, const Literal& want,
                                        Tolerance tolerance = {}) {
  if (got.shape() != want.shape()) {
    return testing::AssertionFailure()
           << fmt::format("the shape is {} and should be {}", got.shape(), want.shape());
  }
  const std::vector<Literal> got_leaves = got.leaves();
  const std::vector<Literal> want_leaves = want.leaves();
  for (size_t i = 0; i < want_leaves.size(); ++i) {
    if (!want_leaves[i].shape().is_array()) continue;
    auto result = arrays_match(got_leaves[i].row_major(), want_leaves[i].row_major(), tolerance);
    if (!result) return result << " (leaf " << i << ")";
  }
  return testing::AssertionSuccess();
}

inline Literal evaluate_text(std::string_view hlo, const std::vector<Literal>& arguments = {}) {
  return evaluate(*parse_hlo(hlo)->entry, arguments);
}

struct CheckOptions {
  Values values = Values::ordinary;
  Tolerance tolerance;
  uint64_t seed = 0;
  std::vector<Literal> arguments;  // If empty, they are random.

  std::vector<Literal> arguments_for(const Module& module) const {
    return arguments.empty() ? random_arguments(*module.entry, values, seed) : arguments;
  }
};

// Whether the evaluator gives the same results for a module before and after a pass.
inline testing::AssertionResult computes_the_same(const Module& before, const Module& after,
                                                  const CheckOptions& options = {}) {
  const std::vector<Literal> arguments = options.arguments_for(before);
  return matches(evaluate(*after.entry, arguments), evaluate(*before.entry, arguments),
                 options.tolerance);
}

// Whether the CPU back end gives the evaluator's results.
inline testing::AssertionResult compiles_correctly(std::string_view hlo,
                                                   const CheckOptions& options = {}) {
  std::unique_ptr<Module> module = parse_hlo(hlo);
  const std::vector<Literal> arguments = options.arguments_for(*module);
  const Literal want = evaluate(*module->entry, arguments);
  auto result = matches(compile(std::move(module))->run(arguments), want, options.tolerance);
  return result ? result : result << "\n" << hlo;
}

}  // namespace ulpine::test
