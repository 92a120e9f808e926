// Reduce, reduce-window, dot and convolution as one thing: loops over the result, loops over what
// is combined, and operands read at linear functions of the counters.
#pragma once

#include <vector>

#include "ulpine/hlo/module.h"

namespace ulpine {

struct LoopNest {
  struct Step {
    int64_t loop;
    int64_t stride = 1;
  };
  // The position along one dimension of an operand: the sum of its steps.
  using Subscript = std::vector<Step>;
  struct Read {
    const Instruction* array;
    std::vector<Subscript> subscripts;
  };

  // The sizes of the loops, which are numbered in this order. The result's run over it in row-major
  // order.
  Dims result, combined;

  // A contraction (a dot or convolution) has two. The first is the one whose elements kernels
  // repeat across lanes, and the second the one that they decode in vectors: as a rule the weights.
  std::vector<Read> reads;

  // The result's loops, by whether both reads of a contraction depend on them, only the first, or
  // only the second. Those of other ops are all columns.
  Dims batch, rows, columns;

  int64_t count(const Dims& loops) const { return product(pick(result, loops)); }
};

bool is_contraction(const Instruction& op);
// Whether `op` is a reduce-window that gives each running total along one dimension.
bool is_scan(const Instruction& op);

// Windows must have no padding, base dilation or reversal. The loops of a scan mean nothing.
LoopNest loop_nest_of(const Instruction& op);

// Up to this many rows, decoding the weights in registers costs less than packing them.
inline constexpr int64_t kFewRows = 32;

}  // namespace ulpine
