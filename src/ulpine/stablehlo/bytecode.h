// MLIR bytecode, read into a tree of operations.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "ulpine/stablehlo/attribute.h"

namespace ulpine::stablehlo {

// The version of StableHLO that is read. Clients write in it, whichever they use themselves.
inline constexpr std::array<int64_t, 3> kVersion = {1, 13, 0};

// Numbers the values of a whole program. Those of a region follow all that it can see from outside.
using ValueId = uint64_t;

struct Operation;

// StableHLO has one block in each.
struct Region {
  ValueId first_value = 0;  // Its arguments come first.
  size_t argument_count = 0;
  std::vector<Operation> operations;
};

struct Operation {
  std::string_view dialect;
  std::string_view name;  // Without its version: "add", for "add_v1".
  Attribute location;
  std::optional<Attribute> extras;  // A dictionary of the attributes that are not the op's own.
  std::string_view encoded_properties;
  std::vector<ValueId> operands;
  ValueId first_result = 0;
  size_t result_count = 0;
  std::vector<Region> regions;
  const Tables* tables = nullptr;

  // The op's own attributes. Bytecode holds them without their names, in alphabetical order.
  template <size_t Count>
  std::array<Attribute, Count> properties() const {
    Cursor cursor(encoded_properties);
    return [&]<size_t... Is>(std::index_sequence<Is...>) {
      return std::array{(static_cast<void>(Is), Attribute(*tables, cursor.number()))...};
    }(std::make_index_sequence<Count>());
  }
  Attribute property() const { return properties<1>()[0]; }
  std::optional<Attribute> extra(std::string_view key) const {
    return extras ? extras->find(key) : std::nullopt;
  }
};

// Points into the bytes from which it was read.
struct Bytecode {
  Tables tables;
  std::vector<uint64_t> value_types;  // An index into the table of types, for each value.
  Region top;

  Shape shape_of(ValueId value) const { return decode_shape(tables, value_types[value]); }
};

// Throws InvalidInput if the bytes are damaged.
std::unique_ptr<Bytecode> read_bytecode(std::string_view bytes);

}  // namespace ulpine::stablehlo
