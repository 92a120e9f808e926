#include "ulpine/passes/comparator.h"

#include <algorithm>
#include <map>
#include <optional>

namespace ulpine {
namespace {

bool maps_over_arrays(const Instruction& op) {
  const auto is_scalar = [](const Instruction* x) {
    return x->shape.is_array() && x->shape.rank() == 0;
  };
  return (is_elementwise(op.op) || op.is(Op::bitcast_convert) || op.is(Op::constant)) &&
         is_scalar(&op) && std::ranges::all_of(op.operands, is_scalar);
}

class KeyFinder {
 public:
  explicit KeyFinder(const Computation& comparator) {
    for (const Instruction* op : comparator.instructions()) terms_.push_back(term_of(*op));
  }

  std::vector<SortKey> chain_from(const Instruction* op) const {
    std::vector<SortKey> keys;
    for (;;) {
      if (const std::optional<SortKey> last = strict_key(*op)) return joined(keys, Keys{*last});
      const std::optional<Link> link = op->is(Op::or_) ? or_link(*op) : select_link(*op);
      if (!link) return {};
      keys.push_back(link->key);
      op = link->on_tie;
    }
  }

 private:
  using Keys = std::vector<SortKey>;
  enum Sides : uint8_t { kNeither = 0, kFirst = 1, kSecond = 2, kBoth = 3 };

  // Two instructions have one `function` if they compute the same of whichever element they read.
  struct Term {
    int64_t function;
    int sides;
  };

  struct Link {
    SortKey key;
    const Instruction* on_tie;
  };

  Term term_of(const Instruction& op) {
    if (op.is(Op::parameter)) return {-1 - op.index() / 2, op.index() % 2 == 0 ? kFirst : kSecond};
    if (!maps_over_arrays(op) || (op.is(Op::constant) && op.type().is_complex())) {
      return {op.id, kBoth};
    }
    Dims signature = {static_cast<int64_t>(op.op)};
    if (op.is(Op::constant)) signature.push_back(static_cast<int64_t>(op.literal().code(0)));
    int sides = kNeither;
    for (const Instruction* operand : op.operands) {
      signature.push_back(terms_[operand->id].function);
      sides |= terms_[operand->id].sides;
    }
    std::vector<const Instruction*>& alike = seen_[signature];
    const auto same = std::ranges::find_if(alike, [&](const Instruction* other) {
      return other->shape == op.shape && other->attributes == op.attributes;
    });
    return {(same != alike.end() ? *same : alike.emplace_back(&op))->id, sides};
  }

  // The key of a comparison between f(a) and f(b), as if its direction were `lt`.
  std::optional<SortKey> compared_key(const Instruction& op, Direction direction) const {
    if (!op.is(Op::compare) || op.attrs<CompareAttrs>().direction != direction) return std::nullopt;
    const Term x = terms_[op.operand(0)->id];
    const Term y = terms_[op.operand(1)->id];
    const bool swapped = x.sides == kSecond && y.sides == kFirst;
    const bool mirrored = swapped || (x.sides == kFirst && y.sides == kSecond);
    if (!mirrored || x.function != y.function || op.operand(0)->type().is_complex()) {
      return std::nullopt;
    }
    return SortKey{op.operand(swapped ? 1 : 0), swapped, op.attrs<CompareAttrs>().total_order};
  }

  std::optional<SortKey> strict_key(const Instruction& op) const {
    std::optional<SortKey> key = compared_key(op, Direction::gt);
    if (!key) return compared_key(op, Direction::lt);
    key->descending = !key->descending;
    return key;
  }

  // `order` decides, unless `test`, in the given direction, finds its keys equal.
  std::optional<Link> link_of(const Instruction& order, const Instruction& test,
                              Direction direction, const Instruction* on_tie) const {
    const std::optional<SortKey> key = strict_key(order);
    const std::optional<SortKey> tested = compared_key(test, direction);
    if (!key || !tested || key->total_order != tested->total_order ||
        terms_[key->value->id].function != terms_[tested->value->id].function) {
      return std::nullopt;
    }
    return Link{*key, on_tie};
  }

  // a < b || (a == b && rest)
  std::optional<Link> or_link(const Instruction& op) const {
    for (const int order : {0, 1}) {
      const Instruction& tie = *op.operand(1 - order);
      if (!tie.is(Op::and_)) continue;
      for (const int test : {0, 1}) {
        const auto link =
            link_of(*op.operand(order), *tie.operand(test), Direction::eq, tie.operand(1 - test));
        if (link) return link;
      }
    }
    return std::nullopt;
  }

  // a == b ? rest : a < b, or a != b ? a < b : rest
  std::optional<Link> select_link(const Instruction& op) const {
    if (!op.is(Op::select)) return std::nullopt;
    const auto link = link_of(*op.operand(2), *op.operand(0), Direction::eq, op.operand(1));
    return link ? link : link_of(*op.operand(1), *op.operand(0), Direction::ne, op.operand(2));
  }

  std::vector<Term> terms_;  // By id.
  std::map<Dims, std::vector<const Instruction*>> seen_;
};

}  // namespace

std::vector<SortKey> find_sort_keys(const Computation& comparator) {
  return KeyFinder(comparator).chain_from(comparator.root);
}

Instruction* build_sort_key(Builder& b, const Computation& comparator, const SortKey& key,
                            const Instructions& operands) {
  const std::span body = std::span(comparator.instructions()).first(key.value->id + 1);
  std::vector<bool> needed(body.size());
  needed.back() = true;
  for (auto op = body.rbegin(); op != body.rend(); ++op) {
    if (!needed[(*op)->id]) continue;
    for (const Instruction* operand : (*op)->operands) needed[operand->id] = true;
  }

  const Dims& sizes = operands[0]->shape.dims();
  Instructions arrays(body.size());
  for (const Instruction* op : body) {
    if (!needed[op->id]) continue;
    Instructions inputs;
    for (const Instruction* operand : op->operands) inputs.push_back(arrays[operand->id]);
    arrays[op->id] = op->is(Op::parameter)  ? operands[op->index() / 2]
                     : op->is(Op::constant) ? b.broadcast(b.constant(op->literal()), sizes)
                                            : b.clone(*op, op->shape.with_dims(sizes), inputs);
  }
  return arrays.back();
}

}  // namespace ulpine
