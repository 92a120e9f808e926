#include "ulpine/runtime/run_steps.h"

#include <array>
#include <atomic>
#include <cstring>
#include <exception>

#include "ulpine/runtime/buffer_pool.h"
#include "ulpine/runtime/threads.h"
#include "ulpine/support/flags.h"
#include "ulpine/support/interrupt.h"

namespace ulpine {
namespace {

// Borrows this thread's scratch memory. A kernel that polls may run a signal handler that runs
// another kernel; that one then finds none to borrow, and gets its own.
class Scratch {
 public:
  explicit Scratch(int64_t bytes) : block_(std::exchange(kept(), {})) {
    if (block_.bytes < bytes || flags().guard_pages) {
      block_ = {allocate_buffer(round_up(bytes, kCacheLine)), bytes};
    }
  }
  ~Scratch() { kept() = std::move(block_); }

  void* data() const { return block_.memory.get(); }

 private:
  struct Block {
    std::shared_ptr<void> memory;
    int64_t bytes = 0;
  };

  static Block& kept() {
    thread_local Block block;
    return block;
  }

  Block block_;
};

void run_launch(const KernelStep::Loaded& launch, void* const* buffers) {
  const kernel::Kernel::Function function = launch.code->function();
  const auto run_units = [&](int64_t begin, int64_t end) {
    if (launch.scratch_bytes == 0) return function(buffers, begin, end, nullptr);
    function(buffers, begin, end, Scratch(launch.scratch_bytes).data());
  };
  if (!is_worth_threads(launch.units, launch.nanoseconds)) return run_units(0, launch.units);
  parallel_for(launch.units, launch.nanoseconds, std::cref(run_units));
}

// What a kernel invokes to poll. An exception cannot pass through generated code, so it waits here.
struct Interrupter {
  bool (*should_stop)(Interrupter*) = [](Interrupter* self) {
    try {
      poll_interrupt();
    } catch (...) {
      self->error = std::current_exception();
      self->has_error = true;
    }
    return self->has_error.load();
  };
  std::exception_ptr error;
  std::atomic<bool> has_error = false;  // For the other threads of a kernel.
};

class StepRunner {
 public:
  StepRunner(const Program& program, void** memory) : program_(program), memory_(memory) {
    memory_[kInterrupterBuffer] = &interrupter_;
  }

  void run(const Steps& steps) {
    for (const Step& step : steps) {
      std::visit([&](const auto& action) { run(action, step); }, step.action);
    }
  }

 private:
  void run(const CopyStep& action, const Step& step) {
    const BufferId from = step.reads[0], to = step.writes[0];
    if (action.may_swap) return std::swap(memory_[from], memory_[to]);
    copy_memory(memory_[from], memory_[to], program_.buffers[to].bytes);
  }

  void run(const KernelStep& action, const Step& step) {
    const size_t count = step.reads.size() + step.writes.size();
    if (count > few_.size() && count > many_.size()) many_.resize(count);
    void** const buffers = count > few_.size() ? many_.data() : few_.data();
    void** next = buffers;
    for (const BufferId buffer : step.reads) *next++ = memory_[buffer];
    for (const BufferId buffer : step.writes) *next++ = memory_[buffer];
    for (const KernelStep::Loaded& launch : action.loaded) run_launch(launch, buffers);
    if (interrupter_.error) std::rethrow_exception(interrupter_.error);
  }

  void run(const HostStep& action, const Step& step) {
    action.function(views(action.operand_shapes, step.reads, true),
                    views(action.result_shapes, step.writes, false));
  }

  void run(const LoopStep&, const Step& step) {
    bool is_swapped = false;
    for (run(step.regions[0]); read<uint8_t>(step.reads[0]) != 0; run(step.regions[0])) {
      run(step.regions[1]);
      is_swapped = !is_swapped;
      poll_interrupt();
    }
    if (is_swapped) swap_back(step.regions[1]);
  }

  void run(const BranchStep& action, const Step& step) {
    const size_t index = action.on_pred ? read<uint8_t>(step.reads[0]) == 0  //
                                        : read<uint32_t>(step.reads[0]);
    run(step.regions[std::min(index, step.regions.size() - 1)]);
  }

  void swap_back(const Steps& body) {
    for (const Step& step : body) {
      if (!step.is<CopyStep>() || !std::get<CopyStep>(step.action).may_swap) continue;
      const BufferId spare = step.reads[0], state = step.writes[0];
      copy_memory(memory_[state], memory_[spare], program_.buffers[state].bytes);
      std::swap(memory_[state], memory_[spare]);
    }
  }

  template <typename T>
  T read(BufferId buffer) const {
    return *static_cast<const T*>(memory_[buffer]);
  }

  std::vector<Literal> views(const std::vector<Shape>& shapes, const BufferIds& buffers,
                             bool read_only) const {
    std::vector<Literal> literals(shapes.size());
    for (size_t i = 0; i < shapes.size(); ++i) {
      if (!shapes[i].is_array()) continue;
      literals[i] = Literal::view(shapes[i], memory_[buffers[i]], nullptr, read_only);
    }
    return literals;
  }

  const Program& program_;
  void** memory_;
  Interrupter interrupter_;
  // Room for a kernel's addresses. Most fit in the first, which needs no allocation.
  std::array<void*, 32> few_;
  std::vector<void*> many_;
};

}  // namespace

void run_steps(const Program& program, void** memory) {
  StepRunner(program, memory).run(program.steps);
}

}  // namespace ulpine
