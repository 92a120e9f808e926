// Removes what tells XLA how to run a program but does not affect what it computes.
#pragma once

#include "ulpine/hlo/builder.h"

namespace ulpine {

// Whether it is a custom-call that says where values live, and on one device passes them through.
bool is_placement_hint(const Instruction& op);

// Spells each bitcast as transposes and a reshape, then makes every layout row-major. It also drops
// control edges: side effects run in list order, which no pass changes. It must run before any pass
// that could hand a bitcast an operand with another layout.
bool normalize_layouts(Module& module);

// Removes copies, domains, dependencies and placement hints, folds get-dimension-size, and sorts
// each broadcast's dimensions. In a program for one device it removes collectives too.
bool remove_annotation_ops(Module& module);

// Removes each opt-barrier. Until then they keep rematerialized values from being shared.
bool remove_barriers(Module& module);

// Makes each op that reads or produces an array with no elements into one that does not.
bool remove_empty_arrays(Module& module);

}  // namespace ulpine
