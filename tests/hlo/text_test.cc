#include "ulpine/hlo/text.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/check.h"
#include "ulpine/hlo/aliasing.h"
#include "ulpine/hlo/value_text.h"

namespace ulpine {
namespace {

using testing::HasSubstr;

std::string reprinted(std::string_view text) { return to_string(*parse_hlo(text)); }

uint64_t code_of_constant(ElementType type, std::string_view value) {
  return parse_hlo(fmt::format("c = {}[] constant({})", type, value))
      ->entry->root->literal()
      .code(0);
}

// What the one-line cases below may refer to.
constexpr std::string_view kPreamble = R"(sum {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b)
}
less {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = pred[] compare(a, b), direction=LT
}
same { ROOT a = f32[] parameter(0) }
never { a = f32[] parameter(0)  ROOT b = pred[] constant(false) }
s = f32[] parameter(0)
v = f32[4] parameter(1)
m = f32[4,4] parameter(2)
i = s32[] parameter(3)
rows = s32[4] parameter(4)
p = pred[] parameter(5)
cube = f32[4,4,4] parameter(6)
codes = u4[4,2] parameter(7)
pair = (f32[], s32[]) parameter(8)
state = u64[2] parameter(9)
)";

// Each is as the printer writes it, so no attribute can be lost or changed on the way.
constexpr std::string_view kCanonicalLines[] = {
    "f32[4,4]{0,1:T(8,128)E(32)} copy(m)",
    "f5e2m2[4] convert(v), rounding=toward_zero, saturate=true",
    "u8[4] bitcast-convert(codes)",
    "u4[4,8] bitcast-convert(v)",
    "c64[2] constant({(1, -0), (inf, -nan(0x1))})",
    "s4[2,2] constant({{-8, 7}, {0, -1}})",
    "u64[] constant(18446744073709551615)",
    "pred[2,0] constant({{}, {}})",
    "pred[4] compare(v, v), direction=GE, type=TOTALORDER",
    "f32[4] reduce-precision(v), exponent_bits=5, mantissa_bits=2",
    "s32[2,3] iota(), iota_dimension=1",
    "f32[2,4] broadcast(v), dimensions={1}",
    "f32[2,1] slice(m), slice={[0:3:2], [1:2]}",
    "f32[7,6] pad(m, s), padding=-1_1_1x0_2",
    "f32[1,2] dynamic-slice(m, i, i), dynamic_slice_sizes={1,2}",
    // NOLINTNEXTLINE(bugprone-suspicious-missing-comma): one instruction on several lines.
    "f32[4] gather(m, rows), offset_dims={}, collapsed_slice_dims={1}, start_index_map={1}, "
    "operand_batching_dims={0}, start_indices_batching_dims={0}, index_vector_dim=1, "
    "slice_sizes={1,1}, indices_are_sorted=true",
    "f32[4,4] scatter(m, rows, m), update_window_dims={1}, inserted_window_dims={0}, "
    "scatter_dims_to_operand_dims={0}, index_vector_dim=1, unique_indices=true, to_apply=sum",
    "bf16[4,4] dot(cube, m), lhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_batch_dims={1}, "
    "rhs_contracting_dims={0}, algorithm=dot_bf16_bf16_f32, operand_precision={highest,high}",
    "f32[4,4] ragged-dot(m, cube, rows), lhs_contracting_dims={1}, rhs_contracting_dims={1}, "
    "lhs_ragged_dims={0}, rhs_group_dims={0}",
    "f32[4,4,2] convolution(cube, cube), window={size=4 stride=2 lhs_dilate=3 rhs_dilate=2 "
    "pad=-1_1 rhs_reversal=1}, dim_labels=b0f_o0i->fb0",
    "f32[3,2] reduce-window(m, s), window={size=2x2 stride=1x2}, to_apply=sum",
    "f32[4] select-and-scatter(v, v, s), window={size=1}, select=less, scatter=sum",
    "f32[4] sort(v), dimensions={0}, is_stable=true, to_apply=less",
    "(f32[2], s32[2]) topk(v), k=2, largest=false",
    "c64[4,3] fft(m), fft_type=RFFT, fft_length={4,4}",
    "f32[4,4] cholesky(m), lower=true",
    "f32[4,4] triangular-solve(m, m), left_side=true, unit_diagonal=true, transpose_a=ADJOINT",
    "(f32[4,4], f32[4], f32[4]) batch-norm-training(m, v, v), epsilon=0.001, feature_index=1",
    "f32[3] rng(s, s), distribution=rng_normal",
    "(u64[2], u32[5]) rng-bit-generator(state), algorithm=rng_philox",
    "f32[] while(s), condition=never, body=same",
    "f32[] conditional(p, s, s), true_computation=same, false_computation=same",
    "f32[] conditional(i, s), branch_computations={same}",
    "f32[] fusion(s, s), kind=kInput, calls=sum",
    "s32[] get-tuple-element(pair), index=1, control-predecessors={s, v}",
    "f32[4] all-reduce(v), channel_id=1, replica_groups={{0,2},{1,3}}, "
    "use_global_device_ids=true, to_apply=sum",
    "f32[8] all-gather(v), replica_groups={}, dimensions={0}",
    "f32[4] collective-permute(v), source_target_pairs={{0,1},{1,0}}",
    R"(f32[4] custom-call(v), custom_call_target="a\"b\n\303", custom_call_has_side_effect=true, )"
    R"(called_computations={sum}, api_version=API_VERSION_TYPED_FFI, backend_config={"a":["}"]})",
    R"(f32[4] negate(v), sharding={devices=[2,2]<=[4] last_tile_dim_replicate}, )"
    R"(frontend_attributes={a={n = 2 : i64},b="c, d"}, metadata={op_name="größe/*" source_line=3})",
};

TEST(HloText, KeepsEveryAttribute) {
  for (const std::string_view line : kCanonicalLines) {
    const std::string text = reprinted(fmt::format("{}y = {}", kPreamble, line));
    EXPECT_THAT(text, HasSubstr(fmt::format("ROOT y = {}\n", line)));
    EXPECT_EQ(reprinted(text), text);
  }
}

TEST(HloText, ReadsOtherSpellings) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"add(v, v)", "f32[4] add(v, v)"},
      {"f32[4]{0} add(f32[4]{0} %v, /*index=1*/%v)  // sum", "f32[4] add(v, v)"},
      {"f32[4] select(p, v, v)", "f32[4] select(broadcast, v, v)"},
      {"f32[] pad(s, s), padding=\n", "f32[] pad(s, s)"},
      {"(f32[], (s32[1])) constant(( 1, ({2}) ))", "(f32[], (s32[1])) tuple(constant, tuple)"},
      {"f32[4] all-reduce(v), replica_groups=[3,2]<=[2,3]T(1,0), to_apply=sum",
       "replica_groups={{0,3},{1,4},{2,5}}"},
  };
  for (const auto& [line, printed] : cases) {
    EXPECT_THAT(reprinted(fmt::format("{}y = {}", kPreamble, line)), HasSubstr(printed));
  }
}

constexpr std::string_view kLongForm =
    R"(HloModule jit_f, input_output_alias={ {1}: (0, {}, may-alias) }, buffer_donor={ (1, {0}) }

FileNames
1 "a b.py"

StackFrames
1 {file_location_id=1 parent_frame_id=1}

ENTRY %main.3 (x.1: f32[2], t: (s32[])) -> (f32[2], f32[2]) {
	%x.1 = f32[2]{0} parameter(0), metadata={op_name="x" stack_frame_id=1}
	%t = (s32[]) parameter(1)
	ROOT %r = (f32[2]{0}, f32[2]{0}) tuple(f32[2]{0} %x.1, f32[2]{0} %x.1)
}
)";

TEST(HloText, ReadsTheLongFormAsWindowsSavesIt) {
  std::string saved = "\xEF\xBB\xBF";
  for (const char c : kLongForm) saved += c == '\n' ? "\r\n" : std::string(1, c);
  const std::string text = reprinted(kLongForm);
  EXPECT_EQ(reprinted(saved), text);
  EXPECT_EQ(reprinted(text), text);
  EXPECT_THAT(text, HasSubstr("FileNames\n1 \"a b.py\"\n\nStackFrames\n1 {file_location_id=1 "));
}

TEST(HloText, ReadsAliasesAndDonors) {
  const auto module = parse_hlo(kLongForm);
  const Aliasing aliasing = read_aliasing(*module);
  EXPECT_EQ(aliasing.aliases, std::vector<OutputAlias>({{{1}, {0, {}}, false}}));
  EXPECT_EQ(aliasing.donors, std::vector<ParameterPart>({{1, {0}}}));
  EXPECT_EQ(aliasing.donated_parameters(), Dims({0, 1}));
  module->annotations.set("buffer_donor", "{ (2, {}) }");
  EXPECT_THROW(read_aliasing(*module), InvalidInput);
}

TEST(HloText, RoundsDecimalsOnce) {
  // The nearest double to each long decimal is a tie, from which rounding again would go to even.
  EXPECT_EQ(code_of_constant(BF16, "1.00390625"), 0x3F80U);
  EXPECT_EQ(code_of_constant(BF16, "1.0039062500000000000000001"), 0x3F81U);
  EXPECT_EQ(code_of_constant(BF16, "-1.0117187499999999999999999"), 0xBF81U);
  EXPECT_EQ(code_of_constant(F32, "1.00000005960464477539062500001"), 0x3F800001U);
  const ElementType e3m1 = float_type(3, 1, 3, Specials::ieee);
  EXPECT_EQ(decode_double(e3m1, code_of_constant(e3m1, "9.9999999999999999999999")), 8);
  EXPECT_EQ(decode_double(e3m1, code_of_constant(e3m1, "10.0000000000000000000001")), 12);

  EXPECT_EQ(code_of_constant(F8E4M3FN, "1.12"), 0x39U);
  EXPECT_EQ(code_of_constant(F8E8M0FNU, "5.9e-39"), 0U);
  EXPECT_EQ(code_of_constant(F8E4M3FNUZ, "-nan"), 0x80U);
  EXPECT_EQ(code_of_constant(F16, "-nan(0x1)"), 0xFC01U);
  EXPECT_EQ(code_of_constant(F32, "1e-45"), 1U);
  EXPECT_EQ(code_of_constant(F64, "-1e-999"), uint64_t{1} << 63);
}

TEST(HloText, ReadsBackEveryCode) {
  test::Random random(0);
  for (const ElementType type : named_array_types()) {
    const Literal array =
        type.bits <= 16 ? test::every_code(type)
                        : test::random_literal(Shape(type, {2000}), random, test::Values::special);
    const std::string text = literal_text(array);
    Scanner scanner(text, "<literal>");
    EXPECT_TRUE(read_array(scanner, array.shape()) == array) << to_string(type);
  }
}

TEST(HloText, ReadsAScanAsALoop) {
  const Literal result = test::evaluate_text(R"(
    step {
      x = s32[2] parameter(0)
      carry = s32[2] parameter(1)
      next = s32[2] add(x, carry)
      ROOT t = (s32[2], s32[2]) tuple(carry, next)
    }
    x = s32[2,3] constant({{1, 2, 3}, {4, 5, 6}})
    start = s32[2] constant({10, 20})
    y = (s32[2,3], s32[2]) scan(x, start), dimensions={1}, num_carries=1, is_reverse=true, to_apply=step)");
  EXPECT_EQ(literal_text(result), "({{15, 13, 10}, {31, 26, 20}}, {16, 35})");
}

std::string parse_error(const std::string& text) {
  try {
    parse_hlo(text, "model.hlo");
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TEST(HloText, NamesTheCauseOfABadInstruction) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"f32[4] frob(v)", ":23:12: expected an opcode, found 'frob'"},
      {"f32[4] add(v, w)", ":23:19: expected the name of an instruction that is defined above"},
      {"f32[4] add(v, y)", "defined above, found 'y'"},
      {"f32[4] add(v)", ":23:1: add: takes 2 operands, not 1"},
      {"f32[4] add(v, m)", "add: operands f32[4] and f32[4,4] differ"},
      {"f32[5] negate(v)", "negate: the result is f32[4], but is declared as f32[5]"},
      {"f32[4] negate(f32[3] v)", "v is f32[4], not f32[3]"},
      {"s32[4] sine(rows)", "sine: is not defined on s32"},
      {"f33[4] negate(v)", "expected an element type"},
      {"f32[<=4] negate(v)", "dynamic shapes are not supported"},
      {"f32[?] negate(v)", "dynamic shapes are not supported"},
      {"f32[4] copy-start(v)", "the op 'copy-start' is not supported"},
      {"f32[4]{1} negate(v)", ":23:5: the layout {1}"},
      {"f32[99999999999,99999999999] broadcast(s)", "is too large"},
      {"f32[4] constant({...})", "print_large_constants"},
      {"f32[2] constant({1, 2, 3})", "too many values"},
      {"f32[2] constant({1})", "too few values"},
      {"f32[99999999999] constant({1})", "too short"},
      {"s4[] constant(8)", "expected a value that s4 can hold, found '8'"},
      {"u8[] constant(-1)", "a value that u8 can hold"},
      {"f8e4m3fn[] constant(500)", "a value that f8e4m3fn can hold"},
      {"f64[] constant(1e999)", "a value that f64 can hold"},
      {"f32[] parameter(0)", "main has two parameters numbered 0"},
      {"f32[] parameter(11)", "main has no parameter 10"},
      {"f32[] parameter(99999999999)", "not all numbers below"},
      {"f16[4] convert(v), saturat=true", "convert has no attribute 'saturat'"},
      {"f16[4] convert(v), rounding=stochastic", "stochastic-convert"},
      {"f32[4] reverse(v)", "reverse needs the attribute 'dimensions'"},
      {"f32[4] reverse(v), dimensions={0}, dimensions={0}", "given twice"},
      {"f32[4] negate(v), metadata={op_name=\"x}", "never closed"},
      {"f32[4] negate(v) /* x", "never closed"},
      {"tuple(v, v)", "must be written out"},
      {"f32[4,4] transpose(m), dimensions={1,1}", "dimension 1 is named twice"},
      {"f32[4,5] broadcast(v), dimensions={1}", "f32[4] is not dimensions {1} of f32[4,5]"},
      {"f32[5] reshape(v)", "has 4 elements"},
      {"f32[5] slice(v), slice={[0:5]}", "[0:5:1] is not a range"},
      {"f32[4] pad(v, s), padding=0_0_9223372036854775807", "too large"},
      {"f32[5] dynamic-slice(v, i)", "f32[5] does not fit in f32[4]"},
      {"f32[1] dynamic-slice(v, s)", "must be an integer scalar"},
      {"f32[8] concatenate(v, m), dimensions={0}", "cannot join"},
      {"u16[4] bitcast-convert(codes)", "must have size 4"},
      {"s32[] get-tuple-element(pair), index=2", "has no element 2"},
      {"f32[4] dot(m, codes), lhs_contracting_dims={1}, rhs_contracting_dims={1}",
       "dot: cannot contract f32[4,4] with u4[4,2]: sizes 4 and 2 differ"},
      {"f32[] reduce(v, s), dimensions={1}, to_apply=sum", "dimension 1 is out of range"},
      {"f32[] reduce(v, s), dimensions={0}, to_apply=less", "less must return f32[], not pred[]"},
      {"f32[4] reduce-window(v, s), window={size=1 stride=0}, to_apply=sum", "must be positive"},
      {"f32[4,1,4] convolution(cube, cube), window={size=3}, dim_labels=b0f_0io->b0f",
       "the window's sizes differ"},
      {"f32[4,1,4] convolution(cube, cube), window={size=4}, dim_labels=b1f_0io->b0f",
       "expected labels"},
      {"f32[4,5] gather(m, rows), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0}, "
       "index_vector_dim=1, slice_sizes={1,5}",
       "do not fit"},
      {"f32[4,4] scatter(m, rows, cube), update_window_dims={1}, inserted_window_dims={0}, "
       "scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum",
       "do not match indices"},
      {"f32[] while(s), condition=same, body=same", "same must return pred[]"},
      {"f32[] call(s), to_apply=main", "a computation that is defined above"},
      {"f32[] conditional(i), branch_computations={}", "cannot choose among 0 branches"},
      {"(f32[5], s32[5]) topk(v), k=5", "cannot take 5"},
      {"f32[4] all-reduce(v), replica_groups={{0},{0}}, to_apply=sum", "named twice"},
      {"f32[4] all-reduce(v), replica_groups=[1,99999999]<=[99999999], to_apply=sum", "devices"},
  };
  for (const auto& [line, message] : cases) {
    const std::string error = parse_error(fmt::format("{}y = {}", kPreamble, line));
    EXPECT_THAT(error, HasSubstr("model.hlo:23:")) << line;
    EXPECT_THAT(error, HasSubstr(message)) << line;
  }
}

TEST(HloText, RefusesWhatIsNoProgramOrPastTheLimits) {
  EXPECT_THAT(parse_error(""), HasSubstr("model.hlo:1:1: expected a computation"));
  EXPECT_THAT(parse_error("module @jit_f {"), HasSubstr("as_text(\"hlo\")"));
  EXPECT_THAT(parse_error("x = " + std::string(100'000, '(')), HasSubstr("limit of 64"));
  std::string calls = "f0 { x = f32[] parameter(0) }";
  for (int i = 1; i < 300; ++i) {
    calls += fmt::format("f{} {{ x = f32[] parameter(0) y = call(x), to_apply=f{} }}", i, i - 1);
  }
  EXPECT_THAT(parse_error(calls), HasSubstr("limit of 256"));
}

// A cut or a changed character must end in an error with a place, or in a module that prints.
TEST(HloText, SurvivesDamagedText) {
  test::Random random(1);
  constexpr std::string_view characters = "0123456789-,{}[]()=\"x_ ";
  for (const std::string_view line : kCanonicalLines) {
    for (int trial = 0; trial < 60; ++trial) {
      std::string damaged(line);
      const int64_t position = random.integer(0, std::ssize(line) - 1);
      damaged[position] = characters[random.integer(0, std::ssize(characters) - 1)];
      if (trial % 4 == 0) damaged.resize(position);
      const std::string text = fmt::format("{}y = {}", kPreamble, damaged);
      if (const std::string error = parse_error(text); error != "no error") {
        EXPECT_THAT(error, HasSubstr("model.hlo:23:"));
      } else {
        EXPECT_EQ(reprinted(reprinted(text)), reprinted(text));
      }
    }
  }
}

}  // namespace
}  // namespace ulpine
