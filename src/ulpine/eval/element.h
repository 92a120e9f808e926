// One element of an array of any type, and the ways to reach it.
#pragma once

#include <complex>
#include <cstdint>
#include <span>
#include <vector>

#include "ulpine/array/literal.h"
#include "ulpine/types/rounding.h"

namespace ulpine::eval {

using Literals = std::span<const Literal>;

// Codes (see types/codes.h). Only a complex type uses the second.
struct Element {
  uint64_t code = 0;
  uint64_t imag = 0;
};

Element element_at(const Literal& array, int64_t position);
void set_element(Literal& array, int64_t position, Element element);
// An integer element as an index or a size. Unsigned values past the range of int64_t saturate.
int64_t index_at(const Literal& array, int64_t position);

// A complex value converts to a real type by its real part.
Element convert(ElementType from, ElementType to, Element element, Rounding rounding = {});
Literal convert(const Literal& array, ElementType type);

// Functions are computed in long double, which has bits to spare beyond f64.
using Real = long double;
using Complex = std::complex<Real>;
uint64_t round_real(ElementType type, Real value);
Element round_complex(ElementType type, Complex value);
Complex decode_complex(ElementType type, Element element);

// A row-major array of zero codes, whatever the layout of `shape`.
Literal new_array(const Shape& shape);
Literal filled_array(const Shape& shape, Element element);
// One array as itself and several as a tuple, as `shape` has them.
Literal pack_results(const Shape& shape, std::vector<Literal> arrays);

// The position of `index` in an array with these strides.
inline int64_t offset_of(const Dims& index, const Dims& strides) {
  int64_t offset = 0;
  for (size_t dim = 0; dim < index.size(); ++dim) offset += index[dim] * strides[dim];
  return offset;
}

// Calls visit(index, position) for each index into `sizes`, in row-major order.
template <typename Visit>
void for_each_index(const Dims& sizes, Visit visit) {
  Dims index(sizes.size(), 0);
  const int64_t count = product(sizes);
  for (int64_t position = 0; position < count; ++position) {
    visit(static_cast<const Dims&>(index), position);
    for (size_t dim = sizes.size(); dim-- > 0 && ++index[dim] == sizes[dim];) index[dim] = 0;
  }
}

}  // namespace ulpine::eval
