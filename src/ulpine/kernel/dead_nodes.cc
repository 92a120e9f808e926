#include "ulpine/kernel/dead_nodes.h"

namespace ulpine::kernel {
namespace {

bool is_observable(Opcode opcode) {
  return opcode == Opcode::store || opcode == Opcode::scatter || opcode == Opcode::prefetch ||
         opcode == Opcode::invoke || opcode == Opcode::exit_if;
}

std::vector<bool> find_live(std::span<const Node> nodes, std::span<const NodeId> order) {
  // Beyond its operands a node needs the region that holds it, a region needs its markers, and a
  // variable needs its writes.
  std::vector<NodeId> holder(nodes.size(), kNoNode);
  std::vector<std::vector<NodeId>> parts(nodes.size());
  std::vector<NodeId> regions = {kNoNode};
  std::vector<NodeId> pending;
  for (const NodeId id : order) {
    const Opcode opcode = nodes[id].opcode;
    holder[id] = regions.back();
    if (is_observable(opcode)) pending.push_back(id);
    if (opcode == Opcode::write) parts[nodes[id].operands[0]].push_back(id);
    if (opcode == Opcode::otherwise || opcode == Opcode::close) parts[regions.back()].push_back(id);
    if (opcode == Opcode::close) regions.pop_back();
    if (opens_region(opcode)) regions.push_back(id);
  }

  std::vector<bool> live(nodes.size());
  while (!pending.empty()) {
    const NodeId id = pending.back();
    pending.pop_back();
    if (id == kNoNode || live[id]) continue;
    live[id] = true;
    pending.push_back(holder[id]);
    pending.insert(pending.end(), nodes[id].operands.begin(), nodes[id].operands.end());
    pending.insert(pending.end(), parts[id].begin(), parts[id].end());
  }
  return live;
}

}  // namespace

std::vector<Node> live_nodes(std::span<const Node> nodes, std::span<const NodeId> order) {
  const std::vector<bool> live = find_live(nodes, order);
  std::vector<NodeId> renumbered(nodes.size(), kNoNode);
  std::vector<Node> result;
  for (const NodeId id : order) {
    if (!live[id]) continue;
    renumbered[id] = static_cast<NodeId>(result.size());
    for (NodeId& operand : result.emplace_back(nodes[id]).operands) {
      if (operand != kNoNode) operand = renumbered[operand];
    }
  }
  return result;
}

}  // namespace ulpine::kernel
