// sort and topk for compiled programs. See passes/sort_keys.h for the forms in which they arrive.
#pragma once

#include "ulpine/hlo/module.h"
#include "ulpine/host/host_call.h"

namespace ulpine {

// Any sort of real arrays with a legalized comparator. It is always stable.
HostFunction bind_sort(const Instruction& op);

// A topk for which is_word_topk holds.
HostFunction bind_topk(const Instruction& op);

}  // namespace ulpine
