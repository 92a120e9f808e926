// NumPy's .npy files.
#pragma once

#include <optional>
#include <string>

#include "ulpine/array/literal.h"

namespace ulpine {

// Reads either order and either endianness into new memory. NumPy saves ml_dtypes arrays as untyped
// bytes; those are read as `untyped`, or without it as bf16 if each takes two bytes.
Literal read_npy(const std::string& path, std::optional<ElementType> untyped = std::nullopt);

// Replaces `path` atomically. A type that NumPy lacks is saved as NumPy saves those of ml_dtypes:
// untyped, with at least a byte for each element.
void write_npy(const std::string& path, const Literal& array);

}  // namespace ulpine
