#include "ulpine/hlo/shape_rules.h"

#include <algorithm>

#include "ulpine/hlo/join.h"

namespace ulpine::shape_rules {

namespace {

// A few operands can name a great tuple many times over, so copies of their shapes are bounded.
constexpr int64_t kMaxShapeParts = int64_t{1} << 20;

int64_t count_parts(const Shape& shape) {
  int64_t count = 1;
  for (const Shape& element : shape.elements()) count += count_parts(element);
  return count;
}

}  // namespace

std::string to_string(Listed list) { return "{" + join(list.values, ",") + "}"; }

void Check::fail(fmt::string_view format, fmt::format_args args) {
  throw InvalidInput("{}", fmt::vformat(format, args));
}

const Shape& Check::declared() const {
  require(declared_ != nullptr, "the shape of the result must be given");
  return *declared_;
}

const Shape& Check::declared_array() const {
  require(declared().is_array(), "the result must be an array, not {}", declared());
  return declared();
}

ElementType Check::declared_type_or(ElementType otherwise) const {
  return declared_ == nullptr ? otherwise : declared_array().type();
}

const Shape& Check::array(int64_t i) const {
  require(i < count(), "takes at least {} operands, not {}", i + 1, count());
  require(operand(i).is_array(), "operand {} must be an array, not {}", i, operand(i));
  return operand(i);
}

void Check::scalar(int64_t i, ElementType type) const { matches(i, Shape(type, {})); }

void Check::matches(int64_t i, const Shape& expected) const {
  require(operand(i) == expected, "operand {} must be {}, not {}", i, expected, operand(i));
}

void Check::dim_in_range(std::string_view what, int64_t dim, int64_t rank) const {
  require(dim >= 0 && dim < rank, "{}: dimension {} is out of range for rank {}", what, dim, rank);
}

void Check::distinct_dims(std::string_view what, const Dims& dims, int64_t rank) const {
  for (size_t i = 0; i < dims.size(); ++i) {
    dim_in_range(what, dims[i], rank);
    require(!contains(std::span(dims).first(i), dims[i]), "{}: dimension {} is named twice", what,
            dims[i]);
  }
}

void Check::length(std::string_view what, size_t actual, int64_t expected) const {
  require(std::cmp_equal(actual, expected), "{}: {} given where {} expected", what, actual,
          expected);
}

int64_t Check::only_dim(const Dims& dims, int64_t rank) const {
  length("dimensions", dims.size(), 1);
  dim_in_range("dimensions", dims[0], rank);
  return dims[0];
}

int64_t Check::multiply_add(int64_t a, int64_t b, int64_t c) const {
  // The margin lets the layers below add a few such values without checking.
  constexpr int64_t limit = int64_t{1} << 60;
  const auto fits = [](int64_t value) { return value > -limit && value < limit; };
  int64_t result = 0;
  require(!__builtin_mul_overflow(a, b, &result) && fits(a) && fits(b) && fits(c) && fits(result) &&
              fits(result + c),
          "a size is too large: {} * {} + {}", a, b, c);
  return result + c;
}

const Shape& Check::callee(int64_t i, const std::vector<Shape>& parameters) const {
  const Computation& called = *op_->called[i];
  require(called.root != nullptr, "{} has no root", called.name);
  require(called.parameters().size() == parameters.size(), "{} must take {} parameters, not {}",
          called.name, parameters.size(), called.parameters().size());
  for (size_t number = 0; number < parameters.size(); ++number) {
    const Instruction* parameter = called.parameters()[number];
    require(parameter != nullptr, "{} has no parameter {}", called.name, number);
    require(parameter->shape == parameters[number], "parameter {} of {} must be {}, not {}", number,
            called.name, parameters[number], parameter->shape);
  }
  return called.root->shape;
}

void Check::callee(int64_t i, const std::vector<Shape>& parameters, const Shape& result) const {
  const Shape& actual = callee(i, parameters);
  require(actual == result, "{} must return {}, not {}", op_->called[i]->name, result, actual);
}

void Check::combiner(int64_t i, const std::vector<Shape>& arrays) const {
  const std::vector<Shape> scalars = scalars_of(arrays);
  callee(i, joined(scalars, scalars), one_or_tuple(scalars));
}

std::vector<Shape> Check::operand_shapes() const {
  std::vector<Shape> shapes;
  shapes.reserve(op_->operands.size());
  int64_t parts = 0;
  for (const Instruction* each : op_->operands) {
    parts += count_parts(each->shape);
    require(parts <= kMaxShapeParts, "the operands have more parts than the limit of {}",
            kMaxShapeParts);
    shapes.push_back(each->shape);
  }
  return shapes;
}

std::vector<Shape> Check::equal_arrays(int64_t count) const {
  std::vector<Shape> shapes = {array(0)};
  for (int64_t i = 1; i < count; ++i) {
    require(array(i).dims() == operand(0).dims(), "the dimensions of {} and {} differ", operand(0),
            operand(i));
    shapes.push_back(operand(i));
  }
  return shapes;
}

Shape one_or_tuple(std::vector<Shape> shapes) {
  return shapes.size() == 1 ? std::move(shapes[0]) : Shape::tuple(std::move(shapes));
}

std::vector<Shape> scalars_of(const std::vector<Shape>& arrays) {
  std::vector<Shape> scalars;
  scalars.reserve(arrays.size());
  for (const Shape& array : arrays) scalars.push_back(array.with_dims({}));
  return scalars;
}

}  // namespace ulpine::shape_rules
