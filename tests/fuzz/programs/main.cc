// Compares compiled random programs with the evaluator, and prints those that fail, shrunk.
//
//   fuzz_programs FIRST_SEED COUNT
//
// Only child processes compile, so a crash is a failure like any other.
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bitset>
#include <cstdio>
#include <cstring>
#include <set>

#include "fuzz/programs/shrink.h"
#include "support/check.h"
#include "ulpine/hlo/builder.h"
#include "ulpine/runtime/buffer_pool.h"

namespace ulpine::fuzz {
namespace {

// What a child tells its parent.
struct Progress {
  uint64_t seed = 0;
  int64_t compared = 0, undefined = 0;
  std::bitset<256> ops;  // Those that were generated.
  char fault[1024] = {};
};

// An op must give the same bits alone as in any program. Its accuracy is tested elsewhere.
Literal run_alone(const Instruction& op, std::span<const Literal> operands) {
  auto module = std::make_unique<Module>();
  module->entry = module->add_computation("alone");
  Builder b(*module->entry);
  Instructions parameters;
  for (const Literal& operand : operands) parameters.push_back(b.parameter(operand.shape()));
  module->entry->root = b.clone(op, op.shape, parameters);
  return compile(std::move(module))->run(operands);
}

// Copies in the runtime's own memory, which ULPINE_GUARD_PAGES fences.
Literals pooled_copies(const Literals& arrays) {
  Literals copies;
  for (const Literal& array : arrays) {
    const std::shared_ptr<void> memory = allocate_buffer(array.nbytes());
    copies.push_back(Literal::view(array.shape(), memory.get(), memory));
    std::copy_n(array.data(), array.nbytes(), copies.back().data());
  }
  return copies;
}

bool share_memory(const Literals& arrays) {
  std::set<const std::byte*> seen;
  return std::ranges::any_of(
      arrays, [&](const Literal& x) { return x.nbytes() > 0 && !seen.insert(x.data()).second; });
}

// Throws if the compiled program is wrong. Returns whether its result was defined.
bool check(const Program& program) {
  const auto want = required_result(*program.module->entry, program.arguments, run_alone);
  if (!want) return false;
  // Going through text tests the printer and the parser too.
  const std::unique_ptr<Executable> executable = compile(parse_hlo(to_string(*program.module)));
  for (const bool donates : {false, true}) {
    const Literals arguments = pooled_copies(program.arguments);
    const Dims donated = dims_between(0, donates ? std::ssize(arguments) : 0);
    const Literal got = executable->run(arguments, {.donated = donated});
    if (auto same = test::matches(got, *want); !same)
      throw Error("wrong result: {}", same.message());
    if (!donates && arguments != program.arguments) throw Error("an argument was overwritten");
    if (share_memory(donates ? got.leaves() : joined(arguments, got.leaves()))) {
      throw Error("a result shares memory");
    }
  }
  return true;
}

// The process ends if it then uses this much processor time.
void limit_time() {
  constexpr itimerval kLimit = {.it_value = {.tv_sec = 60}};
  setitimer(ITIMER_PROF, &kLimit, nullptr);
}

// The fault that ends `job` in a child process, if any does.
std::optional<std::string> fault_in_child(Progress& progress, const std::function<void()>& job) {
  progress.fault[0] = 0;
  std::fflush(stdout);
  if (fork() == 0) {
    try {
      limit_time();
      job();
    } catch (const std::exception& error) {
      std::snprintf(progress.fault, sizeof progress.fault, "%s", error.what());
      _exit(1);
    }
    _exit(0);
  }
  int status = 0;
  wait(&status);
  if (status == 0) return std::nullopt;
  return WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : progress.fault;
}

void report(Progress& progress, std::string fault) {
  fmt::print("seed {} fails: {}\n", progress.seed, fault);
  const auto is_wrong_result = [](const std::string& text) { return text.starts_with("wrong"); };
  const auto still_fails = [&](const Program& smaller) {
    const auto found = fault_in_child(progress, [&] { check(smaller); });
    const bool is_alike = found && is_wrong_result(*found) == is_wrong_result(fault);
    if (is_alike) fault = *found;
    return is_alike;
  };
  const auto shrink_and_print = [&] {
    const Program small = shrink(generate_program(progress.seed), still_fails);
    fmt::print("shrunk: {}\n{}", fault, to_string(*small.module));
    std::fflush(stdout);
  };
  if (const auto other = fault_in_child(progress, shrink_and_print)) {
    fmt::print("cannot shrink: {}\n", *other);
  }
}

void check_and_count(Progress& progress) {
  const Program program = generate_program(progress.seed);
  for (const Computation* computation : program.module->computations()) {
    for (const Instruction* op : computation->instructions())
      progress.ops.set(static_cast<size_t>(op->op));
  }
  ++(check(program) ? progress.compared : progress.undefined);
}

int hunt(uint64_t first, uint64_t count) {
  void* shared =
      mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  Progress& progress = *new (shared) Progress{.seed = first};
  const auto check_the_rest = [&] {
    for (; progress.seed < first + count; ++progress.seed) {
      limit_time();
      check_and_count(progress);
      if (progress.seed % 500 == 499) fmt::print(stderr, "{} agree so far\n", progress.compared);
    }
  };
  int64_t failures = 0;
  for (; const auto fault = fault_in_child(progress, check_the_rest); ++progress.seed) {
    ++failures;
    report(progress, *fault);
  }
  fmt::print("{} programs agree, {} fail, and {} have no exact result\n", progress.compared,
             failures, progress.undefined);
  fmt::print("never generated:");
  for (const Op op : all_ops()) {
    if (!progress.ops[static_cast<size_t>(op)]) fmt::print(" {}", op);
  }
  fmt::print("\n");
  return failures == 0 && progress.compared > 10 * progress.undefined ? 0 : 1;
}

}  // namespace
}  // namespace ulpine::fuzz

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: fuzz_programs FIRST_SEED COUNT\n", stderr);
    return 2;
  }
  return ulpine::fuzz::hunt(std::strtoull(argv[1], nullptr, 10),
                            std::strtoull(argv[2], nullptr, 10));
}
