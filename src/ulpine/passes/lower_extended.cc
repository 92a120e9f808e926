#include "ulpine/passes/lower_extended.h"

#include <algorithm>

#include "ulpine/array/physical.h"
#include "ulpine/hlo/rewrite.h"
#include "ulpine/hlo/sharding_annotation.h"
#include "ulpine/passes/expr.h"
#include "ulpine/passes/helpers.h"
#include "ulpine/passes/intrinsics.h"
#include "ulpine/types/extended.h"

namespace ulpine {
namespace {

int64_t trailing_rank_of(const Shape& shape) { return physical_shape(shape).rank() - shape.rank(); }

// The extended type of the elements that `op` reads or makes, if any.
std::optional<ElementType> extended_type_in(const Instruction& op) {
  if (op.type().is_extended()) return op.type();
  if (!op.operands.empty() && op.operand(0)->type().is_extended()) return op.operand(0)->type();
  return std::nullopt;
}

// A physical array that is wrapped or unwrapped must not be split inside an element.
void check_conversion_sharding(const Instruction& op) {
  const std::optional<ElementType> type = extended_type_in(op);
  if (!op.is(Op::bitcast_convert) || !type || op.type() == op.operand(0)->type()) return;
  check_trailing_dims_are_whole(op.type().is_extended() ? *op.operand(0) : op,
                                std::ssize(rules_of(*type).trailing));
}

void make_result_physical(Instruction& op) {
  if (!holds_extended_type(op.shape)) return;
  const std::vector<Shape> leaves = op.shape.leaves();
  const std::vector<std::optional<Sharding>> given = read_shardings(op);
  op.shape = physical_shape(op.shape);
  op.annotations.erase("sharding");
  if (!std::ranges::all_of(given, [](const auto& leaf) { return leaf.has_value(); })) return;
  std::vector<Sharding> shardings;
  for (size_t i = 0; i < leaves.size(); ++i) {
    shardings.push_back(physical_sharding(*given[i], trailing_rank_of(leaves[i])));
  }
  write_shardings(op, shardings);
}

// Makes an op whose shapes are already physical carry the trailing dimensions along.
class TrailingDims {
 public:
  TrailingDims(Builder& builder, Instruction& op, Dims sizes)
      : b_(&builder), op_(&op), sizes_(std::move(sizes)), count_(std::ssize(sizes_)) {}

  // Null if the op stays, perhaps with longer attributes.
  Instruction* lower() {
    switch (op_->op) {
      case Op::constant: return b_->constant(to_physical(op_->literal()));
      case Op::bitcast_convert: return b_->add(Op::copy, {op_->operand(0)});
      case Op::compare: return compare();
      case Op::select: return select();
      case Op::pad: return pad();
      case Op::dynamic_slice:
      case Op::dynamic_update_slice: return with_zero_starts();
      case Op::broadcast:
      case Op::transpose: append(attrs<DimsAttrs>().dims, last_of(op_->shape)); return nullptr;
      case Op::slice: extend_slice(); return nullptr;
      case Op::gather: extend_gather(); return nullptr;
      case Op::scatter: extend_scatter(); return nullptr;
      default: return nullptr;  // The rest name only logical dimensions, or none.
    }
  }

 private:
  template <typename Attrs>
  Attrs& attrs() const {
    return std::get<Attrs>(op_->attributes);
  }
  static void append(Dims& list, const Dims& more) { list = joined(list, more); }
  Dims last_of(const Shape& shape) const {
    return dims_between(shape.rank() - count_, shape.rank());
  }
  Instruction* spread(Instruction* logical) const {
    return b_->broadcast(logical, op_->shape.dims(), dims_between(0, logical->shape.rank()));
  }

  Instruction* compare() const {
    const bool is_equality = attrs<CompareAttrs>().direction == Direction::eq;
    Instruction* each = b_->add(Op::compare, op_->operands, op_->attributes);
    return b_->reduce(is_equality ? Op::and_ : Op::or_, each, b_->scalar(PRED, is_equality ? 1 : 0),
                      last_of(each->shape));
  }

  Instruction* select() const {
    return b_->select(spread(op_->operand(0)), op_->operand(1), op_->operand(2));
  }

  // The fill is no longer a scalar, so it is selected where a padded mask says.
  Instruction* pad() const {
    Instruction* x = op_->operand(0);
    PadAttrs padding = attrs<PadAttrs>();
    const Shape mask(PRED, pick(x->shape.dims(), dims_between(0, std::ssize(padding.low))));
    Instruction* is_inside = b_->pad(b_->full(mask, 1), b_->scalar(PRED, 0), padding);
    for (Dims* list : {&padding.low, &padding.high, &padding.interior}) append(*list, Dims(count_));
    return b_->select(spread(is_inside), b_->pad(x, b_->scalar(x->type(), 0), padding),
                      b_->broadcast(op_->operand(1), op_->shape.dims(), last_of(op_->shape)));
  }

  Instruction* with_zero_starts() const {
    const ElementType type = op_->shape.rank() > count_ ? op_->operands.back()->type() : S32;
    const Instructions starts(count_, b_->scalar(type, 0));
    return b_->clone(*op_, op_->shape, joined(op_->operands, starts));
  }

  void extend_slice() const {
    auto& [starts, limits, strides] = attrs<SliceAttrs>();
    append(starts, Dims(count_));
    append(limits, sizes_);
    append(strides, Dims(count_, 1));
  }

  void extend_gather() const {
    append(attrs<IndexingAttrs>().window_dims, last_of(op_->shape));
    append(attrs<IndexingAttrs>().slice_sizes, sizes_);
  }

  void extend_scatter() const {
    append(attrs<IndexingAttrs>().window_dims, last_of(op_->operand(2)->shape));
    const Shape scalar(op_->type(), {});
    op_->called = {build_computation(b_->module(), "overwrite", {scalar, scalar},
                                     [](Builder&, const Instructions& p) { return p[1]; })};
  }

  Builder* b_;
  Instruction* op_;
  Dims sizes_;
  int64_t count_;
};

bool lower_extended_in(Computation& computation) {
  const auto is_extended = [](const Instruction* op) { return holds_extended_type(op->shape); };
  if (std::ranges::none_of(computation.instructions(), is_extended)) return false;
  std::vector<std::optional<ElementType>> types;
  for (const Instruction* op : computation.instructions()) {
    types.push_back(extended_type_in(*op));
    check_conversion_sharding(*op);
  }
  for (Instruction* op : computation.instructions()) make_result_physical(*op);
  rewrite(computation, [&](Builder& b, Instruction& op) -> Instruction* {
    if (!types[op.id]) return nullptr;
    Instruction* lowered = TrailingDims(b, op, rules_of(*types[op.id]).trailing).lower();
    const std::string* sharding = op.annotations.find("sharding");
    if (lowered != nullptr && sharding != nullptr) lowered->annotations.set("sharding", *sharding);
    return lowered;
  });
  return true;
}

}  // namespace

bool has_extended_signature(const Computation& computation) {
  return holds_extended_type(computation.root->shape) ||
         std::ranges::any_of(computation.parameters(), holds_extended_type, &Instruction::shape);
}

bool lower_extended_types(Module& module) {
  bool changed = false;
  for (Computation* computation : module.computations()) changed |= lower_extended_in(*computation);
  return changed;
}

bool make_physical(Module& module) {
  const bool expanded = expand_intrinsics(module);
  return lower_extended_types(module) || expanded;
}

}  // namespace ulpine
