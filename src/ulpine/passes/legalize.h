// Rewrites a program to use only the (op, type) pairs that a target runs natively.
#pragma once

#include <string>
#include <vector>

#include "ulpine/hlo/module.h"
#include "ulpine/passes/target.h"

namespace ulpine {

// Widens what the target lacks, between converts, and returns whether anything changed. Each op
// still rounds once; a sum accumulates wide and rounds at its end. Throws Unsupported, leaving the
// module as it was, if the target refuses an op.
bool legalize(Module& module, const Target& target);

// Converts both operands of each dot and convolution to its accumulator type, which becomes its
// result type too. A dot's `algorithm` can only widen that type, and is then dropped.
bool unify_dot_types(Module& module);

// The ops of one opcode and type that a target does not run natively.
struct Finding {
  Op op = Op::parameter;
  ElementType type;
  Verdict verdict;
  ElementType wide_type;  // If widened.
  int64_t count = 0;
  std::string first_name;
  Location first_location;
};

// What `legalize` would widen or refuse, in order of first appearance.
std::vector<Finding> report_legalization(const Module& module, const Target& target);

// The findings as a table for a terminal.
std::string format_findings(const std::vector<Finding>& findings, const Target& target);

}  // namespace ulpine
