// Random valid programs, with arguments on which their results are exactly defined.
#pragma once

#include "fuzz/programs/oracle.h"

namespace ulpine::fuzz {

struct Program {
  std::unique_ptr<Module> module = std::make_unique<Module>();
  Literals arguments;
};

const std::vector<Op>& all_ops();

// Most are small. Each has its own few types and its own taste in ops, so that rare neighbours
// and long chains of one kind are common.
Program generate_program(uint64_t seed);

}  // namespace ulpine::fuzz
