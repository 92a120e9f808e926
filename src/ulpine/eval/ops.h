// The ops that take more than a line, by the file that defines them. All arrays are row-major.
#pragma once

#include "ulpine/eval/element.h"
#include "ulpine/hlo/module.h"

namespace ulpine::eval {

// movement.cc
Literal bitcast(const Instruction& op, const Literal& x);
Literal bitcast_convert(const Instruction& op, const Literal& x);
Literal broadcast(const Literal& x, const Dims& sizes, const Dims& dims);
Literal concatenate(const Instruction& op, Literals parts);
Literal dynamic_slice(const Instruction& op, const Literal& x, Literals starts);
Literal dynamic_update_slice(const Literal& x, const Literal& update, Literals starts);
Literal iota(const Shape& shape, int64_t dim);
Literal pad(const Instruction& op, const Literal& x, const Literal& fill);
Literal reshape(const Literal& x, const Dims& sizes);
Literal reverse(const Literal& x, const Dims& dims);
Literal slice(const Instruction& op, const Literal& x);
Literal transpose(const Literal& x, const Dims& permutation);

// indexing.cc
Literal gather(const Instruction& op, const Literal& x, const Literal& indices);
Literal scatter(const Instruction& op, Literals operands);

// reduction.cc
Literal reduce(const Instruction& op, Literals operands);
Literal reduce_window(const Instruction& op, Literals operands);
Literal select_and_scatter(const Instruction& op, Literals operands);

// contraction.cc
Literal convolution(const Instruction& op, const Literal& input, const Literal& kernel);
Literal dot(const Instruction& op, const Literal& lhs, const Literal& rhs);
Literal ragged_dot(const Instruction& op, Literals operands);
Literal scaled_dot(const Instruction& op, Literals operands);

// grid.cc
Literal grid_call(const Instruction& op, Literals operands);

// sorting.cc
Literal sort(const Instruction& op, Literals operands);
Literal topk(const Instruction& op, const Literal& x);

// batch_norm.cc
Literal batch_norm_grad(const Instruction& op, Literals operands);
Literal batch_norm_inference(const Instruction& op, Literals operands);
Literal batch_norm_training(const Instruction& op, Literals operands);

// random.cc
Literal rng(const Instruction& op, const Literal& a, const Literal& b);
Literal rng_bit_generator(const Instruction& op, const Literal& state);

}  // namespace ulpine::eval
