#include "ulpine/hlo/combiner.h"

#include <algorithm>
#include <array>

namespace ulpine {

std::optional<Op> combining_op(const Computation& combiner, int64_t result) {
  static constexpr std::array associative = {Op::add,  Op::multiply, Op::maximum, Op::minimum,
                                             Op::and_, Op::or_,      Op::xor_};
  const Instruction* root = combiner.root;
  const Instruction* value = root->is(Op::tuple) ? root->operand(result) : root;
  if (std::ranges::count(associative, value->op) == 0) return std::nullopt;

  const Instructions& parameters = combiner.parameters();
  const std::array pair = {parameters[result], parameters[parameters.size() / 2 + result]};
  if (!std::ranges::is_permutation(value->operands, pair)) return std::nullopt;
  return value->op;
}

std::optional<Op> combining_op(const Computation& combiner) {
  return combiner.parameters().size() == 2 ? combining_op(combiner, 0) : std::nullopt;
}

bool is_sum_or_product(const Computation& combiner) {
  const Dims results = dims_between(0, std::ssize(combiner.parameters()) / 2);
  return std::ranges::all_of(results, [&](int64_t result) {
    const std::optional<Op> op = combining_op(combiner, result);
    return op == Op::add || op == Op::multiply;
  });
}

bool only_selects(const Computation& computation) {
  return std::ranges::all_of(computation.instructions(), [](const Instruction* op) {
    const bool is_logic = op->type() == PRED && is_elementwise(op->op);
    return is_logic || op->is(Op::select) || op->is(Op::maximum) || op->is(Op::minimum) ||
           op->is(Op::parameter) || op->is(Op::constant) || op->is(Op::tuple);
  });
}

}  // namespace ulpine
