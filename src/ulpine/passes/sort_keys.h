// Turns sorting by keys into sorting of plain integers.
#pragma once

#include "ulpine/hlo/module.h"

namespace ulpine {

// Rewrites each topk, and each sort whose comparator orders by keys (see comparator.h). Keys become
// unsigned words with the element's position in their low bits. The words are sorted, and the
// operands gathered by the positions. All but the sorting itself is then ordinary, fusible HLO.
//
// The result is that of a stable sort. A comparator that meets a NaN without a total order is no
// order at all; such keys go where a total order would put them.
bool sort_by_keys(Module& module);

// An ascending sort of one u32 or u64 operand along its last dimension.
bool is_word_sort(const Instruction& op);

// A topk of the least few from long rows of u32.
bool is_word_topk(const Instruction& op);

}  // namespace ulpine
