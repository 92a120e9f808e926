#include "ulpine/audit/updates.h"

namespace ulpine::audit {
namespace {

bool picks_from_first_operand(const Instruction& op) {
  return op.is(Op::reshape) || op.is(Op::transpose) || op.is(Op::slice) || op.is(Op::copy) ||
         op.is(Op::dynamic_slice) || op.is(Op::gather);
}

// By id, the one array from which each value's elements follow one by one. Null for a constant.
std::vector<const Instruction*> find_sole_sources(const Computation& computation) {
  std::vector<const Instruction*> sources;
  for (const Instruction* op : computation.instructions()) {
    const Instruction* source = op;
    if (op->is(Op::constant)) {
      source = nullptr;
    } else if (picks_from_first_operand(*op)) {
      source = sources[op->operand(0)->id];
    } else if (is_elementwise(op->op) || op->is(Op::broadcast)) {
      source = nullptr;
      for (const Instruction* operand : op->operands) {
        const Instruction* next = sources[operand->id];
        if (next == nullptr || next == source) continue;
        source = source == nullptr && !op->is(Op::broadcast) ? next : op;
      }
    }
    sources.push_back(source);
  }
  return sources;
}

// By id, whether each value reaches the root with no arithmetic on the way.
std::vector<bool> find_returned(const Computation& computation) {
  std::vector<bool> returned(computation.size());
  returned[computation.root->id] = true;
  for (int64_t id = computation.root->id; id >= 0; --id) {
    const Instruction& op = *computation.instructions()[id];
    const bool passes_on =
        op.is(Op::tuple) || op.is(Op::convert) || kind_of(op.op) == OpKind::movement;
    if (!returned[id] || !passes_on) continue;
    for (const Instruction* operand : op.operands) returned[operand->id] = true;
  }
  return returned;
}

bool is_computation_input(const Instruction* op) {
  while (op != nullptr && op->is(Op::get_tuple_element)) op = op->operand(0);
  return op != nullptr && op->is(Op::parameter);
}

}  // namespace

std::vector<Dims> find_updates(const Computation& computation) {
  const std::vector<const Instruction*> sources = find_sole_sources(computation);
  const std::vector<bool> returned = find_returned(computation);
  std::vector<Dims> updates(computation.size());
  for (const Instruction* op : computation.instructions()) {
    if (!op->is(Op::add) && !op->is(Op::subtract)) continue;
    if (!returned[op->id] && sources[op->id] != op) continue;
    // What is subtracted is never the weight.
    for (int64_t i = 0; i < (op->is(Op::add) ? 2 : 1); ++i) {
      if (is_computation_input(sources[op->operand(i)->id])) updates[op->id].push_back(i);
    }
  }
  return updates;
}

}  // namespace ulpine::audit
