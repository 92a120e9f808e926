// Random programs that stress memory planning: nested loops and branches whose state is swapped,
// repeated, passed through and updated in place. All is s32, so results are exact.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "support/check.h"
#include "ulpine/hlo/builder.h"

namespace ulpine::test {

class RandomControlFlow {
 public:
  explicit RandomControlFlow(uint64_t seed) : random_(seed) {
    // On both sides of the sizes at which state leaves registers, swaps, and leaves small loops.
    length_ = std::array{2, 3, 7, 16, 19, 37, 300, 1500}[seed % 8];
  }

  // Its arguments are its results' shapes, and a random half of them are donors.
  std::unique_ptr<Module> make() && {
    module_->entry = module_->add_computation("main");
    Scope scope = {Builder(*module_->entry)};
    const std::vector<Shape> shapes = random_shapes();
    std::string donors;
    for (size_t i = 0; i < shapes.size(); ++i) {
      scope.add(scope.b.parameter(shapes[i]));
      if (chance(2)) donors += fmt::format("{}({}, {{}})", donors.empty() ? "" : ", ", i);
    }
    if (!donors.empty()) module_->annotations.set("buffer_donor", "{ " + donors + " }");
    grow(scope, 3);
    module_->entry->root = scope.b.tuple(pick_all(scope, shapes));
    return std::move(module_);
  }

 private:
  struct Scope {
    Builder b;
    Instructions scalars, vectors;

    void add(Instruction* value) {
      (value->shape.rank() == 0 ? scalars : vectors).push_back(value);
    }
    Instructions add_elements(Instruction* tuple) {
      Instructions elements;
      for (size_t i = 0; i < tuple->shape.elements().size(); ++i) {
        add(elements.emplace_back(b.get_tuple_element(tuple, static_cast<int64_t>(i))));
      }
      return elements;
    }
  };

  bool chance(int one_in) { return random_.integer(1, one_in) == 1; }

  // Recent values are likelier, so that most of a program is live.
  template <typename T>
  T choose(const std::vector<T>& values) {
    const int64_t last = std::ssize(values) - 1;
    return values[random_.integer(chance(2) ? 0 : std::max<int64_t>(last - 1, 0), last)];
  }

  std::vector<Shape> random_shapes() {
    std::vector<Shape> shapes = {Shape(S32, {}), Shape(S32, {length_})};
    while (!chance(3)) shapes.push_back(shapes[random_.integer(0, 2) == 0 ? 0 : 1]);
    return shapes;
  }

  Instructions pick_all(Scope& scope, const std::vector<Shape>& shapes) {
    Instructions values;
    for (const Shape& shape : shapes) {
      values.push_back(choose(shape.rank() == 0 ? scope.scalars : scope.vectors));
    }
    return values;
  }

  void grow(Scope& scope, int depth) {
    for (int64_t count = random_.integer(depth, 6); count > 0; --count) {
      if (depth > 0 && chance(3)) {
        scope.add_elements(chance(2) ? add_loop(scope, depth - 1) : add_branch(scope, depth - 1));
      } else {
        scope.add(add_op(scope));
      }
    }
  }

  Instruction* add_op(Scope& scope) {
    Builder& b = scope.b;
    Instruction *x = choose(scope.vectors), *y = choose(scope.vectors), *s = choose(scope.scalars);
    Instruction* position = b.binary(Op::and_, s, b.scalar(S32, length_ < 16 ? 3 : 15));
    switch (random_.integer(0, 13)) {
      case 0: return b.binary(Op::add, x, y);
      case 1: return b.binary(Op::subtract, b.reverse(x, {0}), y);
      case 2: return b.binary(Op::xor_, x, b.broadcast(s, {length_}));
      case 3: return b.binary(Op::multiply, s, choose(scope.scalars));
      case 4: return b.reshape(b.dynamic_slice(x, {position}, {1}), {});
      case 5: return b.reduce(Op::add, x, s, {0});
      case 6: return b.dynamic_update_slice(x, b.slice(y, {0}, {2}), {position});
      case 7: return b.constant(random_literal(x->shape, random_));
      case 8: return b.add(Op::opt_barrier, {b.unary(Op::not_, x)});
      case 9: return b.add(Op::sort, {x}, SortAttrs{}, {ascending()});
      case 10: return b.concatenate({b.slice(x, {1}, {length_}), b.reshape(s, {1})}, 0);
      case 11: return b.reshape(b.slice(x, {length_ - 1}, {length_}), {});
      case 12: {
        Instruction* bytes = b.reverse(b.bitcast_convert(x, U8), {1});
        return b.bitcast_convert(b.add(Op::opt_barrier, {bytes}), S32);
      }
      default: return b.dynamic_update_slice(x, b.reshape(s, {1}), {position});
    }
  }

  Computation* ascending() {
    Builder b(*module_->add_computation("ascending"));
    Instruction* first = b.parameter(Shape(S32, {}));
    b.computation().root = b.compare(Direction::lt, first, b.parameter(first->shape));
    return &b.computation();
  }

  // Element 0 of the state counts down from at most 3.
  Instruction* add_loop(Scope& outer, int depth) {
    const std::vector<Shape> shapes = random_shapes();
    Instructions start = pick_all(outer, shapes);
    start[0] = outer.b.binary(Op::and_, start[0], outer.b.scalar(S32, 3));
    Instruction* state = outer.b.tuple(start);

    Computation* condition = module_->add_computation("condition");
    Builder test(*condition);
    Instruction* turns = test.get_tuple_element(test.parameter(state->shape), 0);
    condition->root = test.compare(Direction::gt, turns, test.scalar(S32, 0));

    Computation* body = module_->add_computation("body");
    Scope inner = {Builder(*body)};
    const Instructions last = inner.add_elements(inner.b.parameter(state->shape));
    grow(inner, depth);
    Instructions next = pick_all(inner, shapes);
    for (size_t i = 0; i < next.size(); ++i) next[i] = chance(5) ? last[i] : next[i];
    next[0] = inner.b.binary(Op::subtract, last[0], inner.b.scalar(S32, 1));
    body->root = inner.b.tuple(next);
    return outer.b.add(Op::while_, {state}, {}, {condition, body});
  }

  Instruction* add_branch(Scope& outer, int depth) {
    Builder& b = outer.b;
    const std::vector<Shape> shapes = random_shapes();
    const int64_t count = random_.integer(1, 3);
    Instruction* index = b.binary(Op::remainder, choose(outer.scalars), b.scalar(S32, 4));
    Instructions operands = {count == 2 ? b.compare(Direction::gt, index, b.scalar(S32, 0))
                                        : index};
    std::vector<Computation*> branches;
    for (int64_t i = 0; i < count; ++i) {
      const bool shares_operand = i > 0 && chance(2);
      operands.push_back(shares_operand ? operands.back()
                                        : b.tuple(pick_all(outer, random_shapes())));
      Scope inner = {Builder(*branches.emplace_back(module_->add_computation("branch")))};
      inner.add_elements(inner.b.parameter(operands.back()->shape));
      grow(inner, depth);
      branches.back()->root = inner.b.tuple(pick_all(inner, shapes));
    }
    return b.add(Op::conditional, operands, {}, branches);
  }

  Random random_;
  int64_t length_;
  std::unique_ptr<Module> module_ = std::make_unique<Module>();
};

}  // namespace ulpine::test
