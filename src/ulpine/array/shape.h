// Shape: the type of a value. An array of elements, a tuple of shapes, or a token.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ulpine/support/integers.h"
#include "ulpine/types/element_type.h"

namespace ulpine {

// The order of an array's dimensions in memory.
struct Layout {
  Dims minor_to_major;
  // What HLO text holds after the colon, such as "T(8,128)E(4)". Kept only to be printed.
  std::string annotations;

  static Layout row_major(int64_t rank);
  bool is_row_major() const;

  friend bool operator==(const Layout&, const Layout&) = default;
};

class Shape {
 public:
  // A token.
  Shape() = default;
  // An array, row-major unless told otherwise. Throws InvalidInput if a size is negative, or if the
  // rank or the size in bytes is past the limits.
  Shape(ElementType type, Dims dims);
  Shape(ElementType type, Dims dims, Layout layout);
  static Shape tuple(std::vector<Shape> elements);

  ElementType type() const { return type_; }
  bool is_array() const { return type_.is_array(); }
  bool is_tuple() const { return type_ == TUPLE; }

  const Dims& dims() const { return dims_; }
  int64_t dim(int64_t i) const { return dims_[i]; }
  int64_t rank() const { return std::ssize(dims_); }
  int64_t size() const { return product(dims_); }  // In elements.
  int64_t nbytes() const;                          // Packed. A tuple's is the sum over its leaves.
  const Layout& layout() const { return layout_; }
  Dims strides() const;  // In elements, under the layout.

  const std::vector<Shape>& elements() const { return elements_; }
  // The arrays and tokens in this shape, depth first. An array is its own only leaf.
  std::vector<Shape> leaves() const;

  Shape with_type(ElementType type) const;  // Keeps the order of dimensions.
  Shape with_dims(Dims dims) const;         // Row-major.

  // Ignores layouts, which never change what a program computes.
  friend bool operator==(const Shape& a, const Shape& b);

 private:
  ElementType type_ = TOKEN;
  Dims dims_;
  Layout layout_;
  std::vector<Shape> elements_;
};

// As in HLO text, without layouts: "(f32[2,3], pred[])".
std::string to_string(const Shape& shape);

}  // namespace ulpine
