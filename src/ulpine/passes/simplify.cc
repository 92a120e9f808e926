#include "ulpine/passes/simplify.h"

#include <cstring>

#include "ulpine/eval/evaluator.h"
#include "ulpine/hlo/rewrite.h"
#include "ulpine/passes/helpers.h"
#include "ulpine/passes/scalar_computations.h"
#include "ulpine/support/float_mode.h"

namespace ulpine {
namespace {

Instruction* apply_rules(Builder& b, Instruction& op);

// A sweep does not offer what a rule builds, so the rules are tried on it here.
Instruction* simplified(Builder& b, Instruction* op) {
  Instruction* simpler = apply_rules(b, *op);
  return simpler ? simpler : op;
}

bool is_splat(const Literal& literal) {
  if (!literal.type().is_sub_byte()) {
    const int64_t step = literal.type().storage_bits() / 8;
    return std::memcmp(literal.data(), literal.data() + step, literal.nbytes() - step) == 0;
  }
  for (int64_t i = 1; i < literal.size(); ++i) {
    if (literal.code(i) != literal.code(0)) return false;
  }
  return true;
}

// A constant of equal elements is a broadcast, which other rules can see through.
Instruction* simplify_constant(Builder& b, const Instruction& op) {
  const Literal& literal = op.literal();
  if (op.shape.is_tuple()) {
    Instructions elements;
    for (const Literal& element : literal.elements()) {
      elements.push_back(simplified(b, b.constant(element)));
    }
    return b.tuple(std::move(elements));
  }
  if (op.shape.rank() == 0 || op.shape.size() == 0 || op.type().is_complex()) return nullptr;
  if (!is_splat(literal)) return nullptr;
  return b.broadcast(constant_code(b, op.type(), literal.code(0)), op.shape.dims());
}

// The evaluator and kernels agree on every bit of these ops. They need not on a function like exp,
// whose result must not depend on whether its operand was a constant.
Instruction* fold_scalar(Builder& b, const Instruction& op) {
  const OpKind kind = kind_of(op.op);
  if ((kind != OpKind::elementwise && kind != OpKind::movement) || op.shape.size() != 1) {
    return nullptr;
  }
  const auto is_constant = [](const Instruction* operand) { return operand->is(Op::constant); };
  if (op.is(Op::broadcast) || op.is(Op::gather) || !op.shape.is_array() ||
      !std::ranges::all_of(op.operands, is_constant)) {
    return nullptr;
  }
  std::vector<Literal> values;
  for (const Instruction* operand : op.operands) values.push_back(operand->literal());
  return b.constant(evaluate(op, values));
}

// f(broadcast(x), broadcast(y)) => broadcast(f(x, y)). Each element has the same operands.
Instruction* compute_before_broadcast(Builder& b, const Instruction& op) {
  const Instruction* pattern = nullptr;
  for (const Instruction* operand : op.operands) {
    if (!operand->is(Op::broadcast)) return nullptr;
    if (!pattern || pattern->dims().empty()) pattern = operand;
    if (!operand->dims().empty() && operand->dims() != pattern->dims()) return nullptr;
  }
  const Dims& sizes = pattern->operand(0)->shape.dims();
  Instructions sources;
  for (const Instruction* operand : op.operands) {
    Instruction* source = operand->operand(0);
    sources.push_back(operand->dims().empty() ? b.broadcast(source, sizes) : source);
  }
  Instruction* small = simplified(b, b.clone(op, op.shape.with_dims(sizes), std::move(sources)));
  return b.broadcast(small, op.shape.dims(), pattern->dims());
}

// A conditional on a constant is the branch that it takes.
Instruction* take_constant_branch(Builder& b, const Instruction& op) {
  const std::optional<uint64_t> code = splat_code(op.operand(0));
  if (!code) return nullptr;
  // The code of a negative index is past the end too, and so takes the last branch.
  const uint64_t index = op.operand(0)->type().is_boolean() ? 1 - *code : *code;
  const uint64_t branch = std::min<uint64_t>(index, op.called.size() - 1);
  return b.inline_call(*op.called[branch], {op.operands[branch + 1]});
}

// dot(transpose(x), y) reads x in place, if the result's dimensions keep their order. The same
// products are summed. A convert between the two does not matter.
bool fold_transpose_into_dot(Builder& b, Instruction*& operand, Dims& batch, Dims& contracting) {
  const Instruction* transpose = operand->is(Op::convert) ? operand->operand(0) : operand;
  if (!transpose->is(Op::transpose)) return false;
  const Dims& order = transpose->dims();
  const Dims free = other_dims(std::ssize(order), joined(batch, contracting));
  if (!std::ranges::is_sorted(pick(order, free))) return false;
  batch = pick(order, batch);
  contracting = pick(order, contracting);
  Instruction* source = transpose->operand(0);
  operand = operand == transpose
                ? source
                : b.convert(source, operand->type(), operand->attrs<ConvertAttrs>().rounding);
  return true;
}

Instruction* simplify_dot(Builder& b, const Instruction& op) {
  DotAttrs dims = op.attrs<DotAttrs>();
  Instruction* lhs = op.operand(0);
  Instruction* rhs = op.operand(1);
  bool changed = fold_transpose_into_dot(b, lhs, dims.lhs_batch, dims.lhs_contracting);
  changed |= fold_transpose_into_dot(b, rhs, dims.rhs_batch, dims.rhs_contracting);
  return changed ? b.dot(lhs, rhs, std::move(dims), op.type()) : nullptr;
}

// A reduce of one element for each result applies its combiner once.
Instruction* simplify_reduce(Builder& b, const Instruction& op) {
  const Shape& input = op.operand(0)->shape;
  if (product(pick(input.dims(), op.dims())) != 1) return nullptr;
  const Dims sizes = pick(input.dims(), other_dims(input.rank(), op.dims()));
  const int64_t count = std::ssize(op.operands) / 2;
  Instructions arguments(2 * count);
  for (int64_t i = 0; i < count; ++i) {
    arguments[i] = b.broadcast(op.operand(count + i), sizes);
    arguments[count + i] = b.reshape(op.operand(i), sizes);
  }
  return map_elementwise(b, *op.called[0], arguments, sizes);
}

Instruction* apply_rules(Builder& b, Instruction& op) {
  if (Instruction* folded = fold_scalar(b, op)) return folded;
  if (is_elementwise(op.op)) {
    Instruction* simpler = simplify_arithmetic(b, op);
    return simpler ? simpler : compute_before_broadcast(b, op);
  }
  if (op.is(Op::bitcast_convert) && op.type().bits == op.operand(0)->type().bits &&
      op.shape.dims() == op.operand(0)->shape.dims() && !op.type().is_complex()) {
    if (Instruction* simpler = compute_before_broadcast(b, op)) return simpler;
  }
  if (kind_of(op.op) == OpKind::movement || op.is(Op::scatter) || op.is(Op::iota)) {
    return simplify_movement(b, op);
  }
  if (op.is(Op::constant)) return simplify_constant(b, op);
  if (op.is(Op::conditional)) return take_constant_branch(b, op);
  if (op.is(Op::dot)) return simplify_dot(b, op);
  if (op.is(Op::reduce)) return simplify_reduce(b, op);
  return simplify_tuples(b, op);
}

}  // namespace

Instruction* simplify_tuples(Builder&, Instruction& op) {
  if (op.is(Op::get_tuple_element) && op.operand(0)->is(Op::tuple)) {
    return op.operand(0)->operand(op.index());
  }
  return nullptr;
}

bool simplify(Module& module) {
  const DefaultFloatMode keep_subnormals;
  return rewrite(module, [](Builder& b, Instruction& op) {
    const int64_t first_new = b.computation().size();
    Instruction* result = apply_rules(b, op);
    return result && result->id >= first_new ? simplified(b, result) : result;
  });
}

bool finish_simplifying(Module& module) {
  return rewrite(module, [](Builder& b, Instruction& op) -> Instruction* {
    const bool is_view = (op.is(Op::broadcast) && op.shape.size() == op.operand(0)->shape.size()) ||
                         (op.is(Op::reshape) && op.operand(0)->is(Op::reshape));
    if (!is_view) return simplify_tuples(b, op);
    Instruction* source = op.operand(0);
    // A broadcast of a scalar constant is what kernels fold best.
    if (source->is(Op::constant) && source->shape.rank() == 0) return nullptr;
    return b.reshape(source->is(Op::reshape) ? source->operand(0) : source, op.shape.dims());
  });
}

}  // namespace ulpine
