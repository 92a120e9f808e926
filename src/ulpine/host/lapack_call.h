// A batched call of one LAPACK routine, whose arguments are listed as its manual lists them.
#pragma once

#include <functional>
#include <string_view>
#include <variant>
#include <vector>

#include "ulpine/host/batched_call.h"

namespace ulpine::host {

// Stands for an array and its length, which the routine is asked for.
struct Workspace {
  ElementType type;
};

// A vector without its first element.
struct Tail {
  Slot vector;
};

// A char is an option and an int64_t is a size. A matrix stands for itself and its leading
// dimension. A monostate stands for nothing, where only some types' routines have the argument.
using Argument = std::variant<std::monostate, char, int64_t, Slot, Tail, Workspace>;

struct LapackCall {
  std::vector<Argument> arguments;
  // Optional. Runs before each problem, which is skipped if it returns false.
  std::function<bool(Slots&)> before;
  // Optional. Runs after each problem that was not skipped.
  std::function<void(Slots&)> after;
  // Optional. Solves each problem in place of the routine.
  BatchedCall::Planner instead;
};

// `name` is such as "sgetrf". Throws Unsupported if a size does not fit LAPACK's 32 bits.
HostFunction bind_lapack_call(const BatchedCall& batch, std::string_view name, LapackCall call);

}  // namespace ulpine::host
