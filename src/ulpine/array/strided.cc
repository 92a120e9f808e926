#include "ulpine/array/strided.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "ulpine/array/bits.h"
#include "ulpine/support/error.h"

namespace ulpine {
namespace {

// The layout under which the array has no gaps or repeats, if there is one.
std::optional<Layout> dense_layout(const StridedArray& array) {
  const auto is_dense = [&](const Layout& layout) {
    int64_t stride = 1;
    for (const int64_t dim : layout.minor_to_major) {
      if (array.dims[dim] != 1 && array.strides[dim] != stride) return false;
      stride *= array.dims[dim];
    }
    return true;
  };
  Layout layout = Layout::row_major(std::ssize(array.dims));
  if (product(array.dims) == 0 || is_dense(layout)) return layout;
  std::ranges::sort(layout.minor_to_major, {}, [&](int64_t dim) { return array.strides[dim]; });
  return is_dense(layout) ? std::optional(layout) : std::nullopt;
}

std::optional<Layout> viewable_layout(const StridedArray& array) {
  if (array.padded && array.type.is_sub_byte()) return std::nullopt;
  const int alignment = std::max(array.type.component().storage_bits() / 8, 1);
  if (reinterpret_cast<uintptr_t>(array.data) % alignment != 0) return std::nullopt;
  return dense_layout(array);
}

// Calls copy(target, source) for each element's position in a row-major array and in this one.
template <typename Copy>
void for_each_position(const StridedArray& array, Copy copy) {
  const int64_t rank = std::ssize(array.dims);
  const int64_t size = product(array.dims);
  const int64_t length = rank == 0 ? 1 : array.dims.back();
  const int64_t step = rank == 0 ? 0 : array.strides.back();
  Dims index(rank);
  for (int64_t target = 0, source = 0; target < size; target += length) {
    for (int64_t i = 0; i < length; ++i) copy(target + i, source + i * step);
    for (int64_t dim = rank - 2; dim >= 0; --dim) {
      source += array.strides[dim];
      if (++index[dim] < array.dims[dim]) break;
      source -= array.strides[dim] * std::exchange(index[dim], 0);
    }
  }
}

template <int64_t kBytes>
void copy_whole_elements(const StridedArray& array, std::byte* out) {
  for_each_position(array, [out, in = array.data](int64_t target, int64_t source) {
    std::memcpy(out + target * kBytes, in + source * kBytes, kBytes);
  });
}

void copy_sub_byte_elements(const StridedArray& array, std::byte* out) {
  const int width = array.type.bits;
  const int source_width = array.padded ? 8 : width;
  for_each_position(array, [=, in = array.data](int64_t target, int64_t source) {
    store_field(out, target, width, load_field(in, source, source_width));
  });
}

}  // namespace

StridedArray as_strided(const Literal& literal) {
  if (!literal.shape().is_array()) throw InvalidInput("{} is not an array", literal.shape());
  return {.type = literal.type(),
          .dims = literal.shape().dims(),
          .strides = literal.shape().strides(),
          .data = literal.data(),
          .read_only = literal.read_only(),
          .owner = literal.owner()};
}

StridedArray padded_copy(const Literal& literal) {
  const Literal bytes(literal.shape().with_type(U8));
  const int width = literal.type().bits;
  const std::byte* in = literal.data();
  std::byte* out = bytes.data();
  for (int64_t i = 0, size = literal.size(); i < size; ++i) {
    out[i] = static_cast<std::byte>(load_field(in, i, width));
  }
  StridedArray result = as_strided(bytes);
  result.type = literal.type();
  result.padded = true;
  return result;
}

bool can_view(const StridedArray& array) { return viewable_layout(array).has_value(); }

Literal to_literal(StridedArray array) {
  std::optional<Layout> layout = viewable_layout(array);
  if (!layout) return copy_to_literal(array);
  return Literal::view(Shape(array.type, std::move(array.dims), std::move(*layout)), array.data,
                       std::move(array.owner), array.read_only);
}

Literal copy_to_literal(const StridedArray& array) {
  Literal result(Shape(array.type, array.dims));
  switch (array.type.storage_bits()) {
    case 8: copy_whole_elements<1>(array, result.data()); break;
    case 16: copy_whole_elements<2>(array, result.data()); break;
    case 32: copy_whole_elements<4>(array, result.data()); break;
    case 64: copy_whole_elements<8>(array, result.data()); break;
    case 128: copy_whole_elements<16>(array, result.data()); break;
    default: copy_sub_byte_elements(array, result.data());
  }
  return result;
}

}  // namespace ulpine
