// How the terms of a reduce, reduce-window or contraction become its result.
#pragma once

#include <optional>

#include "ulpine/schedule/shuffles.h"
#include "ulpine/schedule/stage.h"

namespace ulpine {

// A total is what an accumulator holds: one value for each result, in a form that suits the op.
class Combiner {
 public:
  explicit Combiner(Stage& stage);

  // Whether terms may be taken in any order, into several totals that are then merged.
  bool any_order() const { return any_order_; }

  const Values& empty_total() const { return empty_; }
  // `terms` holds an element of each operand.
  Values add(const Values& total, const Values& terms) const;
  Values merge(const Values& a, const Values& b) const;
  Values result(const Values& total) const;

 private:
  kernel::Value to_key(kernel::Value x, bool has_sign) const;
  kernel::Value from_key(kernel::Value key) const;

  const Computation* computation_ = nullptr;  // Null for a sum of products.
  Values initial_, empty_;
  bool any_order_ = true;
  bool starts_at_identity_ = false;  // If so, the initial values join once, at the end.
  std::optional<Op> extreme_;        // The maximum or minimum of floats, held as integer keys.
  bool terms_have_sign_ = true;
};

// A total in registers, across the turns of a loop.
class Accumulator {
 public:
  Accumulator(const Values& total, int lanes);
  Values get() const;
  // Changes only the first `count` lanes, from a total that may have fewer lanes than this one.
  void update(const std::function<Values(const Values&)>& change, Lanes lanes) const;

 private:
  std::vector<kernel::Variable> parts_;
  int lanes_;
};

// Totals in memory.
class TotalArray {
 public:
  // In scratch memory, or with `pointer` giving the memory for each part of a total.
  TotalArray(Emitter& e, const Combiner& combiner, int64_t size,
             const std::function<kernel::Value(int64_t bytes)>& pointer = {});
  Values load(const Index& index, Lanes lanes) const;
  void store(const Index& index, Lanes lanes, const Values& total) const;
  void fill(const Values& total, int lanes) const;

 private:
  Emitter* e_;
  std::vector<Array> parts_;
};

// `change` of each value.
Values each(Values values, std::invocable<kernel::Value> auto change) {
  for (kernel::Value& value : values) value = change(value);
  return values;
}

}  // namespace ulpine
