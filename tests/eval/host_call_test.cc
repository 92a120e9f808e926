// The registry of custom-calls and what they refuse. tests/python checks their values.
#include "ulpine/host/host_call.h"

#include <gmock/gmock.h>

#include "support/check.h"

namespace ulpine::test {
namespace {

TEST(HostCall, RunsARegisteredTarget) {
  register_custom_call("test_length", [](const Instruction&) {
    return [](std::span<const Literal> operands, std::span<const Literal> results) {
      Literal(results[1]).set_code(0, operands.size() + operands[1].size());
    };
  });
  const Literal result = evaluate_text(R"(
    t = token[] after-all()  x = f32[5] iota(), iota_dimension=0  p = (token[], f32[5]) tuple(t, x)
    ROOT r = (token[], s32[]) custom-call(p), custom_call_target="test_length")");
  EXPECT_EQ(result.elements()[1].code(0), 7U);
}

TEST(HostCall, RefusesWhatATargetCannotTake) {
  const std::pair<const char*, const char*> cases[] = {
      {R"(f32[2,3] custom-call(a), custom_call_target="missing")",
       R"(<hlo>:2:1: custom-call: no target named "missing")"},
      {R"(f32[] custom-call(), custom_call_target="Qr")", "a first operand of rank 2 or more"},
      {R"((f32[2,3], s32[2], s32[]) custom-call(a), custom_call_target="lapack_dgetrf_ffi")",
       "lapack_dgetrf_ffi: expected the type that its name gives"},
      {R"((f32[2,3], s32[3], s32[]) custom-call(a), custom_call_target="lapack_sgetrf_ffi")",
       "expected result 1 to be s32[2]"},
      {R"((f32[2,3], f32[2]) custom-call(a, a), custom_call_target="Qr")",
       "expected 1 operands and 2 results"},
      {R"(f32[2,3] custom-call(a, v), custom_call_target="lapack_sorgqr_ffi")",
       "no more columns than rows"},
      {R"(f32[2,3] custom-call(a), custom_call_target="lapack_spotrf_ffi")",
       "a backend_config that sets uplo"},
      {R"(f32[2,3] custom-call(a), custom_call_target="lapack_spotrf_ffi",
          backend_config={uplo = 1 : ui8})",
       "uplo to be the code of a letter in LU"},
  };
  for (const auto& [call, message] : cases) {
    const auto module =
        parse_hlo(fmt::format("a = f32[2,3] parameter(0)  v = f32[2] parameter(1)\nr = {}", call));
    EXPECT_THAT([&] { bind_host_call(*module->entry->root); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(message)));
  }
}

TEST(HostCall, TakesEmptyArrays) {
  for (const char* call : {
           "f32[0,0] cholesky(square)",
           "f32[0,3] triangular-solve(square, wide), left_side=true",
           R"((f32[0,3], f32[0]) custom-call(wide), custom_call_target="Qr")",
           R"((f32[0,0], f32[0], s32[]) custom-call(square), custom_call_target="lapack_ssyevd_ffi",
              backend_config={mode = 86 : ui8, uplo = 76 : ui8})",
           "c64[0,2] fft(wide), fft_type=RFFT, fft_length={3}",
       }) {
    const auto module = parse_hlo(
        fmt::format("square = f32[0,0] parameter(0)  wide = f32[0,3] parameter(1)  r = {}", call));
    const Computation& entry = *module->entry;
    EXPECT_TRUE(matches(evaluate(entry, random_arguments(entry)), Literal(entry.root->shape)));
  }
}

}  // namespace
}  // namespace ulpine::test
