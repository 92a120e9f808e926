// Literals from and to C++ values.
#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "ulpine/array/literal.h"
#include "ulpine/array/strided.h"
#include "ulpine/types/native.h"

namespace ulpine {

// A copy of `values`, which are in row-major order.
template <typename T>
Literal make_literal(Dims dims, std::span<const T> values) {
  const Shape shape(element_type_of<T>, std::move(dims));
  if (shape.size() != std::ssize(values)) {
    throw InvalidInput("{} has {} elements, not {}", shape, shape.size(), values.size());
  }
  return copy_to_literal({.type = shape.type(),
                          .dims = shape.dims(),
                          .strides = shape.strides(),
                          .data = reinterpret_cast<std::byte*>(const_cast<T*>(values.data())),
                          .padded = true});
}

template <typename T>
Literal make_literal(Dims dims, std::initializer_list<T> values) {
  return make_literal(std::move(dims), std::span(values.begin(), values.size()));
}

// The literal's own memory, in the order of its layout. `T` is const for a read-only literal.
template <typename T>
std::span<T> span_of(const Literal& literal) {
  static_assert(!element_type_of<T>.is_sub_byte(), "packed elements have no address: to_vector");
  if (literal.type() != element_type_of<T> || (literal.read_only() && !std::is_const_v<T>)) {
    throw InvalidInput("cannot view {}{} as {}{}", literal.read_only() ? "read-only " : "",
                       literal.shape(), std::is_const_v<T> ? "" : "writable ", element_type_of<T>);
  }
  return {reinterpret_cast<T*>(literal.data()), static_cast<size_t>(literal.size())};
}

// A copy of the elements in row-major order.
template <typename T>
std::vector<T> to_vector(const Literal& literal) {
  if (literal.type() != element_type_of<T>) {
    throw InvalidInput("cannot read {} as {}", literal.shape(), element_type_of<T>);
  }
  const Literal unpacked = unpack_codes(literal.row_major());
  const auto* first = reinterpret_cast<const T*>(unpacked.data());
  return {first, first + unpacked.size()};
}

}  // namespace ulpine
