// What each elementwise op means, one element at a time.
#pragma once

#include <span>

#include "ulpine/eval/element.h"
#include "ulpine/hlo/module.h"

namespace ulpine::eval {

// Any elementwise instruction.
Element apply(const Instruction& op, std::span<const Element> operands);

// An op with no attributes whose operands and result are all of `type`. Unary ops ignore `b`.
Element apply(Op op, ElementType type, Element a, Element b = {});

bool compare(CompareAttrs attrs, ElementType type, Element a, Element b);

}  // namespace ulpine::eval
