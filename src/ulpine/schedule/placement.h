// The heroes that write to places of their own choosing: scatter, dynamic-update-slice and
// concatenate. The first two change a result that already holds their first operands.
#pragma once

#include "ulpine/schedule/stage.h"

namespace ulpine {

// Updates that may meet are made by one thread, in the order of the indices, so results repeat
// exactly.
void emit_scatter(Stage& stage, const Work& work);
void emit_update_slice(Stage& stage, const Work& work);
// One operand of a concatenate.
void emit_piece(Stage& stage, int64_t number, const Work& work);

}  // namespace ulpine
