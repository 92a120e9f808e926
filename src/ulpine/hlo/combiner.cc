#include "ulpine/hlo/combiner.h"

#include <algorithm>
#include <array>

namespace ulpine {
namespace {

// An instruction, and the calls through which a combiner reaches it.
struct Reached {
  const Instruction* op;
  std::vector<const Instruction*> calls;
};

// What computes a value, or the element of it at `path`, which is innermost first.
Reached origin_of(Reached value, Dims path = {}) {
  for (auto& [op, calls] = value;;) {
    if (op->is(Op::get_tuple_element)) {
      path.push_back(op->index());
      op = op->operand(0);
    } else if (op->is(Op::tuple) && !path.empty()) {
      op = op->operand(path.back());
      path.pop_back();
    } else if (op->is(Op::call) || op->is(Op::fusion)) {
      calls.push_back(op);
      op = op->called[0]->root;
    } else if (op->is(Op::parameter) && !calls.empty()) {
      op = calls.back()->operand(op->index());
      calls.pop_back();
    } else if (op->is(Op::copy)) {
      op = op->operand(0);
    } else {
      return value;
    }
  }
}

}  // namespace

std::optional<Op> combining_op(const Computation& combiner, int64_t result) {
  static constexpr std::array associative = {Op::add,  Op::multiply, Op::maximum, Op::minimum,
                                             Op::and_, Op::or_,      Op::xor_};
  const auto [value, calls] =
      origin_of({combiner.root}, combiner.root->shape.is_tuple() ? Dims{result} : Dims{});
  if (std::ranges::count(associative, value->op) == 0) return std::nullopt;

  const Instructions& parameters = combiner.parameters();
  const std::array pair = {parameters[result], parameters[parameters.size() / 2 + result]};
  const std::array terms = {origin_of({value->operand(0), calls}).op,
                            origin_of({value->operand(1), calls}).op};
  if (!std::ranges::is_permutation(terms, pair)) return std::nullopt;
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
