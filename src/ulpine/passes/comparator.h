// Finds the keys by which a sort's comparator orders its elements.
#pragma once

#include <vector>

#include "ulpine/hlo/builder.h"

namespace ulpine {

struct SortKey {
  // In the comparator. It is a function of the first of the two elements alone.
  const Instruction* value = nullptr;
  bool descending = false;
  bool total_order = false;
};

// The keys, most significant first, if the comparator is f(a) < f(b) or f(a) > f(b) for an
// elementwise f, or a chain of those in which each breaks the ties of the last. Otherwise none.
std::vector<SortKey> find_sort_keys(const Computation& comparator);

// Builds the key of every element of the sort's operands.
Instruction* build_sort_key(Builder& b, const Computation& comparator, const SortKey& key,
                            const Instructions& operands);

}  // namespace ulpine
