// Runs passes, and lets the ULPINE_* flags look between them.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "ulpine/hlo/module.h"
#include "ulpine/support/flags.h"

namespace ulpine {

struct Pass {
  std::string_view name;
  std::function<bool(Module&)> run;  // Returns whether it changed anything.
};

// Takes one module through passes. As `flags` asks, it skips passes, times them, dumps the module
// after each change, and throws InternalError naming a pass that leaves the module invalid.
class PassDriver {
 public:
  explicit PassDriver(Module& module, const Flags& flags = ulpine::flags());

  // Returns whether any pass changed the module.
  bool run(std::span<const Pass> passes);

 private:
  bool run_one(const Pass& pass);
  void verify_after(const Pass& pass) const;
  void dump(std::string_view stage);

  Module& module_;
  const Flags& flags_;
  int module_number_;  // Tells apart the dumps of modules with one name.
  int stage_number_ = 0;
};

}  // namespace ulpine
