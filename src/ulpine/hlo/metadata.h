// What an instruction's metadata says about where in the user's program it came from.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "ulpine/hlo/module.h"

namespace ulpine {

// Such as "jit(f)/transpose(jvp(norm))/mul": the scopes around an op, then the op. May be empty.
std::string op_name_of(const Instruction& op);
// Replaces all of the metadata.
void set_op_name(Instruction& op, std::string_view name);

// The scopes in an op's name, without what JAX's transformations and loops add: "f/norm".
std::string scope_in(std::string_view op_name);

// Finds source lines, which metadata gives directly or through the module's stack frame tables.
class SourceLines {
 public:
  explicit SourceLines(const Module& module);
  Location of(const Instruction& op) const;  // Unknown if its metadata names none.

 private:
  std::unordered_map<int64_t, Location> frames_;
};

}  // namespace ulpine
