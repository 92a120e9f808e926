// The operands, results and arguments of each LAPACK routine, written once for its four types.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "ulpine/host/lapack_call.h"

namespace ulpine::host {

// A routine as a custom-call, with JAX's operands, results and backend_config.
struct LapackRoutine {
  std::string_view real_name;
  LapackCall (*describe)(BatchedCall&);
  std::string_view complex_name = real_name;
  std::string_view xla_target;  // What XLA calls it on every platform, if anything.
  int64_t problem_rank = 2;     // Of the first operand.
};

std::span<const LapackRoutine> lapack_routines();

// trsm, with its options as LAPACK spells them.
LapackCall describe_trsm(BatchedCall& call, char side, char triangle, char transposition,
                         char diagonal);

}  // namespace ulpine::host
