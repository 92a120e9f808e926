// The grid-call op, which runs a kernel at each point of a grid, in row-major order.
//
// The operands are the grid's sizes as s32 scalars, the inputs, the first values of the outputs,
// and those of the scratch arrays. The result is the last values of the outputs. At each point:
//
//   starts          = index_map(point, inputs)       One s32 for each dimension of each output.
//   blocks          = dynamic-slice(outputs, starts)
//   blocks, scratch = kernel(point, inputs, blocks, scratch)
//   outputs         = dynamic-update-slice(outputs, blocks, starts)
//
// The kernel sees its inputs whole. A dynamic-slice of one is a view once it is compiled.
#pragma once

#include "ulpine/hlo/builder.h"

namespace ulpine {

// The annotation that gives the number of turns of a while loop, if they may run in any order. Its
// state is an s64 that counts them, and arrays in which each turn has a part to itself.
inline constexpr std::string_view kIndependentTurns = "independent_turns";

struct GridOperands {
  Instructions sizes, inputs, outputs, scratch;
};

Instruction* build_grid_call(Builder& builder, const GridOperands& operands, Computation* index_map,
                             Computation* kernel);

// The parts of a grid-call. Positions count among its operands and the kernel's parameters alike.
struct GridCall {
  explicit GridCall(const Instruction& call);

  const Shape& array(int64_t output) const { return op.operand(first_output + output)->shape; }
  const Shape& block(int64_t output) const {
    return kernel.parameters()[first_output + output]->shape;
  }
  // Which results of the index map are the starts of an output's block.
  Dims start_positions(int64_t output) const;

  const Instruction& op;
  const Computation &index_map, &kernel;
  int64_t rank, outputs, first_output, first_scratch;
};

}  // namespace ulpine
