#include "ulpine/array/npy.h"

#include <algorithm>
#include <charconv>
#include <string_view>

#include "ulpine/array/bits.h"
#include "ulpine/array/file.h"
#include "ulpine/array/strided.h"
#include "ulpine/support/error.h"
#include "ulpine/types/extended.h"

namespace ulpine {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr int64_t kNpyAlignment = 64;

int npy_item_size(ElementType type) { return std::max(type.storage_bits() / 8, 1); }

// NumPy's kind and size, such as "f4".
std::string npy_type_code(ElementType type) {
  char kind = 'V';
  if (type.is_boolean()) kind = 'b';
  if (type.is_integer() && !type.is_sub_byte()) kind = type.is_signed ? 'i' : 'u';
  if (type == F16 || type == F32 || type == F64) kind = 'f';
  if (type.is_complex()) kind = 'c';
  return fmt::format("{}{}", kind, npy_item_size(type));
}

ElementType parse_npy_type(std::string_view code, std::optional<ElementType> untyped) {
  if (code == "f1") return F8E5M2;  // The one ml_dtypes type that NumPy takes for a float.
  if (untyped && npy_type_code(*untyped) == code) return *untyped;
  if (code == "V1") {
    throw InvalidInput("its elements are untyped bytes, so a type of 8 bits or fewer is needed");
  }
  for (const ElementType type : named_array_types()) {
    if (npy_type_code(type) == code) return type;
  }
  throw InvalidInput("its dtype '{}' is not a number type that ulpine has", code);
}

// The header is a Python dictionary. Returns its text from the start of a key's value.
std::string_view npy_value(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  const size_t start = header.find_first_not_of(": ", colon);
  if (start == std::string_view::npos) throw InvalidInput("its header has no '{}'", key);
  return header.substr(start);
}

// Such as "<f4".
std::string_view npy_descriptor(std::string_view header) {
  const std::string_view value = npy_value(header, "descr");
  const size_t end = value.find(value.front(), 1);
  if ((value.front() != '\'' && value.front() != '"') || end == std::string_view::npos || end < 2) {
    throw InvalidInput("its elements are records, not numbers");
  }
  return value.substr(1, end - 1);
}

Dims npy_dims(std::string_view header) {
  std::string_view text = npy_value(header, "shape");
  Dims dims;
  while (true) {
    // Python 2 wrote an L after a long integer.
    text.remove_prefix(std::min(text.find_first_not_of("(, L"), text.size()));
    if (text.starts_with(')')) return dims;
    const auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), dims.emplace_back());
    if (error != std::errc{}) throw InvalidInput("its header has a malformed shape");
    text.remove_prefix(end - text.data());
  }
}

std::string_view find_npy_header(const Literal& file) {
  const std::string_view text = chars_of(file);
  if (text.size() < 12 || !text.starts_with(kNpyMagic)) throw InvalidInput("it is not a .npy file");
  const int version = static_cast<uint8_t>(text[6]);
  if (version < 1 || version > 3) throw InvalidInput("its .npy version is {}, not 1 to 3", version);
  const int length_bytes = version == 1 ? 2 : 4;
  const uint64_t length = load_field(file.data() + 8, 0, 8 * length_bytes);
  if (8 + length_bytes + length > text.size()) throw InvalidInput("its header is cut short");
  return text.substr(8 + length_bytes, length);
}

void swap_byte_order(const Literal& array) {
  const int size = npy_item_size(array.type().component());
  std::byte* const end = array.data() + array.nbytes();
  for (std::byte* item = array.data(); item < end; item += size) std::reverse(item, item + size);
}

Literal parse_npy(const Literal& file, std::optional<ElementType> untyped) {
  const std::string_view header = find_npy_header(file);
  const std::string_view descriptor = npy_descriptor(header);
  const Dims dims = npy_dims(header);
  Layout layout = Layout::row_major(std::ssize(dims));
  if (npy_value(header, "fortran_order").starts_with("True")) {
    std::ranges::reverse(layout.minor_to_major);
  }
  const Shape shape(parse_npy_type(descriptor.substr(1), untyped), dims, layout);
  const int64_t offset = header.data() + header.size() - chars_of(file).data();
  const int64_t needed = shape.size() * npy_item_size(shape.type());
  if (file.size() - offset < needed) {
    throw InvalidInput("it is cut short: {} takes {} bytes, and it has {}", shape, needed,
                       file.size() - offset);
  }
  // A copy, since NumPy overwrites files in place.
  Literal array = copy_to_literal({.type = shape.type(),
                                   .dims = dims,
                                   .strides = shape.strides(),
                                   .data = file.data() + offset,
                                   .padded = true});
  if (descriptor.front() == '>') swap_byte_order(array);
  return array;
}

std::string make_npy_header(const Shape& shape) {
  std::string dims;
  for (const int64_t size : shape.dims()) dims += fmt::format("{}, ", size);
  std::string text = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}), }}",
                                 npy_type_code(shape.type()), dims);
  const int64_t prefix = std::ssize(kNpyMagic) + 4;
  const int64_t length = round_up(prefix + std::ssize(text) + 1, kNpyAlignment) - prefix;
  text.resize(length - 1, ' ');
  const std::string version_and_length = {1, 0, static_cast<char>(length),
                                          static_cast<char>(length >> 8)};
  return std::string(kNpyMagic) + version_and_length + text + '\n';
}

}  // namespace

Literal read_npy(const std::string& path, std::optional<ElementType> untyped) {
  try {
    return parse_npy(map_file(path), untyped);
  } catch (const InvalidInput& error) {
    throw InvalidInput("cannot read {}: {}", path, error.what());
  }
}

void write_npy(const std::string& path, const Literal& array) {
  refuse_extended(array.type(), "save");
  if (!array.shape().is_array()) {
    throw InvalidInput("cannot write {}: {} is not an array", path, array.shape());
  }
  const std::string header = make_npy_header(array.shape());
  AtomicFile file(path);
  file.write(0, header);
  file.write(std::ssize(header), chars_of(unpack_codes(array.row_major())));
  file.commit();
}

}  // namespace ulpine
