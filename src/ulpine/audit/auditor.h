// Audits: what happens to each op of a program when it runs in other formats.
#pragma once

#include "ulpine/api/executable.h"
#include "ulpine/audit/report.h"
#include "ulpine/passes/format_policy.h"

namespace ulpine::audit {

// Compiled once, for any arguments. Threads may share it.
class Auditor {
 public:
  Auditor(std::unique_ptr<Module> module, const FormatPolicy& policy);

  const Executable& executable() const { return *executable_; }
  // Takes the program's own arguments.
  Report run(std::span<const Literal> arguments, const RunOptions& options = {}) const;

 private:
  Report blank_;
  std::unique_ptr<Executable> executable_;
};

}  // namespace ulpine::audit
