// Makes programs work in place.
#pragma once

#include "ulpine/runtime/program.h"

namespace ulpine {

// Joins buffers that are never live at once: the two sides of a copy, which then goes away; a
// donated argument and its result; and a kernel's result and an operand that it may overwrite.
// Large copies that remain in loops are marked to swap where they can.
void coalesce_buffers(Program& program);

}  // namespace ulpine
