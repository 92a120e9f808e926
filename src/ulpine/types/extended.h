// Extended types: element types whose values are small arrays of an ordinary type.
//
// An array of them is stored as its physical array, which has the same dimensions and then the
// element's. The rules say nothing of sharding, since those trailing dimensions are never split.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ulpine/support/integers.h"
#include "ulpine/types/element_type.h"

namespace ulpine {

// Parameters, constants, tuples, control flow and custom-calls take every extended type.
struct ExtendedOps {
  bool movement = true;  // reshape, slice, gather, a scatter that overwrites, and the like.
  bool select = true;
  bool equality = true;
  bool collectives = true;  // Those that do no arithmetic.
  bool conversion = true;   // bitcast-convert to and from the physical array.

  friend bool operator==(const ExtendedOps&, const ExtendedOps&) = default;
};

struct ExtendedRules {
  std::string name;  // As in HLO text: "rgb" or "key<fry>".
  ElementType physical;
  Dims trailing;
  ExtendedOps allows;

  friend bool operator==(const ExtendedRules&, const ExtendedRules&) = default;
};

// JAX's PRNG keys, which are always registered.
inline constexpr ElementType THREEFRY_KEY = {
    .kind = TypeKind::extended, .extended_number = 0, .extended_bytes = 8};
inline constexpr ElementType RBG_KEY = {
    .kind = TypeKind::extended, .extended_number = 1, .extended_bytes = 16};

// For the life of the process. Equal rules give the same type again. Throws InvalidInput if the
// name is taken or malformed, or unless an element is 1 to 4096 whole bytes. Any thread may call.
ElementType register_extended_type(const ExtendedRules& rules);

std::optional<ElementType> find_extended_type(std::string_view name);
const ExtendedRules& rules_of(ElementType extended);

// Throws InvalidInput, "cannot <action> ...", for an extended type.
void refuse_extended(ElementType type, std::string_view action);

}  // namespace ulpine
