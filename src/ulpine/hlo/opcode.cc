#include "ulpine/hlo/opcode.h"

#include <array>
#include <unordered_map>

namespace ulpine {
namespace {

struct OpRow {
  Op op;
  std::string_view name;
  int arity;
  OpKind kind;
};

constexpr std::array op_rows = {
#define ULPINE_ROW(op, name, arity, kind) OpRow{Op::op, name, arity, OpKind::kind},
    ULPINE_OPS(ULPINE_ROW)
#undef ULPINE_ROW
};

const OpRow& row_of(Op op) { return op_rows[static_cast<size_t>(op)]; }

}  // namespace

std::string_view to_string(Op op) { return row_of(op).name; }

std::optional<Op> parse_op(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, Op> result;
    for (const OpRow& row : op_rows) result.emplace(row.name, row.op);
    return result;
  }();
  const auto found = by_name.find(name);
  if (found == by_name.end()) return std::nullopt;
  return found->second;
}

OpKind kind_of(Op op) { return row_of(op).kind; }

std::optional<int> arity_of(Op op) {
  if (row_of(op).arity < 0) return std::nullopt;
  return row_of(op).arity;
}

}  // namespace ulpine
