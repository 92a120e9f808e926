// The first level of fusion: which values reach memory, and which are computed where they are used.
//
// A stage is one loop nest. Its results have one size and are stored position by position. It has
// at most one hero, an op that dictates the loops. All its other ops are expressions: they give an
// element at any position, from elements of their operands.
#pragma once

#include <vector>

#include "ulpine/hlo/module.h"
#include "ulpine/passes/fusion/outline.h"

namespace ulpine {

inline constexpr std::string_view kStageKind = "kLoop";

// A reduce, reduce-window, contraction, scatter, dynamic-update-slice or large concatenate.
bool is_hero(const Instruction& op);

// A known factor of a scalar integer. Stages compute such an op themselves, and so can tell that a
// block which starts there starts on a whole byte.
int64_t index_factor(const Instruction& op);

// Whether each position of `op` reads the same row-major position of every operand but scalars.
bool keeps_positions(const Instruction& op);

// Puts every fusible instruction that is needed into one stage or more.
std::vector<Cluster> find_stages(const Computation& computation);

}  // namespace ulpine
