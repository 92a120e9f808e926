// Which arguments a module's header says that its caller gives up.
#pragma once

#include <vector>

#include "ulpine/hlo/module.h"

namespace ulpine {

// A part of an argument. `path` leads into a tuple, and is empty for an array.
struct ParameterPart {
  int64_t parameter = 0;
  Dims path;
  bool operator==(const ParameterPart&) const = default;
};

// A part of the result that may take over the memory of an argument.
struct OutputAlias {
  Dims output_path;
  ParameterPart source;
  bool must_alias = false;
  bool operator==(const OutputAlias&) const = default;
};

struct Aliasing {
  std::vector<OutputAlias> aliases;   // input_output_alias
  std::vector<ParameterPart> donors;  // buffer_donor: given up for any use.

  // The numbers of the parameters in either list, ascending and each once.
  Dims donated_parameters() const;
};

// Throws InvalidInput if the header names a part that the entry computation lacks.
Aliasing read_aliasing(const Module& module);

}  // namespace ulpine
