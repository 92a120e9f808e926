#include "ulpine/runtime/inline_steps.h"

#include <bit>
#include <unordered_map>

#include "ulpine/kernel/builder.h"
#include "ulpine/kernel/promote.h"

namespace ulpine {
namespace {

using kernel::Memory;
using kernel::Scalar;
using kernel::Value;

// A turn takes from a nanosecond to a tenth of a millisecond, and a poll about ten nanoseconds.
constexpr int kTurnsBetweenPolls = 1024;

class StepInliner {
 public:
  StepInliner(const Program& program, const BufferIds& buffers, const kernel::Machine& machine)
      : program_(program), builder_(machine) {
    for (size_t i = 0; i < buffers.size(); ++i) numbers_[buffers[i]] = static_cast<int64_t>(i);
  }

  kernel::Kernel run(std::span<const Step> steps) {
    emit(steps);
    return builder_.finish();
  }

 private:
  void emit(std::span<const Step> steps) {
    for (const Step& step : steps) {
      std::visit([&](const auto& action) { emit(action, step); }, step.action);
    }
  }

  void emit(const CopyStep&, const Step& step) {
    const auto copy = [&](Value position, int64_t bytes) {
      const int64_t word = std::min<int64_t>(bytes, 8);
      const kernel::Type type = {kernel::integer_scalar(static_cast<int>(word * 8), false),
                                 static_cast<int>(bytes / word)};
      const Value from = offset(address(step.reads[0]), position);
      builder_.store(offset(address(step.writes[0]), position),
                     builder_.load(type, from, Memory::changing));
    };
    const int64_t bytes = program_.buffers[step.writes[0]].bytes;
    const int64_t vector_bytes = builder_.machine().vector_bits / 8;
    // A few vectors are copied at fixed addresses, so that they can stay in registers.
    const int64_t turns = bytes > 4 * vector_bytes ? bytes / vector_bytes : 0;
    builder_.loop(turns, [&](Value i) { copy(i * vector_bytes, vector_bytes); });
    for (int64_t done = turns * vector_bytes, piece = 0; done < bytes; done += piece) {
      piece = std::min<int64_t>(std::bit_floor<uint64_t>(bytes - done), vector_bytes);
      copy(builder_.index(done), piece);
    }
  }

  void emit(const KernelStep& action, const Step& step) {
    std::vector<Value> buffers;
    for (const BufferId buffer : joined(step.reads, step.writes))
      buffers.push_back(address(buffer));
    for (const Launch& launch : action.schedule->launches) {
      builder_.inline_kernel(launch.kernel, buffers, builder_.index(0),
                             builder_.index(launch.units));
    }
  }

  static void emit(const HostStep&, const Step&) {
    throw InternalError("a host call cannot be part of a kernel");
  }

  void emit(const LoopStep&, const Step& step) {
    const auto condition = [&] {
      emit(step.regions[0]);
      return ne(load(Scalar::u8, step.reads[0]), 0) & ~is_interrupted_.get();
    };
    builder_.loop_while(condition, [&] {
      emit(step.regions[1]);
      poll();
    });
  }

  void emit(const BranchStep& action, const Step& step) {
    const Value index = action.on_pred ? cast(eq(load(Scalar::u8, step.reads[0]), 0), Scalar::u32)
                                       : load(Scalar::u32, step.reads[0]);
    emit_one_of(step.regions, index, 0);
  }

  // A binary search, in which an index out of range finds the last region. `first` is the index of
  // the first.
  void emit_one_of(std::span<const Steps> regions, Value index, size_t first) {
    if (regions.size() == 1) return emit(regions[0]);
    const size_t half = regions.size() / 2;
    builder_.branch(
        index < first + half, [&] { emit_one_of(regions.first(half), index, first); },
        [&] { emit_one_of(regions.subspan(half), index, first + half); });
  }

  void poll() {
    const Value turns_left = turns_left_.get() - 1;
    turns_left_.set(turns_left);
    const auto ask = [&] {
      turns_left_.set(builder_.index(kTurnsBetweenPolls));
      is_interrupted_.set(builder_.invoke(address(kInterrupterBuffer)));
    };
    builder_.branch(eq(turns_left, 0), ask, {}, kernel::Likelihood::rare);
  }

  Value address(BufferId buffer) { return builder_.buffer(numbers_.at(buffer)); }
  Value load(Scalar scalar, BufferId buffer) {
    return builder_.load({scalar}, address(buffer), Memory::changing);
  }

  const Program& program_;
  std::unordered_map<BufferId, int64_t> numbers_;
  kernel::Builder builder_;
  kernel::Variable turns_left_{builder_.index(kTurnsBetweenPolls)};
  kernel::Variable is_interrupted_{builder_.constant(Scalar::boolean, 0)};
};

}  // namespace

Step inline_steps(std::span<const Step> steps, const Program& program,
                  const std::vector<int>& mentions, const kernel::Machine& machine) {
  // Buffers are numbered as they appear, so that equal steps give equal kernels.
  BufferIds buffers = {kInterrupterBuffer};
  std::unordered_map<BufferId, int> own_mentions;
  bool has_loop = false;
  for_each_step(steps, [&](const Step& step) {
    for (const BufferId buffer : joined(step.reads, step.writes)) {
      if (own_mentions[buffer]++ == 0) buffers.push_back(buffer);
    }
    has_loop |= step.is<LoopStep>();
  });

  Launch launch = {StepInliner(program, buffers, machine).run(steps)};
  if (has_loop) {
    std::vector<kernel::BufferFacts> facts;
    for (const BufferId buffer : buffers) {
      facts.push_back({.bytes = program.buffers[buffer].bytes,
                       .is_private = own_mentions[buffer] == mentions[buffer]});
    }
    launch.kernel = kernel::promote_buffers(launch.kernel, facts, machine);
  }
  auto schedule = std::make_shared<Schedule>();
  schedule->launches.push_back(std::move(launch));
  return {.action = KernelStep{std::move(schedule)}, .writes = std::move(buffers)};
}

std::vector<int> count_mentions(const Program& program) {
  std::vector<int> mentions(program.buffers.size());
  for (const BufferId buffer : joined(program.arguments, program.results)) ++mentions[buffer];
  for_each_step(program.steps, [&](const Step& step) {
    for (const BufferId buffer : joined(step.reads, step.writes)) ++mentions[buffer];
  });
  return mentions;
}

}  // namespace ulpine
