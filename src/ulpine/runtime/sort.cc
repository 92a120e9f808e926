#include "ulpine/runtime/sort.h"

#include "ulpine/passes/sort_keys.h"
#include "ulpine/runtime/sort_words.h"

namespace ulpine {

HostFunction bind_sort(const Instruction& op) {
  if (!is_word_sort(op)) throw Unsupported(op.location, "sort: the comparator has no keys");
  return bind_word_sort(op.shape);
}

}  // namespace ulpine
