// The report as a table for a terminal.
#include <algorithm>
#include <array>

#include "ulpine/audit/report.h"

namespace ulpine::audit {
namespace {

using TableRow = std::array<std::string, 11>;
constexpr size_t kFirstNumberColumn = 4, kLastNumberColumn = 9;

// A terminal would obey the control characters in a name, those beyond ASCII too.
std::string without_controls(std::string text) {
  for (size_t i = 0; i < text.size(); ++i) {
    const auto c = static_cast<unsigned char>(text[i]);
    const bool is_wide_control = c == 0xc2 && (text[i + 1] & 0xe0) == 0x80;
    if (c < ' ' || c == 0x7f || is_wide_control) text.replace(i, is_wide_control ? 2 : 1, "?");
  }
  return text;
}

TableRow table_row(const OpReport& op) {
  return {std::string(op.fault ? to_string(*op.fault) : "-"),
          without_controls(op.op) + (op.backward ? " (grad)" : ""),
          without_controls(op.place()),
          to_string(op.format),
          range_text(op),
          std::to_string(op.overflows),
          std::to_string(op.underflows),
          std::to_string(op.new_nans),
          error_text(op.own_error),
          error_text(op.total_error),
          without_controls(op.scope)};
}

std::vector<const OpReport*> ops_to_list(const Report& report, int64_t max_rows) {
  std::vector<const OpReport*> ops;
  for (const OpReport& op : report.ops) ops.push_back(&op);
  if (std::ssize(ops) <= max_rows) return ops;
  std::ranges::sort(ops.begin() + report.fault_count(), ops.end(), {},
                    [](const OpReport* op) { return std::pair(-op->own_error, op->position); });
  ops.resize(std::max<int64_t>(max_rows, 0));
  return ops;
}

std::string aligned_rows(const std::vector<TableRow>& rows) {
  std::array<size_t, std::tuple_size_v<TableRow>> widths{};
  for (const TableRow& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const TableRow& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const bool is_number = i >= kFirstNumberColumn && i <= kLastNumberColumn;
      text += is_number ? fmt::format("{:>{}}  ", row[i], widths[i])
                        : fmt::format("{:<{}}  ", row[i], widths[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace

std::string to_table(const Report& report, int64_t max_rows) {
  std::vector<TableRow> rows = {{"fault", "op", "source", "format", "range", "over", "under", "NaN",
                                 "own error", "so far", "scope"}};
  const std::vector<const OpReport*> listed = ops_to_list(report, max_rows);
  for (const OpReport* op : listed) rows.push_back(table_row(*op));
  std::string text = fmt::format("Audit of {} in {}\n{}\n\n{}", without_controls(report.program),
                                 without_controls(report.policy),
                                 without_controls(report.verdict()), aligned_rows(rows));
  if (listed.size() < report.ops.size()) {
    text += fmt::format("... and {} more. Faults come first, then the largest own errors.\n",
                        report.ops.size() - listed.size());
  }
  if (!report.results.empty()) {
    text += fmt::format("\nError in the results: {}\n", error_text(report.result_error()));
  }
  return text;
}

}  // namespace ulpine::audit
