#include <string_view>
#include <unordered_set>

#include "ulpine/hlo/rewrite.h"
#include "ulpine/passes/helpers.h"
#include "ulpine/passes/simplify.h"

namespace ulpine {
namespace {

// Hashes what commonly tells apart many ops on the same operands. The rest is left to equality.
class OpHasher {
 public:
  explicit OpHasher(const Instruction& op) {
    add(static_cast<uint64_t>(op.op) << 8 | op.type().bits);
    add(op.shape.dims());
    for (const Instruction* operand : op.operands) add(reinterpret_cast<uintptr_t>(operand));
    std::visit([&](const auto& attrs) { add_attributes(attrs); }, op.attributes);
  }

  size_t value() const { return hash_ ^ hash_ >> 32; }

 private:
  void add(uint64_t word) { hash_ = (hash_ ^ word) * 0x9E3779B97F4A7C15; }
  void add(const Dims& dims) {
    for (const int64_t dim : dims) add(dim);
  }

  void add_attributes(const auto&) {}
  void add_attributes(const IndexAttrs& attrs) { add(attrs.index); }
  void add_attributes(const DimsAttrs& attrs) { add(attrs.dims); }
  void add_attributes(const SliceAttrs& attrs) { add(attrs.starts); }
  void add_attributes(const PadAttrs& attrs) { add(attrs.low); }
  void add_attributes(const ConstantAttrs& attrs) {
    const Literal& literal = attrs.literal;
    const std::string_view bytes(reinterpret_cast<const char*>(literal.data()), literal.nbytes());
    add(std::hash<std::string_view>{}(bytes));
  }

  uint64_t hash_ = 0;
};

bool same_op(const Instruction& a, const Instruction& b) {
  return a.op == b.op && a.shape == b.shape && a.attributes == b.attributes;
}

// JAX prints a combiner afresh for each reduce, so equal ones must be found by their contents.
bool same_combiner(const Computation* a, const Computation* b) {
  const auto same_in_place = [](const Instruction* x, const Instruction* y) {
    return same_op(*x, *y) && x->called == y->called &&
           std::ranges::equal(x->operands, y->operands, {}, &Instruction::id, &Instruction::id);
  };
  return a == b || (a->root->id == b->root->id &&
                    std::ranges::equal(a->instructions(), b->instructions(), same_in_place));
}

struct HashOp {
  size_t operator()(const Instruction* op) const { return OpHasher(*op).value(); }
};

struct SameValue {
  bool operator()(const Instruction* a, const Instruction* b) const {
    return a->operands == b->operands && same_op(*a, *b) &&
           std::ranges::equal(a->called, b->called, same_combiner);
  }
};

bool can_share(const Instruction& op) {
  // Reading a large constant in every round would cost more than a rare duplicate does.
  if (op.is(Op::constant)) return op.shape.is_array() && op.shape.nbytes() <= 4096;
  // A custom-call's meaning is partly in its annotations. Tuples are free, and loops own their
  // bodies.
  return !op.is(Op::parameter) && !op.is(Op::custom_call) && !op.is(Op::tuple) &&
         kind_of(op.op) != OpKind::collective && (op.called.empty() || calls_on_scalars(op)) &&
         !op.has_side_effect();
}

}  // namespace

bool share_common_subexpressions(Module& module) {
  bool changed = false;
  for (Computation* computation : module.computations()) {
    std::unordered_set<Instruction*, HashOp, SameValue> seen(computation->size());
    changed |= rewrite(*computation, [&](Builder&, Instruction& op) -> Instruction* {
      if (!can_share(op)) return nullptr;
      const auto [first, is_new] = seen.insert(&op);
      return is_new ? nullptr : *first;
    });
  }
  return changed;
}

}  // namespace ulpine
