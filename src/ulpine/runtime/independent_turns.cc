#include "ulpine/runtime/independent_turns.h"

#include <algorithm>
#include <unordered_map>

#include "ulpine/kernel/builder.h"
#include "ulpine/runtime/arena.h"
#include "ulpine/runtime/inline_steps.h"

namespace ulpine {
namespace {

// How often a loop is taken to turn, for an estimate of its time.
constexpr double kAssumedTurns = 16;

int64_t turns_of(const Step& loop) { return std::get<LoopStep>(loop.action).independent_turns; }

BufferId counter_of(const Step& loop) { return loop.writes[0]; }

bool is_shared_by_turns(BufferId buffer, const Step& loop) {
  return std::ranges::count(loop.writes.begin() + 1, loop.writes.end(), buffer) > 0;
}

bool writes_in_place(const Step& step, int64_t result) {
  const auto* kernels = std::get_if<KernelStep>(&step.action);
  return step.is<LoopStep>() ||
         (kernels != nullptr &&
          std::ranges::count(kernels->schedule->updates, result, &Schedule::Pair::result) > 0);
}

double nanoseconds_of_steps(const Steps& steps) {
  double total = 0;
  for (const Step& step : steps) {
    if (const auto* kernels = std::get_if<KernelStep>(&step.action)) {
      for (const Launch& launch : kernels->schedule->launches) total += launch.nanoseconds + 1;
    }
    for (const Steps& region : step.regions) {
      total += nanoseconds_of_steps(region) * (step.is<LoopStep>() ? kAssumedTurns : 1);
    }
  }
  return total;
}

// Gives each thread its own memory for all that a turn writes, but the shared arrays.
std::unordered_map<BufferId, kernel::Value> place_temporaries(kernel::Builder& b, const Step& loop,
                                                              const Program& program) {
  std::vector<bool> is_temporary(program.buffers.size());
  for_each_step(loop.regions[1], [&](const Step& step) {
    for (const BufferId buffer : step.writes) is_temporary[buffer] = true;
  });
  for (const BufferId state : loop.writes) is_temporary[state] = false;
  const Arena arena = plan_arena(program, loop.regions[1], is_temporary);

  std::unordered_map<BufferId, kernel::Value> places = {{counter_of(loop), b.scratch(8)}};
  const kernel::Value block = b.scratch(arena.bytes);
  for (const Arena::Slot& slot : arena.slots) places[slot.buffer] = offset(block, slot.offset);
  return places;
}

}  // namespace

bool has_independent_turns(const Step& step) {
  if (!step.is<LoopStep>() || turns_of(step) == 0) return false;
  bool is_in_place = true;
  for_each_step(step.regions[1], [&](const Step& inner) {
    for (int64_t i = 0; i < std::ssize(inner.writes); ++i) {
      is_in_place &= !is_shared_by_turns(inner.writes[i], step) || writes_in_place(inner, i);
    }
  });
  return is_in_place;
}

double loop_nanoseconds(const Step& loop) {
  return static_cast<double>(turns_of(loop)) * nanoseconds_of_steps(loop.regions[1]);
}

Step inline_independent_turns(const Step& loop, const Program& program,
                              const std::vector<int>& mentions, const kernel::Machine& machine) {
  const Step body = inline_steps(loop.regions[1], program, mentions, machine);
  kernel::Builder b(machine);
  const auto temporaries = place_temporaries(b, loop, program);
  BufferIds outer_buffers;
  std::vector<kernel::Value> addresses;
  for (const BufferId buffer : body.writes) {
    const bool is_outer = !temporaries.contains(buffer);
    addresses.push_back(is_outer ? b.buffer(std::ssize(outer_buffers)) : temporaries.at(buffer));
    if (is_outer) outer_buffers.push_back(buffer);
  }
  b.loop(b.begin(), b.end(), [&](kernel::Value turn) {
    b.store(temporaries.at(counter_of(loop)), turn);
    b.inline_kernel(std::get<KernelStep>(body.action).schedule->launches[0].kernel, addresses,
                    b.index(0), b.index(1));
  });

  auto schedule = std::make_shared<Schedule>();
  schedule->launches.push_back({b.finish(), turns_of(loop), loop_nanoseconds(loop)});
  return {.action = KernelStep{std::move(schedule)}, .writes = std::move(outer_buffers)};
}

}  // namespace ulpine
