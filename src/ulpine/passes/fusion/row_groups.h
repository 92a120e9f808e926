// The second level of fusion: stages that run together on a few rows at a time.
//
// Cut every array into the same number of equal runs, its rows. If each row of a stage needs only
// the same row of the stages before it, then what passes between them never leaves the cache.
// Softmax, norms and block quantization read memory once this way.
#pragma once

#include <vector>

#include "ulpine/hlo/module.h"
#include "ulpine/passes/fusion/outline.h"

namespace ulpine {

inline constexpr std::string_view kRowGroupKind = "kCustom";

// Groups of the stage fusions in `computation`, with their get-tuple-elements.
std::vector<Cluster> find_row_groups(const Computation& computation);

// The number of rows of a fusion that was made from such a group.
int64_t rows_of(const Instruction& group);

// The size of the largest array that a stage runs over.
int64_t extent_of(const Instruction& stage);

}  // namespace ulpine
