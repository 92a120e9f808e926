#include "ulpine/kernel/elementwise.h"

#include "kernel/lanes.h"
#include "support/check.h"
#include "ulpine/eval/scalar.h"
#include "ulpine/kernel/codec.h"
#include "ulpine/types/declared.h"

namespace ulpine::kernel {
namespace {

using test::Bits;
using test::LaneValues;
using testing::AssertionResult;

struct OpCase {
  Op op;
  ElementType type;
  Attributes attributes;
  uint64_t ulps = 0;
  std::optional<uint64_t> constant;  // The code of the last operand, as the kernel's constant.
  test::LaneOptions options;

  ElementType result_type() const { return op == Op::compare || op == Op::is_finite ? PRED : type; }
};

Bits compute(const Instruction& op, const OpCase& how, const std::vector<Bits>& operands) {
  std::vector<test::Column> columns;
  for (const Bits& codes : operands) columns.push_back({code_scalar(how.type), codes});
  const auto body = [&](LaneValues values) -> LaneValues {
    if (how.constant)
      values.back() = values[0].builder().constant_bits(code_scalar(how.type), {*how.constant});
    for (Value& value : values) value = decode(how.type, value);
    return {convert(apply_elementwise(op, values), op.type()).code};
  };
  return test::map_lanes(columns, body, how.options)[0];
}

// The evaluator takes its functions from the C library's long double ones.
AssertionResult matches_evaluator(const OpCase& how, std::vector<Bits> operands) {
  if (how.constant) std::ranges::fill(operands.back(), *how.constant);
  Instruction source = {.shape = Shape(how.type, {})};
  const Instruction op = {.op = how.op,
                          .shape = Shape(how.result_type(), {}),
                          .operands = Instructions(operands.size(), &source),
                          .attributes = how.attributes};
  const Bits got = compute(op, how, operands);
  eval::Element row[3];
  for (size_t i = 0; i < got.size(); ++i) {
    for (size_t j = 0; j < operands.size(); ++j) row[j] = {operands[j][i]};
    const uint64_t want = eval::apply(op, std::span(row, operands.size())).code;
    // A zero must have the right sign, whatever the tolerance.
    const bool both_zero = how.ulps > 0 && test::ulp_distance(how.type, got[i], want) == 0;
    if (test::codes_match(op.type(), got[i], want, {.ulps = both_zero ? 0 : how.ulps})) continue;
    return testing::AssertionFailure()
           << fmt::format("{} of {} ({:a}, {:a}) gives {:#x}, not {:#x}", how.op, how.type,
                          decode_double(how.type, row[0].code),
                          decode_double(how.type, row[1].code), got[i], want);
  }
  return testing::AssertionSuccess();
}

// Special values, and ordinary ones scaled through the ranges in which routines change their way.
std::vector<Bits> random_operands(ElementType type, Op op, int rows) {
  test::Random random(0);
  std::vector<Bits> operands(*arity_of(op));
  for (Bits& codes : operands) {
    for (int i = 0; i < rows; ++i) {
      const double scaled =
          std::ldexp(random.real(-1, 1), static_cast<int>(random.integer(-30, 44) / (1 + i % 5)));
      codes.push_back(i % 2 == 0 ? test::random_code(type, test::Values::special, random)
                                 : encode_double(type, scaled));
    }
  }
  return operands;
}

AssertionResult matches_evaluator(const OpCase& how) {
  return matches_evaluator(how, random_operands(how.type, how.op, 3000));
}

bool same_values(ElementType type, const Bits& a, const Bits& b) {
  return std::ranges::equal(
      a, b, [&](uint64_t x, uint64_t y) { return test::codes_match(type, x, y, {}); });
}

std::vector<Op> functions_of(int arity) {
  std::vector<Op> ops;
  for (auto op = Op::acos; kind_of(op) == OpKind::function; op = Op(static_cast<int>(op) + 1)) {
    if (arity_of(op) == arity) ops.push_back(op);
  }
  return ops;
}

TEST(Elementwise, FloatOpsMatchTheEvaluator) {
  for (const ElementType type : {F32, F64}) {
    for (const Op op :
         {Op::abs, Op::add, Op::ceil, Op::clamp, Op::divide, Op::floor, Op::is_finite, Op::maximum,
          Op::minimum, Op::multiply, Op::negate, Op::remainder, Op::round_nearest_afz,
          Op::round_nearest_even, Op::sign, Op::sqrt, Op::subtract}) {
      EXPECT_TRUE(matches_evaluator({op, type}));
    }
    for (const auto kept : {ReducePrecisionAttrs{5, 10}, {8, 7}, {1, 0}, {4, 60}, {11, 2}}) {
      EXPECT_TRUE(matches_evaluator({Op::reduce_precision, type, kept}));
    }
  }
}

TEST(Elementwise, IntegerOpsMatchTheEvaluator) {
  for (const ElementType type : {S8, U16, S32, U32, S64, U64}) {
    for (const Op op : {Op::abs, Op::clamp, Op::count_leading_zeros, Op::divide, Op::mulhi,
                        Op::negate, Op::not_, Op::popcnt, Op::power, Op::remainder, Op::shift_left,
                        Op::shift_right_arithmetic, Op::shift_right_logical, Op::sign}) {
      EXPECT_TRUE(matches_evaluator({op, type}));
    }
  }
  EXPECT_TRUE(matches_evaluator({.op = Op::divide, .type = S32, .options = {.lanes = 1}}));
  for (const Op op : {Op::add, Op::and_, Op::maximum, Op::minimum, Op::multiply, Op::not_, Op::or_,
                      Op::subtract, Op::xor_}) {
    EXPECT_TRUE(matches_evaluator({op, PRED}));
  }
}

TEST(Elementwise, ComparesInEitherOrder) {
  for (const Direction direction :
       {Direction::eq, Direction::ne, Direction::lt, Direction::le, Direction::gt, Direction::ge}) {
    for (const ElementType type : {PRED, U32, F32})
      EXPECT_TRUE(matches_evaluator({Op::compare, type, CompareAttrs{direction}}));
    EXPECT_TRUE(matches_evaluator({Op::compare, F32, CompareAttrs{direction, true}}));
  }
}

TEST(Elementwise, ConstantOperandsChangeNothing) {
  for (const double value : {0.0, -0.0, -1.5, std::nan("")}) {
    for (const Op op : {Op::maximum, Op::minimum}) {
      EXPECT_TRUE(
          matches_evaluator({.op = op, .type = F32, .constant = encode_double(F32, value)}));
    }
  }
  for (const double value : {0, -1, 7, -6}) {
    for (const Op op : {Op::divide, Op::remainder, Op::power, Op::shift_left}) {
      EXPECT_TRUE(
          matches_evaluator({.op = op, .type = S32, .constant = encode_double(S32, value)}));
    }
  }
}

TEST(Functions, AreWithinTwoUlpInF32AndF64) {
  for (const ElementType type : {F32, F64}) {
    for (const Op op : joined(functions_of(1), functions_of(2))) {
      EXPECT_TRUE(
          matches_evaluator({.op = op, .type = type, .ulps = 2}, random_operands(type, op, 20000)));
    }
  }
}

TEST(Functions, AreCorrectlyRoundedOnEveryInputOfNarrowFormats) {
  const ElementType declared[] = {
      float_format({.exponent_bits = 3, .mantissa_bits = 9, .specials = Specials::p3109}),
      float_format({.exponent_bits = 9, .mantissa_bits = 2}),
      float_format(
          {.exponent_bits = 7, .mantissa_bits = 4, .specials = Specials::fn, .is_signed = false})};
  for (const ElementType type :
       {BF16, F16, F8E4M3FN, F8E8M0FNU, declared[0], declared[1], declared[2]}) {
    for (const Op op : functions_of(1))
      EXPECT_TRUE(matches_evaluator({op, type}, {test::all_codes(type.bits)}));
  }
}

TEST(Functions, AreCorrectlyRoundedInVectorsOfAnyWidth) {
  for (const int lanes : {1, 64}) {
    const OpCase how = {.op = Op::exp, .type = F16, .options = {.lanes = lanes}};
    EXPECT_TRUE(matches_evaluator(how, {test::all_codes(16)}));
  }
}

TEST(Functions, OfTwoOperandsRoundRightInNarrowFormats) {
  for (const Op op : functions_of(2)) EXPECT_TRUE(matches_evaluator({op, BF16}));
}

TEST(Functions, GiveWholePowersAndRootsExactly) {
  for (const ElementType type : {F32, F64}) {
    Bits bases, cubes;
    for (int i = -250; i <= 250; ++i) {
      bases.push_back(encode_double(type, i));
      cubes.push_back(encode_double(type, i * i * i));
    }
    EXPECT_TRUE(matches_evaluator({Op::cbrt, type}, {cubes}));
    EXPECT_TRUE(matches_evaluator({Op::exp2, type}, {bases}));
    EXPECT_TRUE(
        matches_evaluator({Op::power, type}, {bases, Bits(bases.size(), encode_double(type, 3))}));
  }
}

TEST(Functions, PowerIsTheSameWhetherOrNotItsExponentIsConstant) {
  for (const ElementType type : {BF16, F32, F64}) {
    const Instruction op = {.op = Op::power, .shape = Shape(type, {})};
    std::vector<Bits> operands = random_operands(type, Op::power, 3000);
    for (const double exponent : {2.0, 3.0, -1.0, 0.5, 1.5}) {
      const uint64_t code = encode_double(type, exponent);
      const OpCase fixed = {
          .op = Op::power, .type = type, .ulps = type == BF16 ? 0U : 1U, .constant = code};
      std::ranges::fill(operands[1], code);
      EXPECT_TRUE(matches_evaluator(fixed, operands));
      EXPECT_TRUE(same_values(type, compute(op, fixed, operands),
                              compute(op, {Op::power, type}, operands)));
    }
  }
}

TEST(Functions, DoNotDependOnTheLanesOrTheMachine) {
  const test::LaneOptions plain = {.machine = {}, .lanes = 1};
  for (const ElementType type : {F32, F64}) {
    for (const Op function :
         {Op::exp, Op::exp2, Op::logistic, Op::cosh, Op::sin, Op::asinh, Op::power}) {
      const Instruction op = {.op = function, .shape = Shape(type, {})};
      const std::vector<Bits> operands = random_operands(type, function, 20000);
      EXPECT_TRUE(
          same_values(type, compute(op, {.op = function, .type = type, .options = plain}, operands),
                      compute(op, {function, type}, operands)))
          << to_string(function);
    }
  }
}

}  // namespace
}  // namespace ulpine::kernel
