#include "ulpine/hlo/module.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace ulpine {
namespace {

// `roots` and what they call, each once and after all that it calls.
std::vector<Computation*> callees_first(const std::vector<Computation*>& roots) {
  struct Visit {
    Computation* computation;
    bool callees_done;
  };
  std::vector<Visit> stack;
  for (Computation* root : roots) stack.push_back({root, false});
  std::unordered_set<const Computation*> seen;
  std::vector<Computation*> order;
  while (!stack.empty()) {
    const auto [computation, callees_done] = stack.back();
    stack.pop_back();
    if (callees_done) {
      order.push_back(computation);
    } else if (seen.insert(computation).second) {
      stack.push_back({computation, true});
      const auto first = std::ssize(stack);
      for (const Instruction* op : computation->instructions()) {
        for (Computation* callee : op->called) stack.push_back({callee, false});
      }
      std::reverse(stack.begin() + first, stack.end());
    }
  }
  return order;
}

bool has_own_side_effect(const Instruction* op) {
  if (op->is(Op::custom_call)) return op->attrs<CustomCallAttrs>().has_side_effect;
  return op->is(Op::infeed) || op->is(Op::outfeed) || op->is(Op::rng);
}

using Copies = std::unordered_map<const Computation*, Computation*>;

// Calls to the keys of `copies` become calls to their values.
Computation* copy_into(Module& module, const Computation& source, const Copies& copies) {
  Computation* result = module.add_computation(source.name);
  const Instructions& copied = result->instructions();
  for (const Instruction* original : source.instructions()) {
    Instruction* op = result->append(*original);
    for (Instruction*& operand : op->operands) operand = copied[operand->id];
    for (Instruction*& before : op->control_predecessors) before = copied[before->id];
    for (Computation*& callee : op->called) {
      if (const auto found = copies.find(callee); found != copies.end()) callee = found->second;
    }
  }
  if (source.root != nullptr) result->root = copied[source.root->id];
  return result;
}

}  // namespace

const std::string* Annotations::find(std::string_view name) const {
  for (const auto& [key, text] : entries_) {
    if (key == name) return &text;
  }
  return nullptr;
}

void Annotations::set(std::string_view name, std::string text) {
  for (auto& [key, old_text] : entries_) {
    if (key != name) continue;
    old_text = std::move(text);
    return;
  }
  entries_.emplace_back(name, std::move(text));
}

void Annotations::erase(std::string_view name) {
  std::erase_if(entries_, [&](const auto& entry) { return entry.first == name; });
}

bool Instruction::has_side_effect() const {
  if (has_own_side_effect(this)) return true;
  if (called.empty()) return false;
  return std::ranges::any_of(callees_first(called), [](const Computation* callee) {
    return std::ranges::any_of(callee->instructions(), has_own_side_effect);
  });
}

Instruction* Computation::append(Instruction instruction) {
  instruction.id = static_cast<int>(instructions_.size());
  Instruction* op =
      owned_.emplace_back(std::make_unique<Instruction>(std::move(instruction))).get();
  instructions_.push_back(op);
  if (op->is(Op::parameter)) {
    if (op->index() >= std::ssize(parameters_)) parameters_.resize(op->index() + 1);
    parameters_[op->index()] = op;
  }
  return op;
}

void Computation::reorder(Instructions order) {
  std::vector<std::unique_ptr<Instruction>> kept;
  kept.reserve(order.size());
  for (Instruction* op : order) {
    kept.push_back(std::move(owned_[op->id]));
    op->id = static_cast<int>(kept.size()) - 1;
  }
  owned_ = std::move(kept);
  instructions_ = std::move(order);
}

Computation* Module::add_computation(std::string name) {
  return computations_.emplace_back(std::make_unique<Computation>(*this, std::move(name))).get();
}

Computation* Module::add_copy(const Computation& source) {
  Copies copies;
  if (&source.module() != this) {
    std::vector<Computation*> callees;
    for (const Instruction* op : source.instructions()) {
      callees.insert(callees.end(), op->called.begin(), op->called.end());
    }
    for (const Computation* callee : callees_first(callees)) {
      copies.emplace(callee, copy_into(*this, *callee, copies));
    }
  }
  return copy_into(*this, source, copies);
}

std::vector<Computation*> Module::computations() const {
  if (entry == nullptr) return {};
  return callees_first({entry});
}

void Module::remove_unreachable_computations() {
  const std::vector<Computation*> order = computations();
  const std::unordered_set<const Computation*> reached(order.begin(), order.end());
  std::erase_if(computations_, [&](const auto& owned) { return !reached.contains(owned.get()); });
}

std::unique_ptr<Module> Module::clone() const {
  auto result = std::make_unique<Module>();
  result->name = name;
  result->annotations = annotations;
  if (entry != nullptr) result->entry = result->add_copy(*entry);
  return result;
}

}  // namespace ulpine
