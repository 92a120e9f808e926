#include "ulpine/hlo/grid_call.h"

#include "ulpine/hlo/shape_rules.h"

namespace ulpine {

Instruction* build_grid_call(Builder& builder, const GridOperands& operands, Computation* index_map,
                             Computation* kernel) {
  std::vector<Shape> results;
  for (const Instruction* output : operands.outputs) results.push_back(output->shape);
  return builder.add(Op::grid_call, shape_rules::one_or_tuple(std::move(results)),
                     joined(operands.sizes, operands.inputs, operands.outputs, operands.scratch),
                     IndexAttrs{std::ssize(operands.sizes)}, {index_map, kernel});
}

GridCall::GridCall(const Instruction& call)
    : op(call),
      index_map(*call.called[0]),
      kernel(*call.called[1]),
      rank(call.index()),
      outputs(std::ssize(call.shape.leaves())),
      first_output(std::ssize(index_map.parameters())),
      first_scratch(first_output + outputs) {}

Dims GridCall::start_positions(int64_t output) const {
  int64_t first = 0;
  for (int64_t earlier = 0; earlier < output; ++earlier) first += array(earlier).rank();
  return dims_between(first, first + array(output).rank());
}

Shape shape_rules::grid_call(const Check& check) {
  check.declared();  // It alone says how many operands are outputs.
  const GridCall grid(check.op());
  check.require(
      0 <= grid.rank && grid.rank <= grid.first_output && grid.first_scratch <= check.count(),
      "{} operands do not suit a grid of rank {}, an index map of {} parameters and {} outputs",
      check.count(), grid.rank, grid.first_output, grid.outputs);
  check.length("kernel parameters", grid.kernel.parameters().size(), check.count());
  for (int64_t axis = 0; axis < grid.rank; ++axis) check.scalar(axis, S32);

  std::vector<Shape> parameters, results, starts;
  for (int64_t i = 0; i < check.count(); ++i) parameters.push_back(check.array(i));
  for (int64_t output = 0; output < grid.outputs; ++output) {
    const Shape &array = grid.array(output), &block = grid.block(output);
    check.require(block.is_array() && block.type() == array.type() &&
                      std::ranges::equal(block.dims(), array.dims(), std::less_equal()),
                  "{} is not a block of {}", block, array);
    parameters[grid.first_output + output] = block;
    results.push_back(array);
    starts.insert(starts.end(), array.rank(), Shape(S32, {}));
  }
  const auto first_block = parameters.begin() + grid.first_output;
  check.callee(0, {parameters.begin(), first_block}, one_or_tuple(std::move(starts)));
  check.callee(1, parameters, one_or_tuple({first_block, parameters.end()}));
  check.require(std::ranges::none_of(grid.index_map.instructions(), &Instruction::has_side_effect),
                "the index map has a side effect");
  return one_or_tuple(std::move(results));
}

}  // namespace ulpine
