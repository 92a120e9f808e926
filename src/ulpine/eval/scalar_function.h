// A computation on scalars that is called once for each element: a reducer or a comparator.
#pragma once

#include <span>
#include <vector>

#include "ulpine/eval/element.h"
#include "ulpine/hlo/module.h"

namespace ulpine::eval {

class ScalarFunction {
 public:
  explicit ScalarFunction(const Computation& computation);

  // One element for each array in the result. They are valid until the next call.
  std::span<const Element> operator()(std::span<const Element> arguments);

 private:
  void run_on_elements(std::span<const Element> arguments);
  void run_on_literals(std::span<const Element> arguments);

  const Computation* computation_;
  bool is_elementwise_;          // If so, it runs without allocating.
  std::vector<Element> values_;  // By instruction id.
  std::vector<Element> results_;
};

}  // namespace ulpine::eval
