// Removes an element type from a program's arithmetic, as XLA's HloElementTypeConverter does.
#pragma once

#include "ulpine/hlo/module.h"

namespace ulpine {

// Makes every op that reads `eliminate`, or produces it from no operands, run in `replace` between
// converts. Returns whether anything changed.
//
// Parameters, constants, tuples, converts, bitcast-converts, infeed, outfeed and custom-calls keep
// the type. So do ops that call computations, whose bodies are rewritten instead: a reduce then
// rounds at every step. Throws Unsupported, leaving the module as it was, if an op produces
// `eliminate` from operands of other types.
bool convert_element_type(Module& module, ElementType eliminate, ElementType replace);

}  // namespace ulpine
