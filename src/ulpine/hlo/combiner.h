// What the computation of a reduce, reduce-window, scatter or all-reduce does.
#pragma once

#include <optional>

#include "ulpine/hlo/module.h"

namespace ulpine {

// The op that `combiner` applies to its two parameters, if that is all it does and the op is add,
// multiply, maximum, minimum, and, or or xor. Calls, copies and tuples on the way do not count.
std::optional<Op> combining_op(const Computation& combiner);

// Whether each result of `combiner` is the sum or the product of its own two parameters. Floats
// then accumulate in at least f32 and round once, at the end. Any other combiner rounds as written.
bool is_sum_or_product(const Computation& combiner);

// The op that gives result number `result` of such a combiner, which may have several.
std::optional<Op> combining_op(const Computation& combiner, int64_t result);

// Whether a computation only picks among its arguments, as that of an argmax does. Then the initial
// values may take part any number of times.
bool only_selects(const Computation& computation);

}  // namespace ulpine
