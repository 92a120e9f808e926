// HLO text, as XLA and JAX print it.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "ulpine/hlo/module.h"

namespace ulpine {

// Parses and verifies. Errors give `file_name`, line and column. A bare list of instructions is
// read as an entry computation.
std::unique_ptr<Module> parse_hlo(std::string_view text, std::string_view file_name = "<hlo>");

// Text that parses back to the same module.
std::string to_string(const Module& module);

}  // namespace ulpine
