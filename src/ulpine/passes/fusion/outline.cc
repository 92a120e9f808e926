#include "ulpine/passes/fusion/outline.h"

#include <unordered_map>

#include "ulpine/hlo/rewrite.h"

namespace ulpine {
namespace {

class Outliner {
 public:
  explicit Outliner(Computation& computation)
      : computation_(computation), replacements_(computation.instructions()) {}

  void run(const std::vector<Cluster>& clusters) {
    std::vector<const Cluster*> placed(computation_.size());
    for (const Cluster& cluster : clusters) placed[cluster.place->id] = &cluster;
    const Instructions old = computation_.instructions();

    // A fusion may come earlier than its members did, but never before the sources.
    const auto is_given = [](const Instruction* op) {
      return op->is(Op::parameter) || op->is(Op::constant);
    };
    std::ranges::copy_if(old, std::back_inserter(order_), is_given);
    for (Instruction* op : old) {
      if (!is_given(op)) order_.push_back(op);
      if (placed[op->id] != nullptr) add_fusion(*placed[op->id]);
    }
    for (Instruction* op : order_) {
      for (Instruction*& operand : op->operands) operand = replacement(operand);
      // The order of the list now keeps what control edges asked for.
      op->control_predecessors.clear();
    }
    computation_.root = replacement(computation_.root);
    computation_.reorder(std::move(order_));
    remove_dead_code(computation_);
  }

 private:
  Instruction* replacement(Instruction* op) const {
    return op->id < std::ssize(replacements_) ? replacements_[op->id] : op;
  }

  // Copies the members into `body`, and returns the operands that its parameters stand for.
  static Instructions fill(Computation& body, const Cluster& cluster) {
    Builder b(body);
    Instructions operands;
    std::unordered_map<const Instruction*, Instruction*> inside;
    const auto parameter_for = [&](Instruction* outside) {
      operands.push_back(outside);
      return b.parameter(outside->shape);
    };
    for (const Instruction* member : cluster.members) {
      Instruction copy = *member;
      copy.control_predecessors.clear();
      for (int64_t i = 0; i < std::ssize(copy.operands); ++i) {
        Instruction*& operand = copy.operands[i];
        if (updates_operand(*member, i)) {
          operand = parameter_for(operand);
          continue;
        }
        Instruction*& known = inside[operand];
        if (known == nullptr) known = parameter_for(operand);
        operand = known;
      }
      inside[member] = body.append(std::move(copy));
    }
    Instructions results;
    for (const Instruction* result : cluster.results) results.push_back(inside.at(result));
    body.root = results.size() == 1 ? results[0] : b.tuple(results);
    return operands;
  }

  void add_fusion(const Cluster& cluster) {
    Computation* body = computation_.module().add_computation("fused");
    Instructions operands = fill(*body, cluster);
    Instruction* fusion = computation_.append({.op = Op::fusion,
                                               .shape = body->root->shape,
                                               .operands = std::move(operands),
                                               .attributes = KindAttrs{cluster.kind},
                                               .called = {body},
                                               .annotations = cluster.annotations,
                                               .location = cluster.place->location});
    order_.push_back(fusion);
    for (int64_t i = 0; i < std::ssize(cluster.results); ++i) {
      if (cluster.results.size() > 1)
        order_.push_back(Builder(computation_).get_tuple_element(fusion, i));
      replacements_[cluster.results[i]->id] = order_.back();
    }
  }

  Computation& computation_;
  Instructions replacements_;  // By id.
  Instructions order_;
};

}  // namespace

bool updates_operand(const Instruction& op, int64_t position) {
  if (op.is(Op::scatter)) return position < std::ssize(op.operands) / 2;
  return op.is(Op::dynamic_update_slice) && position == 0;
}

void outline(Computation& computation, const std::vector<Cluster>& clusters) {
  if (!clusters.empty()) Outliner(computation).run(clusters);
}

}  // namespace ulpine
