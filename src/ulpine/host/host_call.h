// Ops that a library or the user's own code runs on host memory, for the evaluator and for compiled
// programs alike: fft, cholesky, triangular-solve, custom-call and the collectives.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "ulpine/array/literal.h"
#include "ulpine/hlo/module.h"

namespace ulpine {

// Reads the leaves of the operands and fills those of the result. All are row-major, tokens are
// among them, and the results start with any contents. It may be called from several threads.
using HostFunction =
    std::function<void(std::span<const Literal> operands, std::span<const Literal> results)>;

// Calls `body(begin, end)` on disjoint ranges that cover 0 up to `units`, perhaps on several
// threads. `nanoseconds` is a rough time for all of it on one. `body` may call it again.
using RangeFunction = std::function<void(int64_t begin, int64_t end)>;
using ParallelFor =
    std::function<void(int64_t units, double nanoseconds, const RangeFunction& body)>;

inline void run_serially(int64_t units, double, const RangeFunction& body) { body(0, units); }

// A custom-call that leaves its result with any contents, for an array that is then written whole.
inline constexpr std::string_view kUnwrittenTarget = "ulpine.unwritten";

bool is_host_call(const Instruction& op);

// A function that does not refer to `op`. Throws Unsupported, naming the target, for a custom-call
// that nobody registered, and InvalidInput if the shapes do not suit the target.
HostFunction bind_host_call(const Instruction& op, const ParallelFor& share = run_serially);

// Checks a custom-call and returns the function that runs it.
using HostBinder = std::function<HostFunction(const Instruction&)>;

// Replaces any earlier binder for `target`. Any thread may call it.
void register_custom_call(std::string target, HostBinder bind);

}  // namespace ulpine
