#include "ulpine/audit/report.h"

#include <algorithm>
#include <cmath>

#include "ulpine/support/error.h"

namespace ulpine::audit {
namespace {

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace

std::string_view to_string(Fault fault) {
  switch (fault) {
    case Fault::overflow: return "overflow";
    case Fault::new_nan: return "new NaN";
    case Fault::underflow: return "underflow";
    case Fault::lost_update: return "lost update";
  }
  throw InternalError("a fault has no name");
}

std::string error_text(double error) {
  return error == 0 || std::isinf(error) ? fmt::format("{}", error) : fmt::format("{:.1e}", error);
}

std::string range_text(const OpReport& op) {
  return std::isnan(op.min) ? "none" : fmt::format("{:.3g} to {:.3g}", op.min, op.max);
}

std::string OpReport::place() const {
  return line == 0 ? "unknown" : fmt::format("{}:{}", file.substr(file.rfind('/') + 1), line);
}

std::string OpReport::explanation() const {
  if (!fault) return "";
  switch (*fault) {
    case Fault::overflow:
      return fmt::format("{} passed the largest {}, {:g}", counted(overflows, "value"), format,
                         format.element.max_finite());
    case Fault::new_nan:
      return fmt::format("{} became NaN in {}", counted(new_nans, "value"), format);
    case Fault::underflow:
      return fmt::format("{} fell to zero in {}, which changed the result by {:.0f}%",
                         counted(underflows, "value"), format, 100 * own_error);
    case Fault::lost_update:
      return fmt::format("{} of {} did not change the value in {}", lost_updates,
                         counted(updates, "update"), format);
  }
  throw InternalError("a fault has no explanation");
}

int64_t Report::fault_count() const {
  return std::ranges::count_if(ops, [](const OpReport& op) { return op.fault.has_value(); });
}

double Report::result_error() const {
  double largest = 0;
  for (const ResultReport& result : results) largest = std::max(largest, result.error);
  return largest;
}

std::string Report::verdict() const {
  const std::string audited = counted(std::ssize(ops), "op");
  if (fault_count() == 0) return fmt::format("No faults in {}.", audited);
  const OpReport& first = ops.front();
  return fmt::format("{} in {}. The first is {} at {}: {}.", counted(fault_count(), "fault"),
                     audited, first.op, first.place(), first.explanation());
}

}  // namespace ulpine::audit
