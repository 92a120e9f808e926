// The running results of a reduce, reduce-window, scatter or select-and-scatter.
#pragma once

#include <vector>

#include "ulpine/eval/element.h"
#include "ulpine/eval/scalar_function.h"
#include "ulpine/hlo/module.h"

namespace ulpine::eval {

// The type in which the evaluator sums: the widest of the same kind. An oracle should be more
// accurate than what it judges, and integers wrap to the same result at any width.
ElementType sum_type(ElementType type);

class Accumulator {
 public:
  // `initial` and `inputs` hold one array for each result of `combiner`.
  Accumulator(const Computation& combiner, Literals initial, Literals inputs);

  // Combines the inputs at position `source` into the results at position `target`.
  void combine(int64_t target, int64_t source, bool source_comes_first = false);
  // Makes the results at `target` what those at `other` are now.
  void continue_from(int64_t target, int64_t other);
  // The results, rounded to the types in `shape`.
  Literal finish(const Shape& shape) const;

 private:
  ScalarFunction combiner_;
  std::vector<Op>
      wide_ops_;  // For sums and products, which run on wider types than the combiner's.
  std::vector<Literal> results_;
  std::vector<Literal> inputs_;
  std::vector<Element> arguments_;
};

}  // namespace ulpine::eval
