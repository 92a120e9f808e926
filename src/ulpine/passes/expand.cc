#include "ulpine/passes/expand.h"

#include "ulpine/hlo/rewrite.h"
#include "ulpine/passes/expr.h"
#include "ulpine/passes/helpers.h"

namespace ulpine {
namespace {

// Combines (value, position) pairs by `chooser`. Padding has position -1, and never wins.
Computation* position_chooser(const Computation& chooser, ElementType position_type) {
  const Shape value = chooser.parameters()[0]->shape, position(position_type, {});
  const auto choose = [&](Builder& b, const Instructions& p) {
    const Expr prefers_first(b, b.inline_call(chooser, {p[0], p[2]}));
    const Expr keeps = (Expr(b, p[3]) < 0) | ((Expr(b, p[1]) >= 0) & prefers_first);
    return b.tuple({b.select(keeps.op(), p[0], p[2]), b.select(keeps.op(), p[1], p[3])});
  };
  return build_computation(chooser.module(), chooser.name, {value, position, value, position},
                           choose);
}

// Finds the flat position that each window chooses, then scatters to it. A window of nothing but
// padding gives -1, which the scatter drops.
Instruction* expand_select_and_scatter(Builder& b, const Instruction& op) {
  Instruction* x = op.operand(0);
  Instruction* source = op.operand(1);
  const int64_t size = x->shape.size(), count = source->shape.size();
  const ElementType type = size <= INT32_MAX ? S32 : S64;
  Instruction* positions = b.reshape(b.iota(Shape(type, {size}), 0), x->shape.dims());
  Instruction* chosen =
      b.add(Op::reduce_window, {x, positions, b.scalar(x->type(), 0), b.scalar(type, -1)},
            op.attributes, {position_chooser(*op.called[0], type)});
  Instruction* scattered =
      b.add(Op::scatter,
            {b.broadcast(op.operand(2), {size}), b.reshape(b.get_tuple_element(chosen, 1), {count}),
             b.reshape(source, {count})},
            IndexingAttrs{.collapsed_dims = {0}, .index_map = {0}, .index_vector_dim = 1},
            {op.called[1]});
  return b.reshape(scattered, op.shape.dims());
}

Instruction* expand_rare_op(Builder& b, Instruction& op) {
  if (std::holds_alternative<BatchNormAttrs>(op.attributes)) return expand_batch_norm(b, op);
  if (op.is(Op::select_and_scatter)) return expand_select_and_scatter(b, op);
  if (op.is(Op::ragged_dot)) return expand_ragged_dot(b, op);
  if (op.is(Op::scaled_dot)) return expand_scaled_dot(b, op);
  if (op.is(Op::rng)) return expand_rng(b, op);
  if (op.is(Op::rng_bit_generator)) return expand_rng_bit_generator(b, op);
  if (op.is(Op::infeed) || op.is(Op::outfeed)) {
    throw Unsupported(op.location, "{} is not supported", op.op);
  }
  return nullptr;
}

}  // namespace

bool expand_rare_ops(Module& module) { return rewrite(module, expand_rare_op); }

}  // namespace ulpine
