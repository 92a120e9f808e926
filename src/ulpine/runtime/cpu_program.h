// A module made ready to run on this CPU: lowered, planned and loaded.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ulpine/array/literal.h"
#include "ulpine/hlo/module.h"
#include "ulpine/runtime/arena.h"
#include "ulpine/runtime/program.h"

namespace ulpine {

// optimize_for_cpu, for this one.
void optimize_for_host(Module& module);

class CpuProgram {
 public:
  // For a module that optimize_for_host has run on. The program does not refer to it.
  explicit CpuProgram(const Module& module);

  int64_t temporary_bytes() const { return arena_.bytes; }

  // The arguments are row-major and match the parameters. Any number of threads may run at once.
  Literal run(std::span<const Literal> arguments, std::span<const int64_t> donated) const;

 private:
  class Frame;

  Program program_;
  Arena arena_;
  Shape result_shape_;
  std::vector<Shape> result_leaves_;  // Row-major.
};

}  // namespace ulpine
