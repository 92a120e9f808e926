#include "ulpine/eval/element.h"
#include "ulpine/eval/evaluator.h"
#include "ulpine/eval/ops.h"
#include "ulpine/hlo/grid_call.h"
#include "ulpine/support/interrupt.h"

namespace ulpine::eval {
namespace {

// `arrays` is laid out like the operands, with the point in place of the sizes.
void run_grid_step(const GridCall& grid, std::vector<Literal>& arrays) {
  const std::vector<Literal> starts =
      evaluate(grid.index_map, std::span(arrays).first(grid.first_output)).leaves();
  std::vector<Literal> arguments = arrays;
  for (int64_t output = 0; output < grid.outputs; ++output) {
    Literal& block = arguments[grid.first_output + output];
    const Instruction slice = {.op = Op::dynamic_slice, .shape = grid.block(output)};
    block = dynamic_slice(slice, block, pick(starts, grid.start_positions(output)));
  }
  const std::vector<Literal> results = evaluate(grid.kernel, arguments).leaves();
  for (int64_t i = 0; i < std::ssize(results); ++i) {
    Literal& array = arrays[grid.first_output + i];
    array = i < grid.outputs
                ? dynamic_update_slice(array, results[i], pick(starts, grid.start_positions(i)))
                : results[i];
  }
}

void run_grid_from(int64_t axis, const GridCall& grid, Literals sizes,
                   std::vector<Literal>& arrays) {
  if (axis == grid.rank) return run_grid_step(grid, arrays);
  for (int64_t id = 0; id < index_at(sizes[axis], 0); ++id) {
    arrays[axis] = filled_array({S32, {}}, {static_cast<uint64_t>(id)});
    run_grid_from(axis + 1, grid, sizes, arrays);
    poll_interrupt();
  }
}

}  // namespace

Literal grid_call(const Instruction& op, Literals operands) {
  const GridCall grid(op);
  std::vector<Literal> arrays(operands.begin(), operands.end());
  run_grid_from(0, grid, operands, arrays);
  return pack_results(op.shape, pick(arrays, dims_between(grid.first_output, grid.first_scratch)));
}

}  // namespace ulpine::eval
