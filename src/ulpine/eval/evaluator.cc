#include "ulpine/eval/evaluator.h"

#include <algorithm>
#include <array>

#include "ulpine/eval/ops.h"
#include "ulpine/eval/scalar.h"
#include "ulpine/eval/scalar_function.h"
#include "ulpine/hlo/placement_hint.h"
#include "ulpine/host/collectives.h"
#include "ulpine/host/host_call.h"
#include "ulpine/support/interrupt.h"

namespace ulpine::eval {
namespace {

// Applies `function` at each position. A scalar operand, as clamp and select allow, is repeated.
template <typename Function>
Literal map_elements(const Shape& shape, Literals operands, Function function) {
  Literal result = new_array(shape);
  std::vector<Element> arguments(operands.size());
  for (int64_t position = 0, count = shape.size(); position < count; ++position) {
    for (size_t i = 0; i < operands.size(); ++i) {
      arguments[i] = element_at(operands[i], operands[i].shape().rank() == 0 ? 0 : position);
    }
    set_element(result, position, function(std::span<const Element>(arguments)));
  }
  return result;
}

Literal elementwise(const Instruction& op, Literals operands) {
  return map_elements(op.shape, operands,
                      [&](auto arguments) { return eval::apply(op, arguments); });
}

Literal map(const Instruction& op, Literals operands) {
  ScalarFunction function(*op.called[0]);
  return map_elements(op.shape, operands, [&](auto arguments) { return function(arguments)[0]; });
}

// An index out of range selects the last branch.
Literal conditional(const Instruction& op, Literals operands) {
  const int64_t last = std::ssize(op.called) - 1;
  int64_t branch = index_at(operands[0], 0);
  if (operands[0].type() == PRED) branch = 1 - branch;
  if (branch < 0 || branch > last) branch = last;
  return evaluate(*op.called[branch], operands.subspan(1 + branch, 1));
}

Literal while_loop(const Instruction& op, const Literal& initial) {
  std::array state = {initial};
  while (evaluate(*op.called[0], state).code(0) != 0) {
    state[0] = evaluate(*op.called[1], state);
    poll_interrupt();
  }
  return state[0];
}

// Outside a run on several devices, the evaluator is device 0 and has no peers.
Literal lone_collective(const Instruction& op, Literals operands) {
  const Literal result = pack_results(op.shape, {operands.begin(), operands.end()});
  const std::vector<Dims>& groups = op.attrs<CollectiveAttrs>().groups;
  const bool has_peers = std::ranges::any_of(
      groups, [](const Dims& group) { return contains(group, 0) && std::ranges::max(group) > 0; });
  if (has_peers || result.shape() != op.shape) {
    throw Unsupported(op.location, "{}: the evaluator has only one device", op.op);
  }
  const bool receives =
      !op.is(Op::collective_permute) || std::ranges::count(groups, Dims{0, 0}) > 0;
  return receives ? result : new_array(op.shape);
}

Literal host_call(const Instruction& op, Literals operands) {
  const std::vector<Literal> inputs = Literal::tuple({operands.begin(), operands.end()}).leaves();
  if (is_placement_hint(op)) {
    return Literal::from_leaves(op.shape, std::span(inputs).first(op.shape.leaves().size()));
  }
  std::vector<Literal> results;
  for (const Shape& leaf : op.shape.leaves()) {
    results.push_back(leaf.is_array() ? new_array(leaf) : Literal());
  }
  bind_host_call(op)(inputs, results);
  return Literal::from_leaves(op.shape, results);
}

Literal dimension_size(const Instruction& op, const Literal& x) {
  return filled_array(op.shape, {static_cast<uint64_t>(x.shape().dim(op.dims()[0]))});
}

Literal run_instruction(const Instruction& op, Literals x) {
  switch (op.op) {
    case Op::parameter: throw InternalError("a parameter has no value outside its computation");
    case Op::constant: return op.literal();
    case Op::iota: return iota(op.shape, op.index());
    case Op::partition_id: return DeviceScope::current() ? host_call(op, x) : new_array(op.shape);
    case Op::replica_id: return new_array(op.shape);

    case Op::bitcast: return bitcast(op, x[0]);
    case Op::bitcast_convert: return bitcast_convert(op, x[0]);
    case Op::broadcast: return broadcast(x[0], op.shape.dims(), op.dims());
    case Op::concatenate: return concatenate(op, x);
    case Op::dynamic_slice: return dynamic_slice(op, x[0], x.subspan(1));
    case Op::dynamic_update_slice: return dynamic_update_slice(x[0], x[1], x.subspan(2));
    case Op::gather: return gather(op, x[0], x[1]);
    case Op::pad: return pad(op, x[0], x[1]);
    case Op::reshape: return reshape(x[0], op.shape.dims());
    case Op::reverse: return reverse(x[0], op.dims());
    case Op::slice: return slice(op, x[0]);
    case Op::transpose: return transpose(x[0], op.dims());

    case Op::convolution: return convolution(op, x[0], x[1]);
    case Op::dot: return dot(op, x[0], x[1]);
    case Op::ragged_dot: return ragged_dot(op, x);
    case Op::reduce: return reduce(op, x);
    case Op::reduce_window: return reduce_window(op, x);
    case Op::scaled_dot: return scaled_dot(op, x);
    case Op::scatter: return scatter(op, x);
    case Op::select_and_scatter: return select_and_scatter(op, x);

    case Op::add_dependency:
    case Op::copy:
    case Op::domain:
    case Op::opt_barrier: return x[0];
    case Op::after_all: return {};
    case Op::get_tuple_element: return x[0].elements()[op.index()];
    case Op::tuple: return Literal::tuple({x.begin(), x.end()});

    case Op::call:
    case Op::fusion: return evaluate(*op.called[0], x);
    case Op::conditional: return conditional(op, x);
    case Op::grid_call: return grid_call(op, x);
    case Op::map: return map(op, x);
    case Op::while_: return while_loop(op, x[0]);

    case Op::all_gather:
    case Op::all_reduce:
    case Op::all_to_all:
    case Op::collective_broadcast:
    case Op::collective_permute:
    case Op::reduce_scatter:
      return DeviceScope::current() ? host_call(op, x) : lone_collective(op, x);

    case Op::cholesky:
    case Op::custom_call:
    case Op::fft:
    case Op::triangular_solve: return host_call(op, x);

    case Op::batch_norm_grad: return batch_norm_grad(op, x);
    case Op::batch_norm_inference: return batch_norm_inference(op, x);
    case Op::batch_norm_training: return batch_norm_training(op, x);
    case Op::get_dimension_size: return dimension_size(op, x[0]);
    case Op::rng: return rng(op, x[0], x[1]);
    case Op::rng_bit_generator: return rng_bit_generator(op, x[0]);
    case Op::sort: return sort(op, x);
    case Op::topk: return topk(op, x[0]);
    case Op::infeed:
    case Op::outfeed: throw Unsupported(op.location, "{} is not supported", op.op);

    case Op::abs:
    case Op::add:
    case Op::and_:
    case Op::ceil:
    case Op::clamp:
    case Op::compare:
    case Op::complex:
    case Op::convert:
    case Op::count_leading_zeros:
    case Op::divide:
    case Op::floor:
    case Op::imag:
    case Op::is_finite:
    case Op::maximum:
    case Op::minimum:
    case Op::mulhi:
    case Op::multiply:
    case Op::negate:
    case Op::not_:
    case Op::or_:
    case Op::popcnt:
    case Op::real:
    case Op::reduce_precision:
    case Op::remainder:
    case Op::round_nearest_afz:
    case Op::round_nearest_even:
    case Op::select:
    case Op::shift_left:
    case Op::shift_right_arithmetic:
    case Op::shift_right_logical:
    case Op::sign:
    case Op::stochastic_convert:
    case Op::subtract:
    case Op::xor_:
    case Op::acos:
    case Op::acosh:
    case Op::asin:
    case Op::asinh:
    case Op::atan2:
    case Op::atanh:
    case Op::cbrt:
    case Op::cos:
    case Op::cosh:
    case Op::erf:
    case Op::exp:
    case Op::exp2:
    case Op::expm1:
    case Op::log:
    case Op::log1p:
    case Op::logistic:
    case Op::power:
    case Op::rsqrt:
    case Op::sin:
    case Op::sinh:
    case Op::sqrt:
    case Op::tan:
    case Op::tanh: return elementwise(op, x);
  }
  throw InternalError("unknown opcode");
}

// For each instruction, by id, how many times its value is read.
std::vector<int64_t> count_uses(const Computation& computation) {
  std::vector<int64_t> uses(computation.size());
  for (const Instruction* op : computation.instructions()) {
    for (const Instruction* operand : op->operands) ++uses[operand->id];
  }
  ++uses[computation.root->id];
  return uses;
}

}  // namespace
}  // namespace ulpine::eval

namespace ulpine {

Literal evaluate(const Computation& computation, std::span<const Literal> arguments) {
  std::vector<int64_t> uses_left = eval::count_uses(computation);
  std::vector<Literal> values(computation.size());
  for (const Instruction* op : computation.instructions()) {
    std::vector<Literal> operands;
    for (const Instruction* operand : op->operands) {
      Literal& value = values[operand->id];
      operands.push_back(--uses_left[operand->id] == 0 ? std::exchange(value, {}) : value);
    }
    Literal result = op->is(Op::parameter) ? arguments[op->index()] : evaluate(*op, operands);
    if (uses_left[op->id] > 0) values[op->id] = std::move(result);
  }
  return values[computation.root->id];
}

Literal evaluate(const Instruction& instruction, std::span<const Literal> operands) {
  return eval::run_instruction(instruction, operands);
}

}  // namespace ulpine
