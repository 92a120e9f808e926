#include "ulpine/hlo/rewrite.h"

#include <algorithm>
#include <span>

namespace ulpine {
namespace {

// One pass over a computation. The builder appends, so the right order is gathered on the side and
// imposed at the end. A sweep that changes nothing allocates nothing.
class Sweep {
 public:
  explicit Sweep(Computation& computation)
      : computation_(&computation), original_size_(computation.size()) {}

  bool run(const Rewriter& rewriter) {
    Builder builder(*computation_);
    for (int64_t id = 0; id < original_size_; ++id) {
      Instruction& op = *computation_->instructions()[id];
      if (started()) redirect(op);
      const int64_t first_new = computation_->size();
      builder.set_origin(&op);
      Instruction* replacement = rewriter(builder, op);
      if (!started() && replacement == nullptr && computation_->size() == first_new) continue;
      if (!started()) start(id);
      place(op, replacement, first_new);
    }
    if (started()) finish();
    return changed_;
  }

 private:
  bool started() const { return !replacements_.empty(); }

  void start(int64_t id) {
    replacements_.resize(original_size_);
    order_.assign(computation_->instructions().begin(), computation_->instructions().begin() + id);
  }

  Instruction* current(Instruction* op) const {
    const bool replaced = op->id < original_size_ && replacements_[op->id] != nullptr;
    return replaced ? replacements_[op->id] : op;
  }

  void redirect(Instruction& op) const {
    for (Instruction*& operand : op.operands) operand = current(operand);
    for (Instruction*& before : op.control_predecessors) before = current(before);
  }

  void place(Instruction& op, Instruction* replacement, int64_t first_new) {
    const auto built = std::span(computation_->instructions()).subspan(first_new);
    // A rewriter may wrap the instruction instead of dropping it.
    const auto first_user = std::ranges::find_if(built, [&](const Instruction* user) {
      return std::ranges::find(user->operands, &op) != user->operands.end();
    });
    const bool stays = replacement == nullptr || replacement == &op || op.is(Op::parameter) ||
                       first_user != built.end();
    order_.insert(order_.end(), built.begin(), first_user);
    if (stays) order_.push_back(&op);
    order_.insert(order_.end(), first_user, built.end());
    if (replacement == nullptr) return;
    changed_ = true;
    replacements_[op.id] = replacement;
    // An older replacement has already run, so it cannot wait for anything more.
    if (!stays && replacement->id >= first_new) {
      replacement->control_predecessors =
          joined(std::move(op.control_predecessors), replacement->control_predecessors);
    }
  }

  void finish() {
    if (computation_->root != nullptr) computation_->root = current(computation_->root);
    computation_->reorder(std::move(order_));
    remove_dead_code(*computation_);
  }

  Computation* computation_;
  int64_t original_size_;
  Instructions replacements_;  // By id.
  Instructions order_;
  bool changed_ = false;
};

}  // namespace

bool rewrite(Computation& computation, const Rewriter& rewriter) {
  return Sweep(computation).run(rewriter);
}

bool rewrite(Module& module, const Rewriter& rewriter) {
  bool changed = false;
  for (Computation* computation : module.computations()) changed |= rewrite(*computation, rewriter);
  return changed;
}

bool remove_dead_code(Computation& computation) {
  std::vector<bool> live(computation.size());
  int64_t live_count = 0;
  for (int64_t id = computation.size() - 1; id >= 0; --id) {
    const Instruction* op = computation.instructions()[id];
    live[id] = live[id] || op == computation.root || op->is(Op::parameter) || op->has_side_effect();
    if (!live[id]) continue;
    ++live_count;
    for (const Instruction* operand : op->operands) live[operand->id] = true;
    for (const Instruction* before : op->control_predecessors) live[before->id] = true;
  }
  if (live_count == computation.size()) return false;
  Instructions order = computation.instructions();
  std::erase_if(order, [&](const Instruction* op) { return !live[op->id]; });
  computation.reorder(std::move(order));
  return true;
}

std::vector<Instructions> find_users(const Computation& computation) {
  std::vector<Instructions> users(computation.size());
  for (Instruction* op : computation.instructions()) {
    for (const Instruction* operand : op->operands) {
      Instructions& list = users[operand->id];
      if (list.empty() || list.back() != op) list.push_back(op);
    }
  }
  return users;
}

}  // namespace ulpine
