// Dead code elimination for the kernel IR.
#pragma once

#include <span>
#include <vector>

#include "ulpine/kernel/ir.h"

namespace ulpine::kernel {

// Those of `nodes` that some write to memory needs, arranged as in `order` and renumbered.
std::vector<Node> live_nodes(std::span<const Node> nodes, std::span<const NodeId> order);

}  // namespace ulpine::kernel
