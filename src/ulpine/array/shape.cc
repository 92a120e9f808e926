#include "ulpine/array/shape.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ulpine/array/limits.h"
#include "ulpine/support/error.h"

namespace ulpine {
namespace {

void check_dims(const Shape& shape) {
  if (shape.rank() > kMaxRank) {
    throw InvalidInput("an array has {} dimensions, and the limit is {}", shape.rank(), kMaxRank);
  }
  if (!shape.is_array() && shape.rank() > 0) {
    throw InvalidInput("a {} has no dimensions", shape.type());
  }
  int64_t bits = shape.type().storage_bits();
  for (const int64_t size : shape.dims()) {
    if (size < 0) throw InvalidInput("{} has a negative size", shape);
    if (__builtin_mul_overflow(bits, std::max<int64_t>(size, 1), &bits) || bits > kMaxArrayBits) {
      throw InvalidInput("{} is too large: the limit is 2^57 bytes", shape);
    }
  }
}

void check_layout(const Shape& shape) {
  const Dims& order = shape.layout().minor_to_major;
  if (std::ssize(order) == shape.rank() && shape.layout().is_row_major()) return;
  if (!std::ranges::is_permutation(order, dims_between(0, shape.rank()))) {
    throw InvalidInput("the layout {{{}}} does not list each dimension of {} once",
                       fmt::join(order, ","), shape);
  }
}

void append_leaf_shapes(const Shape& shape, std::vector<Shape>& leaves) {
  if (!shape.is_tuple()) leaves.push_back(shape);
  for (const Shape& element : shape.elements()) append_leaf_shapes(element, leaves);
}

}  // namespace

Layout Layout::row_major(int64_t rank) {
  Layout layout = {.minor_to_major = Dims(rank)};
  for (int64_t& dim : layout.minor_to_major) dim = --rank;
  return layout;
}

bool Layout::is_row_major() const {
  int64_t expected = std::ssize(minor_to_major);
  for (const int64_t dim : minor_to_major) {
    if (dim != --expected) return false;
  }
  return true;
}

Shape::Shape(ElementType type, Dims dims)
    : type_(type), dims_(std::move(dims)), layout_(Layout::row_major(rank())) {
  check_dims(*this);
}

Shape::Shape(ElementType type, Dims dims, Layout layout)
    : type_(type), dims_(std::move(dims)), layout_(std::move(layout)) {
  check_dims(*this);
  check_layout(*this);
}

Shape Shape::tuple(std::vector<Shape> elements) {
  Shape shape;
  shape.type_ = TUPLE;
  shape.elements_ = std::move(elements);
  return shape;
}

int64_t Shape::nbytes() const {
  int64_t total = ceil_div(size() * type_.storage_bits(), 8);
  for (const Shape& element : elements_) total += element.nbytes();
  return total;
}

Dims Shape::strides() const {
  Dims strides(rank());
  int64_t stride = 1;
  for (const int64_t dim : layout_.minor_to_major) {
    strides[dim] = stride;
    stride *= dims_[dim];
  }
  return strides;
}

std::vector<Shape> Shape::leaves() const {
  std::vector<Shape> leaves;
  append_leaf_shapes(*this, leaves);
  return leaves;
}

Shape Shape::with_type(ElementType type) const {
  return {type, dims_, {.minor_to_major = layout_.minor_to_major}};
}

Shape Shape::with_dims(Dims dims) const { return {type_, std::move(dims)}; }

bool operator==(const Shape& a, const Shape& b) {
  return a.type_ == b.type_ && a.dims_ == b.dims_ && a.elements_ == b.elements_;
}

std::string to_string(const Shape& shape) {
  if (!shape.is_tuple()) return fmt::format("{}[{}]", shape.type(), fmt::join(shape.dims(), ","));
  std::vector<std::string> elements;
  for (const Shape& element : shape.elements()) elements.push_back(to_string(element));
  return fmt::format("({})", fmt::join(elements, ", "));
}

}  // namespace ulpine
