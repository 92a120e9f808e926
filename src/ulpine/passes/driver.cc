#include "ulpine/passes/driver.h"

#include <algorithm>
#include <atomic>
#include <cctype>
#include <chrono>

#include "ulpine/hlo/text.h"
#include "ulpine/hlo/verifier.h"
#include "ulpine/support/dump.h"

namespace ulpine {
namespace {

std::atomic<int> modules_driven = 0;

// A module's name is the user's text, so it must not steer the path.
std::string file_name_part(std::string name) {
  name.resize(std::min<size_t>(name.size(), 100));
  std::ranges::replace_if(name, [](unsigned char c) { return !std::isalnum(c); }, '_');
  return name;
}

}  // namespace

PassDriver::PassDriver(Module& module, const Flags& flags)
    : module_(module), flags_(flags), module_number_(modules_driven++) {
  dump("input");
}

bool PassDriver::run(std::span<const Pass> passes) {
  bool changed = false;
  for (const Pass& pass : passes) {
    if (std::ranges::count(flags_.disable_passes, pass.name) == 0) changed |= run_one(pass);
  }
  return changed;
}

bool PassDriver::run_one(const Pass& pass) {
  const auto start = std::chrono::steady_clock::now();
  const bool changed = pass.run(module_);
  if (flags_.time_passes) {
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    fmt::print(stderr, "{}: {:<28}{:10.1f} us{}\n", module_.name, pass.name, time.count(),
               changed ? "  changed" : "");
  }
  // The dump comes first, so that a broken module can be read.
  if (changed) dump(pass.name);
  if (flags_.verify) verify_after(pass);
  return changed;
}

void PassDriver::verify_after(const Pass& pass) const {
  try {
    verify(module_);
  } catch (const Error& error) {
    throw InternalError("the pass {} broke the module: {}", pass.name, error.what());
  }
}

void PassDriver::dump(std::string_view stage) {
  if (flags_.dump_dir.empty()) return;
  const std::string name = fmt::format("{:04}.{}.{:02}.{}.hlo", module_number_,
                                       file_name_part(module_.name), stage_number_++, stage);
  write_dump(flags_.dump_dir, name, to_string(module_));
}

}  // namespace ulpine
