// Complex arithmetic and functions, on pairs of real arrays.
#pragma once

#include "ulpine/passes/expr.h"

namespace ulpine {

struct ComplexExpr {
  Expr re, im;
};

Expr complex_abs(ComplexExpr z);

// Orders by the real part, then the imaginary part.
Expr complex_compare(CompareAttrs attrs, ComplexExpr z, ComplexExpr w);

// Any elementwise op from complex operands to a complex result. A unary op ignores `w`. Zeros,
// infinities and branch cuts follow Annex G of C, except that multiply is the schoolbook formula.
ComplexExpr complex_apply(Op op, ComplexExpr z, ComplexExpr w);

}  // namespace ulpine
