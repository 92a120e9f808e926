#include "ulpine/runtime/instruction_order.h"

#include <set>
#include <utility>
#include <vector>

namespace ulpine {
namespace {

using UpdatedOperands = std::function<Instructions(const Instruction&)>;

// For each instruction, by id, those that must run after it, with repeats.
std::vector<std::vector<int>> find_successors(const Computation& computation) {
  std::vector<std::vector<int>> successors(computation.size());
  const Instruction* last_effect = nullptr;
  for (const Instruction* op : computation.instructions()) {
    for (const Instruction* earlier : joined(op->operands, op->control_predecessors)) {
      successors[earlier->id].push_back(op->id);
    }
    if (!op->has_side_effect()) continue;
    if (last_effect != nullptr) successors[last_effect->id].push_back(op->id);
    last_effect = op;
  }
  return successors;
}

// Counts the reads of each array that are still to come, seeing through views. An update is no
// such read: of two updates one must copy, and waiting would only keep its other operands alive.
class PendingReads {
 public:
  PendingReads(const Computation& computation, const UpdatedOperands& updated_operands)
      : updated_operands_(updated_operands), reads_(computation.size()) {
    for (const Instruction* op : computation.instructions()) {
      array_.push_back(is_view(*op) ? array_[op->operand(0)->id] : op->id);
      for (const int array : arrays_read_by(*op)) ++reads_[array];
    }
  }

  int array_of(const Instruction& op) const { return array_[op.id]; }
  bool has_readers(int array) const { return reads_[array] > 0; }

  // Returns the arrays that are left with no reader.
  std::vector<int> finish(const Instruction& op) {
    std::vector<int> arrays;
    for (const int array : arrays_read_by(op)) {
      if (--reads_[array] == 0) arrays.push_back(array);
    }
    return arrays;
  }

 private:
  std::set<int> arrays_read_by(const Instruction& op) const {
    std::set<int> arrays;
    if (is_view(op)) return arrays;
    for (const Instruction* operand : op.operands) arrays.insert(array_of(*operand));
    for (const Instruction* operand : updated_operands_(op)) arrays.erase(array_of(*operand));
    return arrays;
  }

  const UpdatedOperands& updated_operands_;
  std::vector<int> array_, reads_;
};

}  // namespace

bool is_view(const Instruction& op) { return op.is(Op::reshape) || op.is(Op::bitcast_convert); }

Instructions order_for_updates(
    const Computation& computation,
    const std::function<Instructions(const Instruction&)>& updated_operands) {
  const Instructions& ops = computation.instructions();
  const std::vector<std::vector<int>> successors = find_successors(computation);
  std::vector<int> blockers(ops.size());
  for (const std::vector<int>& later : successors) {
    for (const int id : later) ++blockers[id];
  }

  PendingReads reads(computation, updated_operands);
  std::set<std::pair<bool, int>> ready;  // Whether it would rather wait, and its id.
  std::vector<std::vector<int>> waiting_for(ops.size());
  const auto offer = [&](int id) {
    for (const Instruction* operand : updated_operands(*ops[id])) {
      const int array = reads.array_of(*operand);
      if (!reads.has_readers(array)) continue;
      waiting_for[array].push_back(id);
      return ready.insert({true, id});
    }
    return ready.insert({false, id});
  };
  for (const Instruction* op : ops) {
    if (blockers[op->id] == 0) offer(op->id);
  }

  Instructions order;
  while (!ready.empty()) {
    Instruction* op = order.emplace_back(ops[ready.extract(ready.begin()).value().second]);
    for (const int array : reads.finish(*op)) {
      for (const int id : waiting_for[array]) {
        if (ready.erase({true, id}) != 0) offer(id);
      }
    }
    for (const int id : successors[op->id]) {
      if (--blockers[id] == 0) offer(id);
    }
  }
  return order;
}

}  // namespace ulpine
