// The passes of LLVM's code generator that ulpine leaves out.
#pragma once

#include <string_view>

namespace ulpine::codegen {

// `name` is as llc spells it. A pass that is not known here runs.
bool is_skipped_pass(std::string_view name);

}  // namespace ulpine::codegen
