// A module as the CPU runs it: steps that read and write numbered buffers.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "ulpine/array/literal.h"
#include "ulpine/codegen/jit.h"
#include "ulpine/host/host_call.h"
#include "ulpine/schedule/schedule.h"

namespace ulpine {

using BufferId = int32_t;
using BufferIds = std::vector<BufferId>;

// Stands for every token and every array with no elements.
inline constexpr BufferId kEmptyBuffer = 0;
// Holds no array, but the Interrupter through which a kernel with a loop in it polls.
inline constexpr BufferId kInterrupterBuffer = 1;

struct Buffer {
  int64_t bytes = 0;
  bool read_only = false;
};

struct Step;
using Steps = std::vector<Step>;

// Copies the buffer that it reads to the one that it writes.
struct CopyStep {
  // Whether the two may trade their memory instead. Such a copy is directly in a loop's body, and
  // the loop trades back when it ends.
  bool may_swap = false;
};

// Runs the launches of a schedule on the buffers that it reads, then those that it writes.
struct KernelStep {
  struct Loaded {
    std::shared_ptr<const LoadedKernel> code;
    int64_t units;
    double nanoseconds;
    int64_t scratch_bytes;
  };

  std::shared_ptr<const Schedule> schedule;  // Until it is loaded.
  std::vector<Loaded> loaded;
};

struct HostStep {
  HostFunction function;
  std::vector<Shape> operand_shapes, result_shapes;
};

// Runs region 0 and then, if the pred that it reads is true, region 1, and starts again. It writes
// the buffers that carry values from one turn to the next.
struct LoopStep {
  // If not 0, there are this many turns and they may run in any order. The first buffer that the
  // loop writes counts them.
  int64_t independent_turns = 0;
};

// Runs the region that the scalar it reads selects, as a conditional does.
struct BranchStep {
  bool on_pred = false;
};

struct Step {
  std::variant<CopyStep, KernelStep, HostStep, LoopStep, BranchStep> action;
  BufferIds reads, writes;  // Without those of the regions.
  std::vector<Steps> regions;

  template <typename Action>
  bool is() const {
    return std::holds_alternative<Action>(action);
  }
};

struct Program {
  std::vector<Buffer> buffers = {{.read_only = true}, {.read_only = true}};
  Steps steps;

  // One for each leaf. An argument whose buffer is not read-only is either donated or copied.
  BufferIds arguments, results;
  std::vector<std::pair<BufferId, Literal>> constants;
  // Arguments that may be donated, each with the result that should take its memory.
  std::vector<std::pair<BufferId, BufferId>> donations;
};

// For reading only.
std::string to_string(const Program& program);

// The shapes under which buffers hold the leaves of a value.
std::vector<Shape> row_major_leaves(const Shape& shape);

// Visits each step before those in its regions. `AnySteps` is Steps, const or not.
template <typename AnySteps, typename Visitor>
void for_each_step(AnySteps& steps, const Visitor& visit) {
  for (auto& step : steps) {
    visit(step);
    for (auto& region : step.regions) for_each_step(region, visit);
  }
}

// Which buffers are other names for one memory.
class BufferAliases {
 public:
  BufferId resolve(BufferId buffer);
  // Both are resolved. From now on `buffer` resolves to `target`.
  void redirect(BufferId buffer, BufferId target);
  // Resolves every buffer in `program`, and drops the copies that then do nothing.
  void apply(Program& program);

 private:
  void apply(Steps& steps);

  BufferIds targets_;
};

}  // namespace ulpine
