// StableHLO portable artifacts, which is what PJRT clients send, as HLO.
//
// Reading them here instead of through jaxlib's converter saves 2 ms and 30 us an op, and keeps
// every bit: that converter folds constants with its own rounding, and aborts on float6 ones.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ulpine/hlo/module.h"

namespace ulpine::stablehlo {

// A parameter or a result of the main function.
struct Port {
  Shape shape;
  std::string memory_kind;  // Empty if none is given.
  bool donated = false;
  std::optional<int64_t> reused_by;  // The result that should take a donated parameter's memory.
  Annotations annotations;           // sharding and frontend_attributes, as in HLO text.
};

struct Imported {
  // The entry's root is a tuple, unless there is exactly one result.
  std::unique_ptr<Module> module;
  std::vector<Port> parameters;
  std::vector<Port> results;
};

// Throws InvalidInput on damage, and Unsupported for an op or a type that ulpine lacks. Errors
// and instructions carry the source positions that the program gives.
Imported import_bytecode(std::string_view bytes);

}  // namespace ulpine::stablehlo
