#include "ulpine/support/error.h"

namespace ulpine {

std::string Error::describe(const Location& where, fmt::string_view format, fmt::format_args args) {
  std::string cause = fmt::vformat(format, args);
  if (where.line == 0) return cause;
  const std::string file = where.file ? *where.file + ":" : "";
  return fmt::format("{}{}:{}: {}", file, where.line, where.column, cause);
}

}  // namespace ulpine
