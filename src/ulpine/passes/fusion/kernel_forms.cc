#include "ulpine/passes/fusion/kernel_forms.h"

#include <algorithm>
#include <numeric>

#include "ulpine/hlo/rewrite.h"
#include "ulpine/passes/fusion/block_dots.h"
#include "ulpine/passes/fusion/loop_nest.h"
#include "ulpine/passes/fusion/narrow_dots.h"
#include "ulpine/passes/fusion/window_forms.h"

namespace ulpine {
namespace {

// What the weights of a dot are decoded from, along their last dimension.
struct PackedWeights {
  int bits = 64;      // Of the narrowest array.
  int64_t block = 0;  // How many elements in a row share their scales.
};

void inspect_weights(const Instruction& op, int depth, PackedWeights& found) {
  if (op.is(Op::broadcast)) {
    const bool is_scale = !op.dims().empty() && op.dims().back() < op.shape.rank() - 1;
    if (is_scale) found.block = std::gcd(found.block, op.shape.dims().back());
    return;
  }
  found.bits = std::min(found.bits, op.type().storage_bits());
  const bool in_order = is_elementwise(op.op) || op.is(Op::reshape);
  // A narrowing convert starts a value that is not yet in memory.
  const bool narrows = op.is(Op::convert) && op.type().is_sub_byte();
  if (!in_order || narrows || depth == 0) return;
  for (const Instruction* operand : op.operands) inspect_weights(*operand, depth - 1, found);
}

// Splits dimension `dim` of x into blocks of ways * kLanes, and puts every ways-th element
// together.
constexpr int64_t kInterleavedLanes = 16;

Instruction* deinterleave(Builder& b, Instruction* x, int64_t ways) {
  Dims sizes = x->shape.dims();
  const int64_t last = x->shape.rank() - 1;
  sizes[last] /= ways * kInterleavedLanes;
  x = b.reshape(x, joined(sizes, Dims{kInterleavedLanes, ways}));
  return b.transpose(x, joined(dims_between(0, last + 1), Dims{last + 2, last + 1}));
}

// A vector of packed weights is cheapest to unpack as one field from each of 16 words: a load and
// then a shift for each field. That reorders the sum, so the other operand is reordered to match.
Instruction* interleave_packed_dot(Builder& b, const Instruction& op) {
  DotAttrs attrs = op.attrs<DotAttrs>();
  const int64_t lhs_last = op.operand(0)->shape.rank() - 1;
  const int64_t rhs_last = op.operand(1)->shape.rank() - 1;
  if (attrs.lhs_contracting != Dims{lhs_last} || attrs.rhs_contracting != Dims{rhs_last})
    return nullptr;
  const LoopNest nest = loop_nest_of(op);
  if (nest.count(nest.rows) > kFewRows || nest.count(nest.columns) < 64) return nullptr;

  PackedWeights weights = {.block = nest.combined[0]};
  inspect_weights(*nest.reads[1].array, 12, weights);
  if (weights.bits > 4 || weights.bits == 3 || weights.block % (2 * kInterleavedLanes) != 0)
    return nullptr;
  const int64_t ways = std::gcd(weights.block / kInterleavedLanes, 8);
  if (ways * weights.bits < 8) return nullptr;

  attrs.lhs_contracting = dims_between(lhs_last, lhs_last + 3);
  attrs.rhs_contracting = dims_between(rhs_last, rhs_last + 3);
  Instruction* lhs = deinterleave(b, op.operand(0), ways);
  return b.dot(lhs, deinterleave(b, op.operand(1), ways), attrs, op.type());
}

// A concatenate of a concatenate copies the inner one's parts only once.
Instruction* flatten_concatenate(Builder& b, const Instruction& op) {
  Instructions parts;
  for (Instruction* part : op.operands) {
    const bool nested =
        part->is(Op::concatenate) && part->dims() == op.dims() && part->operands.size() <= 4;
    parts = joined(std::move(parts), nested ? part->operands : Instructions{part});
  }
  return parts.size() > op.operands.size() ? b.concatenate(parts, op.dims()[0]) : nullptr;
}

// Each operand of a concatenate costs a loop to compile. In a tree, equal branches compile once.
Instruction* concatenate_in_a_tree(Builder& b, const Instruction& op) {
  constexpr int64_t kBranches = 32;
  if (std::ssize(op.operands) <= kBranches) return flatten_concatenate(b, op);
  Instructions level = op.operands;
  while (level.size() > 1) {
    Instructions next;
    for (auto first = level.begin(); first != level.end();) {
      const auto last = first + std::min<int64_t>(kBranches, level.end() - first);
      next.push_back(b.concatenate({first, last}, op.dims()[0]));
      first = last;
    }
    level = std::move(next);
  }
  return level[0];
}

}  // namespace

bool rewrite_to_kernel_forms(Computation& computation, DotUnits units) {
  const bool reshaped = rewrite(computation, [&](Builder& b, Instruction& op) -> Instruction* {
    if (op.is(Op::reduce_window) && !is_scan(op)) return plain_reduce_window(b, op);
    if (op.is(Op::convolution)) return plain_convolution(b, op);
    if (op.is(Op::dot)) {
      Instruction* expanded = expand_block_dot(b, op, units);
      return expanded != nullptr ? expanded : interleave_packed_dot(b, op);
    }
    if (op.is(Op::concatenate)) return concatenate_in_a_tree(b, op);
    return nullptr;
  });
  const bool narrowed = rewrite(computation, [&](Builder& b, Instruction& op) {
    Instruction* narrow = is_contraction(op) ? narrow_contraction(b, op, units) : nullptr;
    return narrow == nullptr && op.is(Op::dot) ? dot_with_rows_in_order(b, op) : narrow;
  });
  return reshaped || narrowed;
}

}  // namespace ulpine
