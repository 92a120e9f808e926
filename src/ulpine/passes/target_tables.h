// The text of the built-in targets' tables.
#pragma once

#include <span>
#include <string_view>

namespace ulpine {

struct TargetTable {
  std::string_view name;
  std::string_view text;
};

// The rules with which every table starts.
std::string_view base_target_rules();

std::span<const TargetTable> builtin_target_tables();

}  // namespace ulpine
