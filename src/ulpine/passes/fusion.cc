#include "ulpine/passes/fusion.h"

#include <unordered_set>

#include "ulpine/passes/fusion/kernel_forms.h"
#include "ulpine/passes/fusion/outline.h"
#include "ulpine/passes/fusion/row_groups.h"
#include "ulpine/passes/fusion/stages.h"
#include "ulpine/passes/fusion/tables.h"

namespace ulpine {

bool is_fusible(const Instruction& op) {
  if (op.type().is_complex()) return false;
  // A change of width leaves the bytes as they are, so the runtime only renames them.
  if (op.is(Op::bitcast_convert)) {
    const ElementType from = op.operand(0)->type();
    return from.storage_bits() == op.type().storage_bits() && !from.is_complex();
  }
  const OpKind kind = kind_of(op.op);
  return is_elementwise(op.op) || kind == OpKind::movement || kind == OpKind::accumulate ||
         op.is(Op::iota) || op.is(Op::map);
}

bool fuse(Module& module, DotUnits units) {
  bool changed = false;
  std::vector<Computation*> pending = {module.entry};
  std::unordered_set<const Computation*> seen;
  while (!pending.empty()) {
    Computation& computation = *pending.back();
    pending.pop_back();
    if (!seen.insert(&computation).second) continue;

    tabulate_chains(computation);
    rewrite_to_kernel_forms(computation, units);
    const std::vector<Cluster> stages = find_stages(computation);
    changed |= !stages.empty();
    outline(computation, stages);
    outline(computation, find_row_groups(computation));
    for (const Instruction* op : computation.instructions()) {
      if (op->is(Op::while_) || op->is(Op::conditional))
        pending = joined(std::move(pending), op->called);
    }
  }
  return changed;
}

}  // namespace ulpine
