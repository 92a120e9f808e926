#include "ulpine/hlo/scan.h"

#include <span>

namespace ulpine {
namespace {

Instructions unpack_tuple(Builder& builder, Instruction* value) {
  if (!value->shape.is_tuple()) return {value};
  Instructions parts;
  for (int64_t i = 0; i < std::ssize(value->shape.elements()); ++i) {
    parts.push_back(builder.get_tuple_element(value, i));
  }
  return parts;
}

// The loop's state is the count of steps done, the inputs, the outputs and the carries.
class ScanLoop {
 public:
  ScanLoop(const Instructions& operands, const ScanAttrs& attrs, Computation* step)
      : operands_(operands), attrs_(attrs), step_(step) {
    const Shape& results = step->root->shape;
    std::vector<Shape> slices = results.is_tuple() ? results.elements() : std::vector{results};
    if (attrs.carries < 0 || attrs.carries >= std::ssize(operands) ||
        attrs.carries > std::ssize(slices)) {
      throw InvalidInput("{} carries do not suit {} operands and a step that returns {}",
                         attrs.carries, operands.size(), results);
    }
    inputs_ = std::ssize(operands) - attrs.carries;
    length_ = length_of(operands[0]->shape);
    for (int64_t i = 1; i < inputs_; ++i) {
      if (length_of(operands[i]->shape) != length_) {
        throw InvalidInput("{} and {} differ in length", operands[0]->shape, operands[i]->shape);
      }
    }
    slices.resize(slices.size() - attrs.carries);
    for (const Shape& slice : slices) outputs_.push_back(stacked(slice, length_));
  }

  Instruction* build(Builder& builder) const {
    Instructions state = {builder.scalar(S64, 0)};
    state.insert(state.end(), operands_.begin(), operands_.begin() + inputs_);
    for (const Shape& output : outputs_) state.push_back(builder.full(output, 0));
    state.insert(state.end(), operands_.begin() + inputs_, operands_.end());
    if (length_ > 0) {
      Instruction* initial = builder.tuple(state);
      state = unpack_tuple(builder, builder.add(Op::while_, {initial}, {},
                                                {condition(initial->shape), body(initial->shape)}));
    }
    state.erase(state.begin(), state.begin() + 1 + inputs_);
    return step_->root->shape.is_tuple() ? builder.tuple(state) : state[0];
  }

 private:
  int64_t length_of(const Shape& input) const {
    if (attrs_.dim < 0 || attrs_.dim >= input.rank()) {
      throw InvalidInput("{} has no dimension {}", input, attrs_.dim);
    }
    return input.dim(attrs_.dim);
  }

  Shape stacked(const Shape& slice, int64_t count) const {
    if (!slice.is_array() || attrs_.dim > slice.rank()) {
      throw InvalidInput("cannot stack {} along dimension {}", slice, attrs_.dim);
    }
    Dims sizes = slice.dims();
    sizes.insert(sizes.begin() + attrs_.dim, count);
    return slice.with_dims(std::move(sizes));
  }

  Computation* condition(const Shape& state) const {
    Computation* result = step_->module().add_computation("scan_condition");
    Builder builder(*result);
    Instruction* done = builder.get_tuple_element(builder.parameter(state), 0);
    result->root =
        builder.compare(Direction::lt, done, builder.scalar(S64, static_cast<double>(length_)));
    return result;
  }

  Computation* body(const Shape& shape) const {
    Computation* result = step_->module().add_computation("scan_body");
    Builder builder(*result);
    Instructions state = unpack_tuple(builder, builder.parameter(shape));
    Instruction* position = state[0];
    if (attrs_.reverse) {
      Instruction* last = builder.scalar(S64, static_cast<double>(length_ - 1));
      position = builder.binary(Op::subtract, last, position);
    }
    Instructions arguments;
    for (Instruction* input : std::span(state).subspan(1, inputs_)) {
      arguments.push_back(read_slice(builder, input, position));
    }
    arguments.insert(arguments.end(), state.end() - attrs_.carries, state.end());
    const Instructions results =
        unpack_tuple(builder, builder.add(Op::call, arguments, {}, {step_}));
    for (size_t i = 0; i < results.size(); ++i) {
      Instruction*& slot = state[1 + inputs_ + i];
      slot = i < outputs_.size() ? write_slice(builder, slot, results[i], position) : results[i];
    }
    state[0] = builder.binary(Op::add, state[0], builder.scalar(S64, 1));
    result->root = builder.tuple(state);
    return result;
  }

  Instructions starts(Builder& builder, const Instruction* array, Instruction* position) const {
    Instructions result(array->shape.rank(), builder.scalar(S64, 0));
    result[attrs_.dim] = position;
    return result;
  }

  Instruction* read_slice(Builder& builder, Instruction* array, Instruction* position) const {
    Dims sizes = array->shape.dims();
    sizes[attrs_.dim] = 1;
    Instruction* slice = builder.dynamic_slice(array, starts(builder, array, position), sizes);
    sizes.erase(sizes.begin() + attrs_.dim);
    return builder.reshape(slice, sizes);
  }

  Instruction* write_slice(Builder& builder, Instruction* array, Instruction* slice,
                           Instruction* position) const {
    slice = builder.reshape(slice, stacked(slice->shape, 1).dims());
    return builder.dynamic_update_slice(array, slice, starts(builder, array, position));
  }

  Instructions operands_;
  ScanAttrs attrs_;
  Computation* step_;
  int64_t inputs_ = 0;
  int64_t length_ = 0;
  std::vector<Shape> outputs_;
};

}  // namespace

Instruction* build_scan(Builder& builder, const Instructions& operands, const ScanAttrs& attrs,
                        Computation* step) {
  return ScanLoop(operands, attrs, step).build(builder);
}

}  // namespace ulpine
