#include "ulpine/runtime/merge_steps.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "ulpine/runtime/independent_turns.h"
#include "ulpine/runtime/inline_steps.h"
#include "ulpine/runtime/threads.h"

namespace ulpine {
namespace {

// The steps of one kernel use one thread and cannot share temporary memory, so they must be short.
// The node limits keep compile time linear: LLVM's is not, in the size of one function.
struct MergeLimits {
  double nanoseconds;  // Of each launch.
  int64_t copy_bytes;
  int64_t nodes;  // Of the merged kernel.
};
constexpr MergeLimits kLoopLimits = {.nanoseconds = 2000, .copy_bytes = 4096, .nodes = 8000};
constexpr MergeLimits kRunLimits = {.nanoseconds = 500, .copy_bytes = 256, .nodes = 600};
// Independent turns use every thread, and plan their own temporaries.
constexpr MergeLimits kTurnLimits = {
    .nanoseconds = INFINITY, .copy_bytes = INT64_MAX, .nodes = 40000};
constexpr double kLongLoopNanoseconds = 1e6;

// Compiling a kernel at all costs as much as compiling this many more nodes.
constexpr int64_t kNodesPerKernel = 60;
constexpr int64_t kNodesPerStep = 4;

// What the step would add to a kernel, or more than the limit if it cannot be part of one.
int64_t inlined_nodes(const Step& step, const Program& program, const MergeLimits& limits) {
  const int64_t too_many = limits.nodes + 1;
  if (step.is<HostStep>()) return too_many;
  if (has_independent_turns(step) && loop_nanoseconds(step) > limits.nanoseconds) return too_many;
  if (step.is<CopyStep>() && program.buffers[step.writes[0]].bytes > limits.copy_bytes) {
    return too_many;
  }
  int64_t nodes = kNodesPerStep;
  if (const auto* kernels = std::get_if<KernelStep>(&step.action)) {
    for (const Launch& launch : kernels->schedule->launches) {
      nodes += launch.nanoseconds > limits.nanoseconds ? too_many : std::ssize(launch.kernel.nodes);
    }
  }
  for (const Steps& region : step.regions) {
    for (const Step& inner : region) nodes += inlined_nodes(inner, program, limits);
  }
  return nodes;
}

// Equal for equal kernels. A collision only costs a merge.
uint64_t fingerprint_of(const KernelStep& step) {
  uint64_t hash = 0;
  for (const Launch& launch : step.schedule->launches) {
    for (const kernel::Node& node : launch.kernel.nodes) {
      hash = (hash * 31 + static_cast<uint64_t>(node.opcode)) * 31 + node.operands[0];
      hash = hash * 31 + static_cast<uint64_t>(node.type.scalar);
      for (const uint64_t word : node.data) hash = hash * 31 + word;
    }
  }
  return hash;
}

class StepMerger {
 public:
  StepMerger(const Program& program, const kernel::Machine& machine)
      : program_(program), machine_(machine), mentions_(count_mentions(program)) {
    for_each_step(program.steps, [&](const Step& step) {
      if (step.is<KernelStep>()) ++repeats_[fingerprint_of(std::get<KernelStep>(step.action))];
    });
  }

  void merge(Steps& steps) {
    Steps merged, run;
    int64_t run_nodes = 0;
    for (Step& step : steps) {
      const int64_t nodes = nodes_in_run(step);
      if (run_nodes + nodes > kRunLimits.nodes) {
        finish_run(std::exchange(run, {}), merged);
        run_nodes = 0;
      }
      if (nodes > kRunLimits.nodes) {
        merged.push_back(merge_inside(std::move(step)));
      } else {
        run.push_back(std::move(step));
        run_nodes += nodes;
      }
    }
    finish_run(std::move(run), merged);
    steps = std::move(merged);
  }

 private:
  // A kernel that the program repeats compiles only once if it is left alone.
  int64_t nodes_in_run(const Step& step) const {
    const int64_t too_many = kRunLimits.nodes + 1;
    if (!step.regions.empty()) return too_many;
    const int64_t nodes = inlined_nodes(step, program_, kRunLimits);
    if (!step.is<KernelStep>()) return nodes;
    const int64_t repeats = repeats_.at(fingerprint_of(std::get<KernelStep>(step.action)));
    return (repeats - 1) * nodes > kNodesPerKernel ? too_many : nodes;
  }

  // If there are few turns and they are long, the threads do better to share each kernel.
  bool should_share_turns(const Step& step) const {
    if (!has_independent_turns(step)) return false;
    const bool are_few = std::get<LoopStep>(step.action).independent_turns < thread_count();
    return !(are_few && loop_nanoseconds(step) > kLongLoopNanoseconds) &&
           inlined_nodes(step, program_, kTurnLimits) <= kTurnLimits.nodes;
  }

  Step merge_inside(Step step) {
    if (should_share_turns(step)) {
      return inline_independent_turns(step, program_, mentions_, machine_);
    }
    if (step.is<LoopStep>() && inlined_nodes(step, program_, kLoopLimits) <= kLoopLimits.nodes) {
      return inline_steps({&step, 1}, program_, mentions_, machine_);
    }
    for (Steps& region : step.regions) merge(region);
    return step;
  }

  void finish_run(Steps run, Steps& merged) const {
    if (std::ranges::count_if(run, &Step::is<KernelStep>) > 1) {
      merged.push_back(inline_steps(run, program_, mentions_, machine_));
    } else {
      std::ranges::move(run, std::back_inserter(merged));
    }
  }

  const Program& program_;
  const kernel::Machine& machine_;
  std::vector<int> mentions_;
  std::unordered_map<uint64_t, int64_t> repeats_;
};

}  // namespace

void merge_steps(Program& program, const kernel::Machine& machine) {
  StepMerger(program, machine).merge(program.steps);
}

}  // namespace ulpine
