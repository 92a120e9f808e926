#include "ulpine/passes/fusion/tables.h"

#include <algorithm>
#include <unordered_map>

#include "ulpine/hlo/rewrite.h"
#include "ulpine/passes/fusion/narrow_dots.h"

namespace ulpine {
namespace {

// Costs are in vector instructions. A vector's worth of look-ups takes about this many.
constexpr int kLookupCost = 36;
// Copying a chain recurses along it.
constexpr int kMaxChainCost = 1000;

// A value that is a function of one element of `source`.
struct Chain {
  Instruction* source = nullptr;
  int cost = 0;
};

bool is_splat(const Instruction& op) {
  return op.is(Op::broadcast) && op.operand(0)->is(Op::constant) &&
         op.operand(0)->shape.rank() == 0;
}

bool repays_a_table(const Instruction& op) {
  const int bits = op.type().bits;
  return (bits == 8 || bits == 16) && op.shape.size() >= std::max(8 << bits, 1 << 16);
}

int cost_of(const Instruction& op) {
  if (kind_of(op.op) == OpKind::function) return 20;
  return op.is(Op::divide) || (op.is(Op::convert) && op.type().bits < 32) ? 4 : 1;
}

Chain chain_of(Instruction& op, const std::vector<Chain>& chains) {
  const Chain own = {repays_a_table(op) ? &op : nullptr};
  if (!is_elementwise(op.op)) return own;
  Chain chain = {.cost = cost_of(op)};
  for (const Instruction* operand : op.operands) {
    if (is_splat(*operand)) continue;
    const Chain& before = chains[operand->id];
    if (before.source == nullptr || (chain.source != nullptr && chain.source != before.source))
      return own;
    chain = {before.source, chain.cost + before.cost};
  }
  return chain.source != nullptr && chain.cost <= kMaxChainCost ? chain : own;
}

// `op` again, with the values in `copies` for its source, at their size.
Instruction* copy_chain(Builder& b, const Instruction& op, const Dims& sizes,
                        std::unordered_map<const Instruction*, Instruction*>& copies) {
  if (const auto found = copies.find(&op); found != copies.end()) return found->second;
  if (is_splat(op)) return copies[&op] = b.broadcast(op.operand(0), sizes);
  Instructions operands;
  for (const Instruction* operand : op.operands)
    operands.push_back(copy_chain(b, *operand, sizes, copies));
  return copies[&op] = b.clone(op, op.shape.with_dims(sizes), operands);
}

Instruction* build_table(Builder& b, const Instruction& end, const Instruction& source) {
  const Dims sizes = {int64_t{1} << source.type().bits};
  Instruction* codes = b.iota(Shape(integer_type(source.type().bits, false), sizes), 0);
  std::unordered_map<const Instruction*, Instruction*> copies = {
      {&source, b.bitcast_convert(codes, source.type())}};
  return copy_chain(b, end, sizes, copies);
}

}  // namespace

bool tabulate_chains(Computation& computation) {
  // A chain ends where something that is not part of it reads it.
  std::vector<Chain> chains;
  Instructions ends = {computation.root};
  for (Instruction* op : computation.instructions()) {
    chains.push_back(chain_of(*op, chains));
    for (Instruction* operand : op->operands) {
      if (chains[operand->id].source != chains.back().source)
        ends.push_back(before_widening(operand));
    }
  }
  std::erase_if(ends, [&](const Instruction* end) {
    return chains[end->id].cost <= kLookupCost || end->type().is_sub_byte();
  });
  if (ends.empty()) return false;

  // Tables and codes are built while the chains are whole, and then take their places in the order.

  std::unordered_map<const Instruction*, Instruction*> lookups;
  std::vector<Instructions> added(computation.size());
  const Instructions original = computation.instructions();
  Builder b(computation);
  for (const Instruction* end : ends) {
    if (lookups.contains(end)) continue;
    const int64_t first = computation.size();
    Instruction* source = chains[end->id].source;
    const IndexingAttrs attrs = {.collapsed_dims = {0},
                                 .index_map = {0},
                                 .index_vector_dim = source->shape.rank(),
                                 .slice_sizes = {1}};
    Instruction* table = build_table(b, *end, *source);
    lookups[end] =
        b.add(Op::gather, end->shape,
              {table, b.bitcast_convert(source, integer_type(source->type().bits, false))}, attrs);
    added[end->id].assign(computation.instructions().begin() + first,
                          computation.instructions().end());
  }
  Instructions order;
  for (Instruction* op : original) {
    order = joined(std::move(order), added[op->id]);
    order.push_back(op);
  }
  computation.reorder(std::move(order));
  return rewrite(computation, [&](Builder&, Instruction& op) {
    return lookups.contains(&op) ? lookups.at(&op) : nullptr;
  });
}

}  // namespace ulpine
