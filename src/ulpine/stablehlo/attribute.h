// The attributes and types of a StableHLO program. They stay encoded until they are asked for, so
// that those of unknown kinds, and most source locations, cost nothing.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ulpine/array/literal.h"
#include "ulpine/stablehlo/cursor.h"

namespace ulpine::stablehlo {

// VHLO is the versioned form of StableHLO.
enum class Dialect : uint8_t { vhlo, builtin, shardy, other };

struct Encoded {
  Dialect dialect;
  std::string_view bytes;
};

// What the rest of the bytecode refers to by index.
struct Tables {
  std::vector<std::string_view> strings;
  std::vector<Encoded> attributes;
  std::vector<Encoded> types;
};

// Throws Unsupported for a type that HLO lacks, such as one with a dynamic size.
Shape decode_shape(const Tables& tables, uint64_t type_index);

struct SourcePosition {
  std::string_view file;
  int line = 0;
  int column = 0;
};

// Each accessor throws InvalidInput if the attribute is of another kind.
class Attribute {
 public:
  Attribute(const Tables& tables, uint64_t index);

  int64_t integer() const;  // Also of a boolean or an enumerator.
  bool boolean() const { return integer() != 0; }
  double real() const;
  std::string_view string() const;
  std::vector<Attribute> elements() const;

  // Of a dictionary.
  std::vector<std::pair<std::string_view, Attribute>> entries() const;
  std::optional<Attribute> find(std::string_view name) const;
  Attribute at(std::string_view name) const;

  // Of a tensor. If all its elements are the same, `literal` may give just one, as a scalar.
  Literal literal() const;
  Shape shape() const;
  Dims integers() const;

  // Of a location: the innermost place that it names.
  SourcePosition position() const;
  // Of a location: the name of its op, with the scopes around it, or nothing.
  std::string_view op_name() const;

  // As XLA spells it in HLO text: `{uplo = 76 : ui8, name = "x"}`.
  std::string text(int depth = 0) const;

  // Of a reference to a symbol, such as a mesh.
  bool is_symbol() const;
  std::string_view symbol() const;

  // Shardy's attributes are a code and then fields, which these read.
  uint64_t shardy_code() const;
  Cursor shardy_fields(uint64_t expected_code) const;
  Attribute sibling(uint64_t index) const { return {*tables_, index}; }
  Attribute child(Cursor& cursor) const { return sibling(cursor.number()); }
  std::vector<Attribute> children(Cursor& cursor) const;
  std::string_view next_string(Cursor& cursor) const;

 private:
  enum class Kind : uint8_t;

  Kind kind() const;
  Cursor fields(Kind expected) const;

  const Tables* tables_;
  Encoded encoded_;
};

}  // namespace ulpine::stablehlo
