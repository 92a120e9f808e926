#include "ulpine/runtime/cpu_program.h"

#include <algorithm>
#include <atomic>
#include <map>

#include "ulpine/codegen/jit.h"
#include "ulpine/passes/pipeline.h"
#include "ulpine/runtime/buffer_pool.h"
#include "ulpine/runtime/coalesce.h"
#include "ulpine/runtime/kernel_cache.h"
#include "ulpine/runtime/lower.h"
#include "ulpine/runtime/merge_steps.h"
#include "ulpine/runtime/run_steps.h"
#include "ulpine/runtime/threads.h"
#include "ulpine/support/dump.h"
#include "ulpine/support/flags.h"

namespace ulpine {
namespace {

// Loads every kernel in one call, so that they compile in parallel, and then drops their IR.
void load_program(Program& program) {
  std::vector<KernelStep*> steps;
  std::vector<const kernel::Kernel*> kernels;
  for_each_step(program.steps, [&](Step& step) {
    if (!step.is<KernelStep>()) return;
    steps.push_back(&std::get<KernelStep>(step.action));
    for (const Launch& launch : steps.back()->schedule->launches) kernels.push_back(&launch.kernel);
  });
  const auto loaded = load_kernels(kernels);
  auto code = loaded.begin();
  for (KernelStep* step : steps) {
    for (const Launch& launch : step->schedule->launches) {
      step->loaded.push_back(
          {*code++, launch.units, launch.nanoseconds, launch.kernel.scratch_bytes});
    }
    step->schedule.reset();
  }
}

struct ArgumentLeaf {
  const Literal* literal;
  bool is_donated = false;
};

void append_argument_leaves(const Literal& literal, bool is_donated,
                            std::vector<ArgumentLeaf>& leaves) {
  if (!literal.shape().is_tuple()) leaves.push_back({&literal, is_donated && !literal.read_only()});
  for (const Literal& element : literal.elements()) {
    append_argument_leaves(element, is_donated, leaves);
  }
}

// A caller may pass one array twice and donate it once. Writing to it would change the other.
void keep_shared_arguments(std::vector<ArgumentLeaf>& leaves) {
  std::vector<ArgumentLeaf*> by_address;
  for (ArgumentLeaf& leaf : leaves) by_address.push_back(&leaf);
  std::ranges::sort(by_address, {}, [](const ArgumentLeaf* leaf) { return leaf->literal->data(); });
  ArgumentLeaf* furthest = nullptr;
  const std::byte* furthest_end = nullptr;
  for (ArgumentLeaf* leaf : by_address) {
    const std::byte *begin = leaf->literal->data(), *end = begin + leaf->literal->nbytes();
    if (begin == end) continue;
    if (furthest && std::less()(begin, furthest_end)) {
      leaf->is_donated = furthest->is_donated = false;
    }
    if (std::less()(furthest_end, end)) {
      furthest = leaf;
      furthest_end = end;
    }
  }
}

std::vector<ArgumentLeaf> argument_leaves(std::span<const Literal> arguments,
                                          std::span<const int64_t> donated) {
  std::vector<bool> is_donated(donated.empty() ? 0 : arguments.size());
  for (const int64_t number : donated) is_donated[number] = true;
  std::vector<ArgumentLeaf> leaves;
  leaves.reserve(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    append_argument_leaves(arguments[i], !donated.empty() && is_donated[i], leaves);
  }
  if (!donated.empty()) keep_shared_arguments(leaves);
  return leaves;
}

// Kernels take any address, but the libraries behind host calls read whole elements.
bool is_aligned_to_elements(const Literal& literal) {
  const uintptr_t element_bytes = ceil_div(literal.type().storage_bits(), 8);
  return (reinterpret_cast<uintptr_t>(literal.data()) & (element_bytes - 1)) == 0;
}

}  // namespace

// The memory of one run.
class CpuProgram::Frame {
 public:
  // The table of addresses shares a block with the arena, so a small run allocates only once.
  Frame(const Program& program, const Arena& arena) : program_(program) {
    const int64_t table_bytes = round_up(std::ssize(program.buffers) * sizeof(void*), kCacheLine);
    block_ = allocate_buffer(table_bytes + (is_guarded_ ? 0 : arena.bytes));
    memory_ = static_cast<void**>(block_.get());
    std::fill_n(memory_, program.buffers.size(), nullptr);
    std::byte* temporaries = static_cast<std::byte*>(block_.get()) + table_bytes;
    memory_[kEmptyBuffer] = temporaries;
    for (const auto [buffer, offset] : arena.slots) {
      memory_[buffer] = is_guarded_ ? allocate(buffer) : temporaries + offset;
    }
    for (const auto& [buffer, literal] : program.constants) bind_input(buffer, {&literal});
  }

  void** memory() const { return memory_; }

  void bind_input(BufferId buffer, const ArgumentLeaf& leaf) {
    if (buffer == kEmptyBuffer) return;
    const Literal& literal = *leaf.literal;
    const bool read_only = program_.buffers[buffer].read_only;
    if (is_guarded_ || !is_aligned_to_elements(literal) || !(read_only || leaf.is_donated)) {
      memory_[buffer] = allocate(buffer);
      copy_memory(literal.data(), memory_[buffer], literal.nbytes());
    } else {
      memory_[buffer] = literal.data();
      if (!read_only) owners_.emplace(buffer, literal.owner());
    }
  }

  // After the inputs, one of which it may share its memory with.
  Literal bind_result(BufferId buffer, const Shape& shape) {
    if (buffer == kEmptyBuffer) return allocate_literal(shape);
    if (memory_[buffer] != nullptr) return Literal::view(shape, memory_[buffer], owners_[buffer]);
    Literal result = allocate_literal(shape);
    memory_[buffer] = result.data();
    return result;
  }

 private:
  void* allocate(BufferId buffer) {
    return (owners_[buffer] = allocate_buffer(program_.buffers[buffer].bytes)).get();
  }

  const Program& program_;
  const bool is_guarded_ = flags().guard_pages;
  std::shared_ptr<void> block_;
  void** memory_;
  std::map<BufferId, std::shared_ptr<void>> owners_;
};

void optimize_for_host(Module& module) {
  optimize_for_cpu(
      module, {.byte_quads = host_machine().dots_bytes, .bf16_pairs = host_machine().dots_bf16});
}

CpuProgram::CpuProgram(const Module& module)
    : program_(lower_to_program(module, host_machine())),
      result_shape_(module.entry->root->shape),
      result_leaves_(row_major_leaves(result_shape_)) {
  coalesce_buffers(program_);
  merge_steps(program_, host_machine());
  arena_ = plan_arena(program_);
  load_program(program_);
  if (!flags().dump_dir.empty()) {
    static std::atomic<int> count = 0;
    write_dump(flags().dump_dir, fmt::format("program-{:04}.txt", count++), to_string(program_));
  }
}

Literal CpuProgram::run(std::span<const Literal> arguments,
                        std::span<const int64_t> donated) const {
  Frame frame(program_, arena_);
  const std::vector<ArgumentLeaf> leaves = argument_leaves(arguments, donated);
  for (size_t i = 0; i < leaves.size(); ++i) frame.bind_input(program_.arguments[i], leaves[i]);
  std::vector<Literal> results;
  results.reserve(result_leaves_.size());
  for (size_t i = 0; i < result_leaves_.size(); ++i) {
    results.push_back(frame.bind_result(program_.results[i], result_leaves_[i]));
  }

  run_steps(program_, frame.memory());

  if (!result_shape_.is_tuple()) return std::move(results[0]);
  return Literal::from_leaves(result_shape_, results);
}

}  // namespace ulpine
