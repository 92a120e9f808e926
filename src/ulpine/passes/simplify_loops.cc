// Each rewrite here leaves every iteration computing the same values from the same operands.
#include "ulpine/hlo/rewrite.h"
#include "ulpine/passes/helpers.h"
#include "ulpine/passes/simplify.h"

namespace ulpine {
namespace {

Instruction* state_of(const Computation& computation) { return computation.parameters()[0]; }

bool is_state_element(const Instruction& op) {
  return op.is(Op::get_tuple_element) && op.operand(0)->is(Op::parameter);
}

// Whether the state is only ever taken apart, so that its elements can be renumbered.
bool reads_state_by_element(const Computation& computation) {
  const Instruction* state = state_of(computation);
  return computation.root != state &&
         std::ranges::all_of(computation.instructions(), [&](const Instruction* op) {
           return op->is(Op::get_tuple_element) || std::ranges::count(op->operands, state) == 0;
         });
}

// Moving or regrouping elements is free inside a kernel, so hoisting it alone would add a copy.
bool does_work(const Instruction& op) {
  const OpKind kind = kind_of(op.op);
  return kind != OpKind::source && kind != OpKind::movement && kind != OpKind::plumbing;
}

class LoopSimplifier {
 public:
  // `results_read` says which elements of the result the code after the loop reads.
  LoopSimplifier(Builder& b, const Instruction& loop, std::vector<bool> results_read)
      : b_(b),
        loop_(loop),
        condition_(*loop.called[0]),
        body_(*loop.called[1]),
        results_read_(std::move(results_read)) {}

  Instruction* run() {
    if (!body_.root->is(Op::tuple) || !reads_state_by_element(body_) ||
        !reads_state_by_element(condition_)) {
      return nullptr;
    }
    bool changed = false;
    for (int64_t i = 0; i < std::ssize(results_read_); ++i) {
      const Instruction& next = *body_.root->operand(i);
      invariant_.push_back(is_state_element(next) && next.index() == i);
      changed |= invariant_[i] && results_read_[i];
    }
    hoisted_ = choose_hoisted();
    find_live_elements();
    changed |= std::ranges::count(live_, false) > 0 || std::ranges::count(hoisted_, true) > 0;
    return changed ? rebuild() : nullptr;
  }

 private:
  // The constant that element `i` holds throughout, if it is the same in every place.
  std::optional<uint64_t> constant_element(int64_t i) const {
    const Instruction* initial = loop_.operand(0);
    return invariant_[i] && initial->is(Op::tuple) ? splat_code(initial->operand(i)) : std::nullopt;
  }

  // By id in the body: the last invariant results that are no larger than the state they read.
  std::vector<bool> choose_hoisted() const {
    struct Facts {
      bool invariant = false, works = false, needed = false;
      int64_t bytes_read = 0;
    };
    std::vector<Facts> facts(body_.size());
    for (const Instruction* op : body_.instructions()) {
      Facts& own = facts[op->id];
      if (is_state_element(*op)) {
        own.invariant = invariant_[op->index()];
        if (op->shape.size() > 1 && !constant_element(op->index()))
          own.bytes_read = op->shape.nbytes();
        continue;
      }
      own.invariant = can_hoist(*op);
      own.works = does_work(*op);
      for (const Instruction* operand : op->operands) {
        own.invariant &= facts[operand->id].invariant;
        own.works |= facts[operand->id].works;
        own.bytes_read = std::max(own.bytes_read, facts[operand->id].bytes_read);
      }
    }
    std::vector<bool> hoisted(body_.size());
    for (int64_t id = body_.size() - 1; id >= 0; --id) {
      const Instruction& op = *body_.instructions()[id];
      const Facts& own = facts[id];
      if (own.invariant && !own.needed) continue;
      hoisted[id] =
          own.invariant && own.works && op.shape.is_array() && op.shape.nbytes() <= own.bytes_read;
      if (hoisted[id]) continue;
      for (const Instruction* operand : op.operands) facts[operand->id].needed = true;
    }
    return hoisted;
  }

  // A hoisted op runs even if the loop does not, so it must end, and be unable to fail.
  static bool can_hoist(const Instruction& op) {
    const OpKind kind = kind_of(op.op);
    return !op.is(Op::parameter) && !op.is(Op::custom_call) && kind != OpKind::control &&
           kind != OpKind::collective && !op.has_side_effect();
  }

  // An element is live if the condition, a side effect, a later reader or a live element needs it.
  void find_live_elements() {
    live_.assign(results_read_.size(), false);
    needed_.assign(body_.size(), false);
    Instructions pending;
    const auto keep = [&](int64_t i) {
      if (live_[i] || constant_element(i)) return;
      live_[i] = true;
      pending.push_back(body_.root->operand(i));
    };
    for (int64_t i = 0; i < std::ssize(live_); ++i) {
      if (results_read_[i] && !invariant_[i]) keep(i);
    }
    for (const Instruction* op : condition_.instructions()) {
      if (is_state_element(*op)) keep(op->index());
    }
    for (Instruction* op : body_.instructions()) {
      if (op->has_side_effect()) pending.push_back(op);
    }
    while (!pending.empty()) {
      const Instruction* op = pending.back();
      pending.pop_back();
      if (needed_[op->id]) continue;
      needed_[op->id] = true;
      if (is_state_element(*op)) {
        keep(op->index());
      } else if (!hoisted_[op->id]) {
        pending.insert(pending.end(), op->operands.begin(), op->operands.end());
      }
    }
  }

  // Computes the hoisted values before the loop. What only the body needs is left as dead code.
  Instructions build_hoisted(const Instructions& initial) {
    Instructions values, copies(body_.size());
    for (const Instruction* op : body_.instructions()) {
      if (is_state_element(*op)) {
        if (invariant_[op->index()]) copies[op->id] = initial[op->index()];
        continue;
      }
      Instructions operands;
      for (const Instruction* operand : op->operands) operands.push_back(copies[operand->id]);
      if (std::ranges::count(operands, nullptr) > 0 || !can_hoist(*op)) continue;
      copies[op->id] = b_.clone(*op, op->shape, std::move(operands));
      if (hoisted_[op->id] && needed_[op->id]) values.push_back(copies[op->id]);
    }
    return values;
  }

  // `source` again, on a state of the live elements followed by the hoisted values.
  Computation* rebuild_computation(const Computation& source, const Shape& state) const {
    const bool is_body = &source == &body_;
    const auto copy = [&](Builder& b, const Instructions& parameters) {
      const Instructions elements = elements_of(b, parameters[0]);
      const auto first_hoisted = elements.begin() + std::ranges::count(live_, true);
      auto next_hoisted = first_hoisted;
      Instructions copies(source.size());
      for (const Instruction* op : source.instructions()) {
        if (op->is(Op::parameter) || (is_body && !needed_[op->id])) continue;
        if (is_body && hoisted_[op->id]) {
          copies[op->id] = *next_hoisted++;
        } else if (!is_state_element(*op)) {
          Instructions operands;
          for (const Instruction* operand : op->operands) operands.push_back(copies[operand->id]);
          copies[op->id] = b.clone(*op, op->shape, std::move(operands));
        } else if (const std::optional<uint64_t> code = constant_element(op->index())) {
          copies[op->id] = b.broadcast(constant_code(b, op->type(), *code), op->shape.dims());
        } else {
          copies[op->id] = elements[new_position_[op->index()]];
        }
      }
      if (!is_body) return copies[source.root->id];
      Instructions next;
      for (size_t i = 0; i < live_.size(); ++i) {
        if (live_[i]) next.push_back(copies[source.root->operands[i]->id]);
      }
      next.insert(next.end(), first_hoisted, elements.end());
      return b.tuple(std::move(next));
    };
    Computation* result = build_computation(source.module(), source.name, {state}, copy);
    remove_dead_code(*result);
    return result;
  }

  Instruction* rebuild() {
    Instructions results = elements_of(b_, loop_.operand(0));
    Instructions initial;
    for (size_t i = 0; i < live_.size(); ++i) {
      new_position_.push_back(std::ssize(initial));
      if (live_[i]) initial.push_back(results[i]);
    }
    Instruction* state = b_.tuple(joined(initial, build_hoisted(results)));
    Instruction pattern = loop_;
    pattern.called = {rebuild_computation(condition_, state->shape),
                      rebuild_computation(body_, state->shape)};
    Instruction* loop = b_.clone(pattern, state->shape, {state});
    // An invariant element keeps its first value. So does a dead one, which nothing will read.
    for (size_t i = 0; i < live_.size(); ++i) {
      if (live_[i] && !invariant_[i]) results[i] = b_.get_tuple_element(loop, new_position_[i]);
    }
    return b_.tuple(std::move(results));
  }

  Builder& b_;
  const Instruction& loop_;
  const Computation& condition_;
  const Computation& body_;
  std::vector<bool> results_read_, invariant_, live_;  // By element.
  std::vector<bool> hoisted_, needed_;                 // By id in the body.
  Dims new_position_;
};

std::vector<bool> find_results_read(const Instruction& loop, const Instructions& users,
                                    bool is_root) {
  std::vector<bool> read(loop.shape.elements().size(), is_root);
  for (const Instruction* user : users) {
    if (user->is(Op::get_tuple_element)) {
      read[user->index()] = true;
    } else {
      read.assign(read.size(), true);
    }
  }
  return read;
}

}  // namespace

bool simplify_loops(Module& module) {
  bool changed = false;
  for (Computation* computation : module.computations()) {
    if (std::ranges::count(computation->instructions(), Op::while_, &Instruction::op) == 0)
      continue;
    const std::vector<Instructions> users = find_users(*computation);
    changed |= rewrite(*computation, [&](Builder& b, Instruction& op) -> Instruction* {
      if (!op.is(Op::while_)) return nullptr;
      const bool is_root = &op == computation->root;
      return LoopSimplifier(b, op, find_results_read(op, users[op.id], is_root)).run();
    });
  }
  if (changed) module.remove_unreachable_computations();
  return changed;
}

}  // namespace ulpine
