#include <algorithm>
#include <chrono>

#include "cli/commands.h"
#include "cli/difference.h"
#include "cli/inputs.h"
#include "ulpine/api/executable.h"
#include "ulpine/array/npy.h"
#include "ulpine/array/safetensors.h"
#include "ulpine/hlo/value_text.h"
#include "ulpine/passes/lower_extended.h"

namespace ulpine::cli {
namespace {

// Larger arrays show only a few items at each end of a dimension.
constexpr int64_t kMostElementsPrinted = 256, kEdgeItems = 3;
constexpr double kTimingMilliseconds = 500;
constexpr size_t kMostTimedRuns = 10'000;

class Stopwatch {
 public:
  double milliseconds() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

std::vector<Literal> arrays_of(const Literal& result) {
  std::vector<Literal> arrays = result.leaves();
  std::erase_if(arrays, [](const Literal& leaf) { return !leaf.shape().is_array(); });
  return arrays;
}

bool is_one_safetensors_file(const std::vector<std::string>& paths) {
  return paths.size() == 1 && paths[0].ends_with(".safetensors");
}

// Called first, so that a long run does not end with nowhere to save its results.
void check_output_paths(const std::vector<std::string>& paths, const Shape& result) {
  if (paths.empty() || is_one_safetensors_file(paths)) return;
  const int64_t count = std::ranges::count_if(result.leaves(), &Shape::is_array);
  const auto is_npy = [](const std::string& path) { return path.ends_with(".npy"); };
  if (std::ssize(paths) != count || !std::ranges::all_of(paths, is_npy)) {
    throw InvalidInput("to save {}, give -o one .safetensors file or {} .npy file{}", result, count,
                       count == 1 ? "" : "s");
  }
  for (auto path = paths.begin(); path != paths.end(); ++path) {
    if (std::find(paths.begin(), path, *path) != path) {
      throw InvalidInput("two results would be saved as {}", *path);
    }
  }
}

void save_results(const std::vector<Literal>& arrays, const std::vector<std::string>& paths) {
  if (!is_one_safetensors_file(paths)) {
    for (size_t i = 0; i < arrays.size(); ++i) write_npy(paths[i], arrays[i]);
    return;
  }
  std::map<std::string, Literal> tensors;
  for (size_t i = 0; i < arrays.size(); ++i) tensors.emplace(std::to_string(i), arrays[i]);
  write_safetensors(paths[0], tensors);
}

void print_results(const std::vector<Literal>& arrays, bool full) {
  for (const Literal& array : arrays) {
    const bool is_short = array.size() > 0 && array.size() <= kMostElementsPrinted;
    fmt::print("{} {}\n", array.shape(),
               full || is_short ? literal_text(array) : literal_text(array, kEdgeItems));
  }
}

void print_run_time(const Executable& executable, std::span<const Literal> arguments) {
  std::vector<double> times;
  const Stopwatch total;
  while (times.empty() ||
         (total.milliseconds() < kTimingMilliseconds && times.size() < kMostTimedRuns)) {
    const Stopwatch one;
    executable.run(arguments);
    times.push_back(one.milliseconds());
  }
  std::ranges::sort(times);
  fmt::print("run: {:.4f} ms (median of {}; fastest {:.4f} ms)\n", times[times.size() / 2],
             times.size(), times[0]);
}

void check_results(const std::vector<Literal>& got, const std::vector<Literal>& expected,
                   std::optional<double> tolerance) {
  bool all_agree = true;
  for (size_t i = 0; i < got.size(); ++i) {
    const auto [count, error] = measure_difference(got[i], expected[i]);
    const double allowed = tolerance.value_or(default_tolerance(got[i].type()));
    if (count == 0) {
      fmt::print("check: result {} has the same bits as the evaluator's\n", i);
      continue;
    }
    fmt::print(
        "check: result {} differs in {} of {} elements; the error is {:.2g} and {:.2g} is "
        "allowed\n",
        i, count, got[i].size(), error, allowed);
    all_agree = all_agree && error <= allowed;
  }
  if (!all_agree) throw Error("the results differ from the evaluator's");
}

}  // namespace

void execute(const RunCommand& command) {
  std::unique_ptr<Module> module = read_program(command.program);
  // Files and the terminal hold extended types as their physical arrays.
  if (has_extended_signature(*module->entry)) make_physical(*module);
  check_output_paths(command.outputs, module->entry->root->shape);
  const std::vector<Literal> arguments =
      gather_arguments(*module->entry, command.inputs, command.seed);
  const auto reference =
      command.check ? compile(module->clone(), {.backend = "reference"}) : nullptr;

  const Stopwatch compiling;
  const auto executable = compile(std::move(module), {.backend = command.backend});
  const double compile_milliseconds = compiling.milliseconds();
  const std::vector<Literal> results = arrays_of(executable->run(arguments));

  if (command.outputs.empty()) {
    print_results(results, command.full);
  } else {
    save_results(results, command.outputs);
  }
  if (command.time) {
    fmt::print("compile: {:.1f} ms\n", compile_milliseconds);
    print_run_time(*executable, arguments);
  }
  if (reference) check_results(results, arrays_of(reference->run(arguments)), command.tolerance);
}

}  // namespace ulpine::cli
