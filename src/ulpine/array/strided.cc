#include "ulpine/array/strided.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "ulpine/array/bits.h"
#include "ulpine/support/error.h"
#include "ulpine/types/extended.h"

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

void copy_elements(const StridedArray& array, std::byte* out) {
  switch (array.type.storage_bits()) {
    case 8: return copy_whole_elements<1>(array, out);
    case 16: return copy_whole_elements<2>(array, out);
    case 32: return copy_whole_elements<4>(array, out);
    case 64: return copy_whole_elements<8>(array, out);
    case 128: return copy_whole_elements<16>(array, out);
    default: return copy_sub_byte_elements(array, out);
  }
}

}  // namespace

StridedArray as_strided(const Literal& literal) {
  if (!literal.shape().is_array()) throw InvalidInput("{} is not an array", literal.shape());
  refuse_extended(literal.type(), "exchange");
  return {.type = literal.type(),
          .dims = literal.shape().dims(),
          .strides = literal.shape().strides(),
          .data = literal.data(),
          .read_only = literal.read_only(),
          .owner = literal.owner()};
}

Literal unpack_codes(const Literal& literal) {
  if (!literal.type().is_sub_byte()) return literal;
  Literal bytes(literal.shape().with_type(U8));
  unpack_fields(literal.data(), literal.size(), literal.type().bits, bytes.data());
  return bytes;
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
  const std::optional<Layout> layout = dense_layout(array);
  if (!layout || !layout->is_row_major()) {
    copy_elements(array, result.data());
  } else if (array.padded && array.type.is_sub_byte()) {
    pack_fields(array.data, result.size(), array.type.bits, result.data());
  } else {
    std::copy_n(array.data, result.nbytes(), result.data());
  }
  return result;
}

}  // namespace ulpine
