// The HLO opcodes, each defined by one row.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "ulpine/support/format.h"

namespace ulpine {

enum class OpKind : uint8_t {
  source,  // Has no operands.
  elementwise,
  function,    // Elementwise, with a result that is irrational in general: exp, sqrt.
  movement,    // Each result element is a copy of an operand element.
  accumulate,  // Combines many elements into each one.
  plumbing,    // Tuples, tokens and barriers.
  control,     // Runs other computations whole.
  collective,
  other,
};

// X(enumerator, name in text, number of operands or -1 for any, kind)
// clang-format off
#define ULPINE_OPS(X)                                                  \
  X(parameter,              "parameter",               0, source)      \
  X(constant,               "constant",                0, source)      \
  X(iota,                   "iota",                    0, source)      \
  X(partition_id,           "partition-id",            0, source)      \
  X(replica_id,             "replica-id",              0, source)      \
  X(abs,                    "abs",                     1, elementwise) \
  X(add,                    "add",                     2, elementwise) \
  X(and_,                   "and",                     2, elementwise) \
  X(ceil,                   "ceil",                    1, elementwise) \
  X(clamp,                  "clamp",                   3, elementwise) \
  X(compare,                "compare",                 2, elementwise) \
  X(complex,                "complex",                 2, elementwise) \
  X(convert,                "convert",                 1, elementwise) \
  X(count_leading_zeros,    "count-leading-zeros",     1, elementwise) \
  X(divide,                 "divide",                  2, elementwise) \
  X(floor,                  "floor",                   1, elementwise) \
  X(imag,                   "imag",                    1, elementwise) \
  X(is_finite,              "is-finite",               1, elementwise) \
  X(maximum,                "maximum",                 2, elementwise) \
  X(minimum,                "minimum",                 2, elementwise) \
  X(mulhi,                  "mulhi",                   2, elementwise) \
  X(multiply,               "multiply",                2, elementwise) \
  X(negate,                 "negate",                  1, elementwise) \
  X(not_,                   "not",                     1, elementwise) \
  X(or_,                    "or",                      2, elementwise) \
  X(popcnt,                 "popcnt",                  1, elementwise) \
  X(real,                   "real",                    1, elementwise) \
  X(reduce_precision,       "reduce-precision",        1, elementwise) \
  X(remainder,              "remainder",               2, elementwise) \
  X(round_nearest_afz,      "round-nearest-afz",       1, elementwise) \
  X(round_nearest_even,     "round-nearest-even",      1, elementwise) \
  X(select,                 "select",                  3, elementwise) \
  X(shift_left,             "shift-left",              2, elementwise) \
  X(shift_right_arithmetic, "shift-right-arithmetic",  2, elementwise) \
  X(shift_right_logical,    "shift-right-logical",     2, elementwise) \
  X(sign,                   "sign",                    1, elementwise) \
  X(stochastic_convert,     "stochastic-convert",      2, elementwise) \
  X(subtract,               "subtract",                2, elementwise) \
  X(xor_,                   "xor",                     2, elementwise) \
  X(acos,                   "acos",                    1, function)    \
  X(acosh,                  "acosh",                   1, function)    \
  X(asin,                   "asin",                    1, function)    \
  X(asinh,                  "asinh",                   1, function)    \
  X(atan2,                  "atan2",                   2, function)    \
  X(atanh,                  "atanh",                   1, function)    \
  X(cbrt,                   "cbrt",                    1, function)    \
  X(cos,                    "cosine",                  1, function)    \
  X(cosh,                   "cosh",                    1, function)    \
  X(erf,                    "erf",                     1, function)    \
  X(exp,                    "exponential",             1, function)    \
  X(exp2,                   "exp2",                    1, function)    \
  X(expm1,                  "exponential-minus-one",   1, function)    \
  X(log,                    "log",                     1, function)    \
  X(log1p,                  "log-plus-one",            1, function)    \
  X(logistic,               "logistic",                1, function)    \
  X(power,                  "power",                   2, function)    \
  X(rsqrt,                  "rsqrt",                   1, function)    \
  X(sin,                    "sine",                    1, function)    \
  X(sinh,                   "sinh",                    1, function)    \
  X(sqrt,                   "sqrt",                    1, function)    \
  X(tan,                    "tan",                     1, function)    \
  X(tanh,                   "tanh",                    1, function)    \
  X(bitcast,                "bitcast",                 1, movement)    \
  X(bitcast_convert,        "bitcast-convert",         1, movement)    \
  X(broadcast,              "broadcast",               1, movement)    \
  X(concatenate,            "concatenate",            -1, movement)    \
  X(copy,                   "copy",                    1, movement)    \
  X(dynamic_slice,          "dynamic-slice",          -1, movement)    \
  X(dynamic_update_slice,   "dynamic-update-slice",   -1, movement)    \
  X(gather,                 "gather",                  2, movement)    \
  X(pad,                    "pad",                     2, movement)    \
  X(reshape,                "reshape",                 1, movement)    \
  X(reverse,                "reverse",                 1, movement)    \
  X(slice,                  "slice",                   1, movement)    \
  X(transpose,              "transpose",               1, movement)    \
  X(convolution,            "convolution",             2, accumulate)  \
  X(dot,                    "dot",                     2, accumulate)  \
  X(ragged_dot,             "ragged-dot",              3, accumulate)  \
  X(reduce,                 "reduce",                 -1, accumulate)  \
  X(reduce_window,          "reduce-window",          -1, accumulate)  \
  X(scaled_dot,             "scaled-dot",              4, accumulate)  \
  X(scatter,                "scatter",                -1, accumulate)  \
  X(select_and_scatter,     "select-and-scatter",      3, accumulate)  \
  X(add_dependency,         "add-dependency",          2, plumbing)    \
  X(after_all,              "after-all",              -1, plumbing)    \
  X(domain,                 "domain",                  1, plumbing)    \
  X(get_tuple_element,      "get-tuple-element",       1, plumbing)    \
  X(opt_barrier,            "opt-barrier",             1, plumbing)    \
  X(tuple,                  "tuple",                  -1, plumbing)    \
  X(call,                   "call",                   -1, control)     \
  X(conditional,            "conditional",            -1, control)     \
  X(fusion,                 "fusion",                 -1, control)     \
  X(grid_call,              "grid-call",              -1, control)     \
  X(map,                    "map",                    -1, control)     \
  X(while_,                 "while",                   1, control)     \
  X(all_gather,             "all-gather",             -1, collective)  \
  X(all_reduce,             "all-reduce",             -1, collective)  \
  X(all_to_all,             "all-to-all",             -1, collective)  \
  X(collective_broadcast,   "collective-broadcast",   -1, collective)  \
  X(collective_permute,     "collective-permute",     -1, collective)  \
  X(reduce_scatter,         "reduce-scatter",         -1, collective)  \
  X(batch_norm_grad,        "batch-norm-grad",         5, other)       \
  X(batch_norm_inference,   "batch-norm-inference",    5, other)       \
  X(batch_norm_training,    "batch-norm-training",     3, other)       \
  X(cholesky,               "cholesky",                1, other)       \
  X(custom_call,            "custom-call",            -1, other)       \
  X(fft,                    "fft",                     1, other)       \
  X(get_dimension_size,     "get-dimension-size",      1, other)       \
  X(infeed,                 "infeed",                  1, other)       \
  X(outfeed,                "outfeed",                 2, other)       \
  X(rng,                    "rng",                     2, other)       \
  X(rng_bit_generator,      "rng-bit-generator",       1, other)       \
  X(sort,                   "sort",                   -1, other)       \
  X(topk,                   "topk",                    1, other)       \
  X(triangular_solve,       "triangular-solve",        2, other)
// clang-format on

enum class Op : uint8_t {
#define ULPINE_ENUMERATOR(op, name, arity, kind) op,
  ULPINE_OPS(ULPINE_ENUMERATOR)
#undef ULPINE_ENUMERATOR
};

std::string_view to_string(Op op);
std::optional<Op> parse_op(std::string_view name);
OpKind kind_of(Op op);
std::optional<int> arity_of(Op op);

inline bool is_elementwise(Op op) {
  return kind_of(op) == OpKind::elementwise || kind_of(op) == OpKind::function;
}

}  // namespace ulpine
