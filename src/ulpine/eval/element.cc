#include "ulpine/eval/element.h"

#include <bit>
#include <cmath>
#include <limits>

#include "ulpine/types/codes.h"

namespace ulpine::eval {

Element element_at(const Literal& array, int64_t position) {
  if (!array.type().is_complex()) return {array.code(position)};
  return {array.code(2 * position), array.code(2 * position + 1)};
}

void set_element(Literal& array, int64_t position, Element element) {
  if (!array.type().is_complex()) return array.set_code(position, element.code);
  array.set_code(2 * position, element.code);
  array.set_code(2 * position + 1, element.imag);
}

int64_t index_at(const Literal& array, int64_t position) {
  const int64_t value = decode_integer(array.type(), array.code(position));
  return value < 0 && !array.type().is_signed ? std::numeric_limits<int64_t>::max() : value;
}

Element convert(ElementType from, ElementType to, Element element, Rounding rounding) {
  Element result = {convert_code(from.component(), to.component(), element.code, rounding)};
  if (from.is_complex() && to.is_complex()) {
    result.imag = convert_code(from.component(), to.component(), element.imag, rounding);
  }
  return result;
}

Literal convert(const Literal& array, ElementType type) {
  if (array.type() == type) return array;
  Literal result = new_array(array.shape().with_type(type));
  for (int64_t i = 0, count = array.size(); i < count; ++i) {
    set_element(result, i, convert(array.type(), type, element_at(array, i)));
  }
  return result;
}

uint64_t round_real(ElementType type, Real value) {
  auto narrowed = static_cast<double>(value);
  // Of the two doubles around an inexact value the odd one is never a tie of a narrower type, so
  // going through it rounds once.
  const bool is_even = std::bit_cast<uint64_t>(narrowed) % 2 == 0;
  if (type != F64 && is_even && narrowed != value) narrowed = std::nexttoward(narrowed, value);
  return encode_double(type, narrowed);
}

Element round_complex(ElementType type, Complex value) {
  return {round_real(type.component(), value.real()), round_real(type.component(), value.imag())};
}

Complex decode_complex(ElementType type, Element element) {
  const ElementType part = type.component();
  return {decode_double(part, element.code), decode_double(part, element.imag)};
}

Literal new_array(const Shape& shape) { return Literal(Shape(shape.type(), shape.dims())); }

Literal filled_array(const Shape& shape, Element element) {
  Literal result = new_array(shape);
  for (int64_t i = 0, count = shape.size(); i < count; ++i) set_element(result, i, element);
  return result;
}

Literal pack_results(const Shape& shape, std::vector<Literal> arrays) {
  return shape.is_tuple() ? Literal::tuple(std::move(arrays)) : arrays[0];
}

}  // namespace ulpine::eval
