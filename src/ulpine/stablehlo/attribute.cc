#include "ulpine/stablehlo/attribute.h"

#include <fmt/ranges.h>

#include "ulpine/types/codes.h"

namespace ulpine::stablehlo {

enum class Attribute::Kind : uint8_t {
  array,
  dictionary,
  enumerator,
  boolean,
  integer,
  real,
  string,
  tensor,
  type,
  symbol,
  call_site,
  file_position,
  file_range,
  named_location,
  unknown,
};

namespace {

// Types and attributes refer to each other by index, so damage could make them a cycle.
constexpr int kMaxNesting = 64;

// Each VHLO type starts with a code.
constexpr uint64_t kComplexCode = 1, kTensorCode = 20, kTokenCode = 22, kTupleCode = 23;
// clang-format off
constexpr std::pair<uint64_t, ElementType> kScalarCodes[] = {
    {0, PRED}, {2, BF16}, {3, F16}, {4, F32}, {5, F64}, {6, F8E4M3FN}, {7, F8E5M2},
    {9, S64},  // index
    {10, S4}, {11, S8}, {12, S16}, {13, S32}, {14, S64},
    {15, U4}, {16, U8}, {17, U16}, {18, U32}, {19, U64},
    {27, F8E4M3FNUZ}, {28, F8E5M2FNUZ}, {29, F8E4M3B11FNUZ}, {31, S2}, {32, U2}, {35, F8E4M3},
    {36, F8E3M4}, {37, F4E2M1FN}, {38, F6E2M3FN}, {39, F6E3M2FN}, {40, F8E8M0FNU}};
// clang-format on

// An element type comes back as the shape of a scalar.
Shape decode_nested_shape(const Tables& tables, uint64_t index, int depth) {
  const Encoded& encoded = entry_at(tables.types, index);
  if (encoded.dialect != Dialect::vhlo) throw Unsupported("a type is not one of StableHLO's");
  if (depth > kMaxNesting) throw Unsupported("a type is nested over {} deep", kMaxNesting);
  Cursor cursor(encoded.bytes);
  const auto inner = [&] { return decode_nested_shape(tables, cursor.number(), depth + 1); };
  const uint64_t code = cursor.number();
  if (code == kTensorCode) {
    Dims dims(cursor.count());
    for (int64_t& size : dims) size = cursor.signed_number();
    if (std::ranges::any_of(dims, [](int64_t size) { return size < 0; })) {
      throw Unsupported("dynamic sizes are not supported");
    }
    return Shape(inner().type(), std::move(dims));
  }
  if (code == kTupleCode) {
    std::vector<Shape> elements(cursor.count());
    for (Shape& element : elements) element = inner();
    return Shape::tuple(std::move(elements));
  }
  if (code == kTokenCode) return Shape();
  if (code == kComplexCode) return Shape(complex_type(inner().type()), {});
  for (const auto& [scalar_code, type] : kScalarCodes) {
    if (code == scalar_code) return Shape(type, {});
  }
  throw Unsupported("StableHLO's type number {} is not supported", code);
}

// The type and the code of an integer or float attribute.
std::pair<ElementType, uint64_t> read_scalar(const Tables& tables, Cursor cursor) {
  const ElementType type = decode_shape(tables, cursor.number()).type();
  const uint64_t code = type.bits <= 8 ? cursor.byte() : cursor.signed_number();
  return {type, code & low_bits(type.bits)};
}

// Booleans take a bit each.
Literal unpack_booleans(const Shape& shape, std::string_view bytes) {
  if (bytes.size() == 1 && (bytes[0] == '\0' || bytes[0] == '\xff')) {
    return Literal::scalar(PRED, bytes[0] != 0);
  }
  if (std::ssize(bytes) != ceil_div(shape.size(), 8)) {
    throw InvalidInput("a constant of shape {} has {} bytes", shape, bytes.size());
  }
  Literal literal(shape);
  for (int64_t i = 0; i < shape.size(); ++i) literal.set_code(i, bytes[i / 8] >> (i % 8) & 1);
  return literal;
}

// Every other element takes whole bytes.
Literal unpack_numbers(const Shape& shape, std::string_view bytes) {
  const ElementType type = shape.type();
  const int64_t width = ceil_div(type.storage_bits(), 8);
  if (std::ssize(bytes) != width && std::ssize(bytes) != width * shape.size()) {
    throw InvalidInput("a constant of shape {} has {} bytes", shape, bytes.size());
  }
  Literal literal(std::ssize(bytes) == width ? Shape(type, {}) : shape);
  if (type.is_sub_byte()) {
    for (int64_t i = 0; i < literal.size(); ++i)
      literal.set_code(i, bytes[i] & low_bits(type.bits));
  } else {
    std::memcpy(literal.data(), bytes.data(), bytes.size());
  }
  return literal;
}

std::string mlir_type_name(ElementType type) {
  if (!type.is_integer()) return to_string(type);
  return fmt::format("{}{}", type.is_signed ? "i" : "ui", type.bits);
}

std::string quote_mlir_string(std::string_view text) {
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c >= ' ' && c < 0x7f ? std::string(1, c) : fmt::format("\\{:03o}", c);
  }
  return quoted + '"';
}

}  // namespace

Shape decode_shape(const Tables& tables, uint64_t type_index) {
  return decode_nested_shape(tables, type_index, 0);
}

Attribute::Attribute(const Tables& tables, uint64_t index)
    : tables_(&tables), encoded_(entry_at(tables.attributes, index)) {}

Attribute::Kind Attribute::kind() const {
  using enum Kind;
  // By the code with which each starts.
  // clang-format off
  static constexpr Kind kVhlo[] = {
      unknown, array, boolean, enumerator, enumerator, enumerator, dictionary, enumerator, real,
      integer, unknown, enumerator, enumerator, enumerator, string, tensor, enumerator, type};
  static constexpr std::pair<uint64_t, Kind> kBuiltin[] = {
      {0, array}, {1, dictionary}, {2, string}, {4, symbol}, {10, call_site}, {11, file_position},
      {14, named_location}, {22, file_range}};
  // clang-format on
  if (encoded_.dialect != Dialect::vhlo && encoded_.dialect != Dialect::builtin) return unknown;
  const uint64_t code = Cursor(encoded_.bytes).number();
  if (encoded_.dialect == Dialect::vhlo) return code < std::size(kVhlo) ? kVhlo[code] : unknown;
  for (const auto& [builtin_code, kind] : kBuiltin) {
    if (code == builtin_code) return kind;
  }
  return unknown;
}

Cursor Attribute::fields(Kind expected) const {
  if (kind() != expected) throw InvalidInput("an attribute is not of the kind that its op needs");
  Cursor cursor(encoded_.bytes);
  cursor.number();
  return cursor;
}

int64_t Attribute::integer() const {
  if (kind() == Kind::boolean || kind() == Kind::enumerator) return fields(kind()).number();
  const auto [type, code] = read_scalar(*tables_, fields(Kind::integer));
  return decode_integer(type, code);
}

double Attribute::real() const {
  const auto [type, code] = read_scalar(*tables_, fields(Kind::real));
  return decode_double(type, code);
}

std::string_view Attribute::string() const {
  Cursor cursor = fields(Kind::string);
  return next_string(cursor);
}

std::vector<Attribute> Attribute::elements() const {
  Cursor cursor = fields(Kind::array);
  return children(cursor);
}

bool Attribute::is_symbol() const { return kind() == Kind::symbol; }

std::string_view Attribute::symbol() const {
  return sibling(fields(Kind::symbol).number()).string();
}

uint64_t Attribute::shardy_code() const {
  if (encoded_.dialect != Dialect::shardy) throw InvalidInput("an attribute is not Shardy's");
  return Cursor(encoded_.bytes).number();
}

Cursor Attribute::shardy_fields(uint64_t expected_code) const {
  if (shardy_code() != expected_code) {
    throw Unsupported("Shardy's attribute number {} is not supported here", shardy_code());
  }
  return fields(Kind::unknown);
}

std::vector<Attribute> Attribute::children(Cursor& cursor) const {
  std::vector<Attribute> result;
  for (uint64_t left = cursor.count(); left > 0; --left) result.push_back(child(cursor));
  return result;
}

std::string_view Attribute::next_string(Cursor& cursor) const {
  return entry_at(tables_->strings, cursor.number());
}

std::vector<std::pair<std::string_view, Attribute>> Attribute::entries() const {
  Cursor cursor = fields(Kind::dictionary);
  std::vector<std::pair<std::string_view, Attribute>> result;
  for (uint64_t left = cursor.count(); left > 0; --left) {
    const std::string_view name = child(cursor).string();
    result.emplace_back(name, child(cursor));
  }
  return result;
}

std::optional<Attribute> Attribute::find(std::string_view name) const {
  for (const auto& [key, value] : entries()) {
    if (key == name) return value;
  }
  return std::nullopt;
}

Attribute Attribute::at(std::string_view name) const {
  if (const std::optional<Attribute> value = find(name)) return *value;
  throw InvalidInput("the attribute '{}' is missing", name);
}

Shape Attribute::shape() const { return decode_shape(*tables_, fields(Kind::tensor).number()); }

Literal Attribute::literal() const {
  Cursor cursor = fields(Kind::tensor);
  const Shape shape = decode_shape(*tables_, cursor.number());
  if (!shape.is_array()) throw InvalidInput("a constant cannot have shape {}", shape);
  if (shape.size() == 0) return Literal(shape);
  return shape.type() == PRED ? unpack_booleans(shape, cursor.blob())
                              : unpack_numbers(shape, cursor.blob());
}

Dims Attribute::integers() const {
  const Literal values = literal();
  Dims result(shape().size());
  for (int64_t i = 0; i < std::ssize(result); ++i) {
    result[i] = decode_integer(values.type(), values.code(values.size() == 1 ? 0 : i));
  }
  return result;
}

SourcePosition Attribute::position() const {
  Attribute place = *this;
  for (int depth = 0; depth < kMaxNesting; ++depth) {
    const Kind kind = place.kind();
    if (kind == Kind::unknown) break;
    Cursor cursor = place.fields(kind);
    if (kind == Kind::file_position || kind == Kind::file_range) {
      const std::string_view file = child(cursor).string();
      const uint64_t known = kind == Kind::file_range ? cursor.number() : 2;
      const int line = known > 0 ? static_cast<int>(cursor.number()) : 0;
      return {file, line, known > 1 ? static_cast<int>(cursor.number()) : 0};
    }
    if (kind == Kind::named_location) cursor.number();
    place = child(cursor);  // What the name is given to, or the callee.
  }
  return {};
}

std::string_view Attribute::op_name() const {
  if (kind() != Kind::named_location) return {};
  Cursor cursor = fields(Kind::named_location);
  const std::string_view name = child(cursor).string();
  if (!name.ends_with(':')) return name;
  // That was the op's type, which JAX may put around its name.
  const Attribute inner = child(cursor);
  if (inner.kind() != Kind::named_location) return {};
  cursor = inner.fields(Kind::named_location);
  return child(cursor).string();
}

std::string Attribute::text(int depth) const {
  if (depth > kMaxNesting) throw Unsupported("an attribute is nested over {} deep", kMaxNesting);
  std::vector<std::string> parts;
  switch (kind()) {
    case Kind::array:
      for (const Attribute& element : elements()) parts.push_back(element.text(depth + 1));
      return fmt::format("[{}]", fmt::join(parts, ", "));
    case Kind::dictionary:
      for (const auto& [name, value] : entries()) {
        parts.push_back(fmt::format("{} = {}", name, value.text(depth + 1)));
      }
      return fmt::format("{{{}}}", fmt::join(parts, ", "));
    case Kind::boolean: return boolean() ? "true" : "false";
    case Kind::enumerator: return std::to_string(integer());
    case Kind::integer:
    case Kind::real: {
      const std::string type = mlir_type_name(read_scalar(*tables_, fields(kind())).first);
      return kind() == Kind::real ? fmt::format("{:#} : {}", real(), type)
                                  : fmt::format("{} : {}", integer(), type);
    }
    case Kind::string: return quote_mlir_string(string());
    case Kind::tensor:
      if (!shape().type().is_integer()) break;
      return fmt::format("array<{}: {}>", mlir_type_name(shape().type()),
                         fmt::join(integers(), ", "));
    case Kind::type:
      return mlir_type_name(decode_shape(*tables_, fields(Kind::type).number()).type());
    case Kind::symbol: return fmt::format("@{}", symbol());
    case Kind::call_site:
    case Kind::file_position:
    case Kind::file_range:
    case Kind::named_location:
    case Kind::unknown: break;
  }
  return "unknown";
}

}  // namespace ulpine::stablehlo
