// Shapes and literals in HLO text.
#pragma once

#include <string>

#include "ulpine/array/literal.h"
#include "ulpine/hlo/scanner.h"

namespace ulpine {

// How deeply tuples may nest. The layers below recurse that far.
inline constexpr int kMaxTupleDepth = 64;

bool next_is_shape(Scanner scanner);
Shape read_shape(Scanner& scanner);
// With its layout, unless that is the default.
std::string shape_text(const Shape& shape);

// The elements of an array in nested braces. Each is rounded once from its decimal digits.
Literal read_array(Scanner& scanner, const Shape& shape);
// Text from which every bit can be read back. An array's dimension that is longer than twice
// `edge` shows only that many items at each end.
std::string literal_text(const Literal& literal, int64_t edge = INT64_MAX / 2);
// The element at a position in memory order.
std::string element_text(const Literal& array, int64_t position);

}  // namespace ulpine
