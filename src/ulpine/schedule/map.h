// A stage with no hero: its results are expressions, stored position by position.
#pragma once

#include "ulpine/schedule/stage.h"

namespace ulpine {

// Returns whether it reads and writes each position only once.
bool emit_map(Stage& stage, const Work& work);

}  // namespace ulpine
