#include "ulpine/passes/target_tables.h"

namespace ulpine {
namespace {

// Moving a value needs no arithmetic, so only ops that compute start out widened.
constexpr std::string_view kBaseRules = R"(
native  all : all
widened elementwise function accumulate : narrow
widened iota rng cholesky triangular-solve fft all-reduce reduce-scatter : narrow
widened batch-norm-inference batch-norm-training batch-norm-grad : narrow
native  convert stochastic-convert select : all
)";

// Kernels round a function of a narrow float correctly themselves. Rounding through f32 would not.
constexpr std::string_view kCpuRules = R"(
name cpu
native function : narrow-float
)";

// The TPU tables follow the last public version of Mosaic's passes, and JAX's Pallas tests.
constexpr std::string_view kTpuV4Rules = R"(
name tpu-v4
assumed widened elementwise function accumulate : narrow s8 u8 s16 u16
assumed refused elementwise function accumulate : s64 u64 f64 c128
native  convert : all
widened add subtract multiply maximum minimum power exponential exp2 log tanh reduce compare : bf16
widened add : s16
widened select : bf16 f16 s8 u8 s16 u16
widened select : f8e3m4 f8e4m3 f8e4m3fn f8e4m3fnuz f8e4m3b11fnuz f8e5m2 f8e5m2fnuz f8e8m0fnu
native  divide : bf16
# These run on every generation, but whether natively is not stated.
assumed widened abs negate sign sine cosine tan log-plus-one : bf16
# These are accepted before v6e, but how they run is not stated.
assumed widened floor ceil sqrt rsqrt : bf16
refused exponential-minus-one cbrt sinh cosh asin acos atan2 asinh acosh atanh : all
refused stochastic-convert : all
assumed widened convert : narrow s8 u8 -> narrow s8 u8
widened convert : bf16 -> s8 s4 f8e5m2 f8e4m3fn
widened convert : s8 s4 f8e5m2 f8e4m3fn -> bf16
widened convert : f4e2m1fn s8 -> f8e5m2 f8e4m3fn
widened convert : f32 -> s8 s4
native  dot : bf16
native  dot.1 : s8
assumed native convolution : bf16
)";

constexpr std::string_view kTpuV5eRules = R"(
name tpu-v5e
like tpu-v4
native compare : bf16
native select : bf16 f16 s8 u8 s16 u16
native select : f8e3m4 f8e4m3 f8e4m3fn f8e4m3fnuz f8e4m3b11fnuz f8e5m2 f8e5m2fnuz f8e8m0fnu
native stochastic-convert : all
native dot : f8e5m2 f8e4m3b11fnuz s8 u8 s4 u4
)";

// No source gives a difference between the two.
constexpr std::string_view kTpuV5pRules = R"(
name tpu-v5p
like tpu-v5e
)";

constexpr std::string_view kTpuV6eRules = R"(
name tpu-v6e
like tpu-v5e
native floor ceil sqrt rsqrt : bf16
native add subtract multiply maximum minimum power exponential exp2 log tanh reduce : bf16
native add : s16
native convert : bf16 -> s8 s4
native convert : s8 s4 -> bf16
)";

constexpr std::string_view kTpuV7Rules = R"(
name tpu-v7
like tpu-v6e
native  convert : bf16 f4e2m1fn s8 -> f8e5m2 f8e4m3fn
native  convert : f8e5m2 f8e4m3fn -> bf16
native  convert : f32 -> s8 s4
widened dot : f8e4m3b11fnuz s8 u8 s4 u4
native  dot : f8e4m3fn
)";

constexpr TargetTable kTargetTables[] = {{"cpu", kCpuRules},        {"tpu-v4", kTpuV4Rules},
                                         {"tpu-v5e", kTpuV5eRules}, {"tpu-v5p", kTpuV5pRules},
                                         {"tpu-v6e", kTpuV6eRules}, {"tpu-v7", kTpuV7Rules}};

}  // namespace

std::string_view base_target_rules() { return kBaseRules; }

std::span<const TargetTable> builtin_target_tables() { return kTargetTables; }

}  // namespace ulpine
