#include "ulpine/audit/auditor.h"

#include <algorithm>
#include <tuple>

#include "ulpine/audit/instrument.h"
#include "ulpine/audit/probe.h"
#include "ulpine/support/float_mode.h"

namespace ulpine::audit {

Auditor::Auditor(std::unique_ptr<Module> module, const FormatPolicy& policy) {
  const DefaultFloatMode mode;
  blank_ = instrument(*module, policy);
  executable_ = compile(std::move(module));
}

Report Auditor::run(std::span<const Literal> arguments, const RunOptions& options) const {
  const Literal outputs = executable_->run(arguments, options);
  auto next = outputs.elements().begin();
  Report report = blank_;
  std::vector<double> broke_at;
  for (OpReport& op : report.ops) {
    broke_at.push_back(read_record(next[0], next[1], op));
    next += 2;
  }
  for (ResultReport& result : report.results) result.error = read_error(*next++);
  std::ranges::sort(report.ops, {}, [&](const OpReport& op) {
    return std::tuple(!op.fault, op.fault ? broke_at[op.position] : 0, op.position);
  });
  return report;
}

}  // namespace ulpine::audit
