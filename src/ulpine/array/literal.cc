#include "ulpine/array/literal.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "ulpine/array/bits.h"
#include "ulpine/array/physical.h"
#include "ulpine/array/strided.h"
#include "ulpine/support/error.h"
#include "ulpine/types/codes.h"
#include "ulpine/types/extended.h"

namespace ulpine {
namespace {

constexpr int64_t kLiteralAlignment = 64;

void append_leaf_literals(const Literal& literal, std::vector<Literal>& leaves) {
  if (!literal.shape().is_tuple()) leaves.push_back(literal);
  for (const Literal& element : literal.elements()) append_leaf_literals(element, leaves);
}

// Removes the leaves that it uses from the front of `leaves`.
Literal arrange_leaves(const Shape& shape, std::span<const Literal>& leaves) {
  if (shape.is_tuple()) {
    std::vector<Literal> elements;
    elements.reserve(shape.elements().size());
    for (const Shape& element : shape.elements()) {
      elements.push_back(arrange_leaves(element, leaves));
    }
    return Literal::tuple(std::move(elements));
  }
  if (leaves.empty()) throw InvalidInput("no value is left for the tuple element {}", shape);
  return std::exchange(leaves, leaves.subspan(1)).front();
}

Literal map_elements(const Literal& tuple, Literal (Literal::*function)() const) {
  std::vector<Literal> elements;
  elements.reserve(tuple.elements().size());
  for (const Literal& element : tuple.elements()) elements.push_back((element.*function)());
  return Literal::tuple(std::move(elements));
}

bool is_all_row_major(const Shape& shape) {
  return shape.layout().is_row_major() && std::ranges::all_of(shape.elements(), is_all_row_major);
}

int code_storage_bits(ElementType type) {
  return type.storage_bits() / (type.is_complex() ? 2 : 1);
}

// Bits that belong to no element, such as the end of the last byte, may differ.
bool same_codes_in_memory_order(const Literal& a, const Literal& b) {
  if (std::equal(a.data(), a.data() + a.nbytes(), b.data())) return true;
  for (int64_t i = 0, count = a.size() * (a.type().is_complex() ? 2 : 1); i < count; ++i) {
    if (a.code(i) != b.code(i)) return false;
  }
  return true;
}

}  // namespace

Literal::Literal(Shape shape) : shape_(std::move(shape)) {
  for (const Shape& element : shape_.elements()) elements_.emplace_back(element);
  if (!shape_.is_array()) return;
  // calloc leaves fresh pages untouched, where an aligned allocation would have to be cleared.
  void* block = std::calloc(round_up(nbytes(), kLiteralAlignment) + kLiteralAlignment, 1);
  if (block == nullptr) throw SystemError("cannot allocate {} bytes for {}", nbytes(), shape_);
  owner_.reset(block, std::free);
  data_ = static_cast<std::byte*>(block) + -reinterpret_cast<uintptr_t>(block) % kLiteralAlignment;
}

Literal Literal::view(Shape shape, void* data, std::shared_ptr<void> owner, bool read_only) {
  if (shape.is_tuple()) throw InvalidInput("cannot view memory as the tuple {}", shape);
  Literal literal;
  literal.shape_ = std::move(shape);
  literal.data_ = static_cast<std::byte*>(data);
  literal.owner_ = std::move(owner);
  literal.read_only_ = read_only;
  return literal;
}

Literal Literal::tuple(std::vector<Literal> elements) {
  std::vector<Shape> shapes;
  shapes.reserve(elements.size());
  for (const Literal& element : elements) shapes.push_back(element.shape());
  Literal literal;
  literal.shape_ = Shape::tuple(std::move(shapes));
  literal.elements_ = std::move(elements);
  return literal;
}

Literal Literal::from_leaves(const Shape& shape, std::span<const Literal> leaves) {
  Literal literal = arrange_leaves(shape, leaves);
  if (!leaves.empty()) throw InvalidInput("{} values too many for {}", leaves.size(), shape);
  return literal;
}

Literal Literal::scalar(ElementType type, double value) {
  if (!type.is_array()) throw InvalidInput("a {} cannot hold a number", type);
  refuse_extended(type, "put a number in");
  Literal literal(Shape(type, {}));
  literal.set_code(0, encode_double(type.component(), value));
  return literal;
}

std::vector<Literal> Literal::leaves() const {
  std::vector<Literal> leaves;
  append_leaf_literals(*this, leaves);
  return leaves;
}

uint64_t Literal::code(int64_t i) const {
  const ElementType element = type();
  const uint64_t field = load_field(data_, i, code_storage_bits(element));
  if (element.is_boolean()) return field != 0 ? 1 : 0;
  return element.is_complex() ? field : field & low_bits(element.bits);
}

void Literal::set_code(int64_t i, uint64_t code) {
  store_field(data_, i, code_storage_bits(type()), code);
}

Literal Literal::clone() const {
  if (shape_.is_tuple()) return map_elements(*this, &Literal::clone);
  Literal copy(shape_);
  std::copy_n(data_, nbytes(), copy.data_);
  return copy;
}

Literal Literal::row_major() const {
  if (is_all_row_major(shape_)) return *this;
  if (shape_.is_tuple()) return map_elements(*this, &Literal::row_major);
  if (type().is_extended()) return to_logical(to_physical(*this), shape_);
  return copy_to_literal(as_strided(*this));
}

Literal Literal::reinterpret(Shape shape) const {
  if (shape_.is_tuple() || shape.nbytes() > nbytes()) {
    throw InvalidInput("cannot view the memory of {} as {}", shape_, shape);
  }
  return view(std::move(shape), data_, owner_, read_only_);
}

bool operator==(const Literal& a, const Literal& b) {
  if (a.shape() != b.shape()) return false;
  if (!a.shape().is_array()) return a.elements() == b.elements();
  if (a.type().is_extended()) return to_physical(a) == to_physical(b);
  return same_codes_in_memory_order(a.row_major(), b.row_major());
}

}  // namespace ulpine
