// Builds HLO, inferring shapes. A call with operands that do not fit throws InvalidInput.
#pragma once

#include "ulpine/hlo/module.h"

namespace ulpine {

class Builder {
 public:
  // Appends to `computation`. The caller sets its root.
  explicit Builder(Computation& computation) : computation_(&computation) {}

  Computation& computation() const { return *computation_; }
  Module& module() const { return computation_->module(); }
  // What is built from now on takes its location and metadata from `origin`.
  void set_origin(const Instruction* origin) { origin_ = origin; }

  // Any op whose shape follows from its operands and attributes.
  Instruction* add(Op op, Instructions operands, Attributes attributes = {},
                   std::vector<Computation*> called = {});
  // Any op, with its shape given and checked.
  Instruction* add(Op op, Shape shape, Instructions operands, Attributes attributes = {},
                   std::vector<Computation*> called = {});
  // `original` again, with its attributes and annotations, on other operands.
  Instruction* clone(const Instruction& original, Shape shape, Instructions operands);
  // Copies `callee` here with `arguments` for its parameters, and returns the copy of its root.
  Instruction* inline_call(const Computation& callee, const Instructions& arguments);

  Instruction* parameter(Shape shape);  // The next by number.
  Instruction* constant(Literal literal);
  Instruction* scalar(ElementType type, double value);
  Instruction* full(const Shape& shape, double value);
  Instruction* iota(Shape shape, int64_t dim);

  Instruction* unary(Op op, Instruction* x);
  Instruction* binary(Op op, Instruction* a, Instruction* b);
  Instruction* compare(Direction direction, Instruction* a, Instruction* b);
  Instruction* select(Instruction* condition, Instruction* if_true, Instruction* if_false);

  // These return `x` itself where they would change nothing.
  Instruction* convert(Instruction* x, ElementType type, Rounding rounding = {});
  Instruction* bitcast_convert(Instruction* x, ElementType type);
  Instruction* broadcast(Instruction* x, Dims sizes, Dims dims = {});
  Instruction* reshape(Instruction* x, Dims sizes);
  Instruction* transpose(Instruction* x, Dims permutation);
  Instruction* slice(Instruction* x, Dims starts, Dims limits, Dims strides = {});
  Instruction* pad(Instruction* x, Instruction* fill, PadAttrs padding);
  Instruction* reverse(Instruction* x, Dims dims);

  Instruction* concatenate(Instructions parts, int64_t dim);
  Instruction* dynamic_slice(Instruction* x, const Instructions& starts, Dims sizes);
  Instruction* dynamic_update_slice(Instruction* x, Instruction* update,
                                    const Instructions& starts);
  Instruction* reduce(Op combiner, Instruction* x, Instruction* initial, Dims dims);
  Instruction* dot(Instruction* lhs, Instruction* rhs, DotAttrs dims, ElementType result);
  Instruction* tuple(Instructions elements);
  Instruction* get_tuple_element(Instruction* tuple, int64_t index);

  // A new computation that applies a binary op to two scalars, for reduce and its kin.
  Computation* scalar_computation(Op op, ElementType type);

 private:
  Computation* computation_;
  const Instruction* origin_ = nullptr;
};

}  // namespace ulpine
