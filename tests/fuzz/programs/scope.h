// A computation as it grows, and the choices from which recipes build its next ops.
#pragma once

#include <initializer_list>

#include "fuzz/programs/generator.h"
#include "support/random.h"
#include "ulpine/hlo/builder.h"

namespace ulpine::fuzz {

class Dice : public test::Random {
 public:
  using Random::Random;

  bool one_in(int64_t count) { return integer(1, count) == 1; }
  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[integer(0, std::ssize(choices) - 1)];
  }
  template <typename T>
  T one_of(const std::vector<T>& choices) {
    return choices[integer(0, std::ssize(choices) - 1)];
  }
  // Mostly `usual`, and otherwise anything in the range.
  int64_t mostly(int64_t usual, int64_t low, int64_t high) {
    return one_in(3) ? integer(low, high) : usual;
  }
  Dims shuffled(Dims values);
  Dims permutation(int64_t rank) { return shuffled(dims_between(0, rank)); }
  Dims subset(int64_t rank);                 // Ascending.
  Dims subset(int64_t rank, int64_t count);  // Ascending.
  // Often at or beside a power of two, where vectors, tiles and units of work end.
  int64_t size(int64_t most);
  Dims sizes(int64_t rank, int64_t most_elements);
  ElementType type();
};

class Scope;

// Builds something new from what the scope holds. If the builder refuses it, another is tried.
using Recipe = Instruction* (*)(Scope&);
std::vector<Recipe> elementwise_recipes();
std::vector<Recipe> movement_recipes();
std::vector<Recipe> accumulating_recipes();
std::vector<Recipe> control_recipes();
std::vector<Recipe> library_recipes();

// What all the computations of one program share.
struct Style {
  Dice dice;
  int64_t most_elements = 0;
  std::vector<ElementType> types;
  std::vector<Recipe> recipes;  // With repeats.
  test::Values values = test::Values::ordinary;
  bool has_layouts = false;
};

class Scope {
 public:
  // The entry computation, which adds to `arguments` as it likes.
  Scope(Style& style, Module& module, Literals& arguments);
  // A computation that `outer` calls, with the values that these operands have there.
  Scope(Scope& outer, const Instructions& operands);

  void grow(int64_t steps);
  // Some values that nothing uses yet, and a few that something does.
  Instructions results();
  void offer(Instruction* value);
  Computation* finish(Instruction* root);

  Instruction* pick();
  Instruction* pick(bool (ElementType::*is_suitable)() const, ElementType otherwise);
  // An earlier value, adapted if need be, or else a new one.
  Instruction* operand(const Shape& shape);
  Instruction* fresh(const Shape& shape);
  // `x`, or a function of it that is short enough in bits to be summed exactly.
  Instruction* summable(Instruction* x);
  // Mostly from 0 to `most`, but also far outside.
  Instruction* indices(const Dims& sizes, int64_t most, ElementType type);
  ElementType index_type();
  ElementType type() { return dice.one_of(style_.types); }
  Shape laid_out(const Shape& shape);
  // How many times larger than `x` an array may be.
  int64_t room_beside(const Instruction* x) const;
  int64_t most_elements() const { return style_.most_elements; }
  int depth() const { return depth_; }

  Builder b;
  Dice& dice;

 private:
  Instruction* input(Literal value);
  Instruction* adapted(Instruction* x, const Dims& sizes);
  // Nothing if it is too large or not exactly defined.
  const std::optional<Literal>& value_of(const Instruction* op);

  Style& style_;
  Literals* arguments_ = nullptr;
  int depth_ = 0;
  Instructions arrays_;
  std::vector<std::optional<Literal>> values_;  // By id.
};

// A scalar computation for reduce and its kin, and the value that it leaves unchanged.
struct Combiner {
  Computation* computation;
  Instruction* identity;
  bool rounds;
};
Combiner random_combiner(Scope& s, ElementType type);
Computation* comparator(Scope& s, const Instructions& arrays, CompareAttrs order);

}  // namespace ulpine::fuzz
