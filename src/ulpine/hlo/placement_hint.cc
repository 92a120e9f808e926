#include "ulpine/hlo/placement_hint.h"

#include <algorithm>

namespace ulpine {

bool is_placement_hint(const Instruction& op) {
  constexpr std::string_view kHints[] = {"Sharding",
                                         "SPMDFullToShardShape",
                                         "SPMDShardToFullShape",
                                         "xla.sdy.FuncResultSharding",
                                         "xla.sdy.GlobalToLocalShape",
                                         "xla.sdy.LocalToGlobalShape",
                                         "xla.sdy.PropagationBarrier",
                                         "xla.sdy.ShardingGroup",
                                         "LayoutConstraint",
                                         "annotate_device_placement",
                                         "MoveToHost",
                                         "MoveToDevice"};
  if (!op.is(Op::custom_call)) return false;
  if (std::ranges::count(kHints, op.attrs<CustomCallAttrs>().target) == 0) return false;
  if (op.operands.size() == 1 && op.operand(0)->shape == op.shape) return true;
  const std::vector<Shape>& results = op.shape.elements();
  return op.shape.is_tuple() &&
         (results.empty() || std::ranges::equal(op.operands, results, {}, &Instruction::shape));
}

}  // namespace ulpine
