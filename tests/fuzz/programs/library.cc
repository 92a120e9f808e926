// Recipes for the ops that the runtime or a library runs, or that expand into many others.
#include "fuzz/programs/scope.h"

namespace ulpine::fuzz {
namespace {

Instruction* sorting(Scope& s) {
  Instructions arrays = {s.pick()};
  const Shape& shape = arrays[0]->shape;
  if (shape.rank() == 0 || shape.type().is_complex()) return nullptr;
  while (s.dice.one_in(2)) arrays.push_back(s.operand(shape.with_type(s.type())));
  const CompareAttrs order = {s.dice.one_of({Direction::lt, Direction::gt}),
                              shape.type().is_float() && s.dice.one_in(2)};
  const SortAttrs attrs = {s.dice.mostly(shape.rank() - 1, 0, shape.rank() - 1), true};
  return s.b.add(Op::sort, arrays, attrs, {comparator(s, arrays, order)});
}

Instruction* taking_top(Scope& s) {
  Instruction* x = s.pick();
  if (x->shape.rank() == 0) return nullptr;
  return s.b.add(Op::topk, {x}, TopKAttrs{s.dice.size(x->shape.dims().back()), !s.dice.one_in(3)});
}

Instruction* drawing_bits(Scope& s) {
  const bool is_philox = s.dice.one_in(2);
  Instruction* state = s.operand(Shape(U64, {is_philox ? 3 : 2}));
  const Shape bits = s.pick()->shape.with_type(s.dice.one_of({U8, U16, U32, U64}));
  return s.b.add(Op::rng_bit_generator, Shape::tuple({state->shape, bits}), {state},
                 KindAttrs{is_philox ? "rng_philox" : "rng_three_fry"});
}

Instruction* transforming(Scope& s) {
  Instruction* x = s.b.convert(s.b.convert(s.pick(), S8), s.dice.one_of({F32, F64, C64, C128}));
  if (x->shape.rank() == 0) return nullptr;
  const FftKind kind = x->type().is_complex() ? FftKind::ifft : FftKind::rfft;
  return s.b.add(Op::fft, {x}, FftAttrs{kind, {x->shape.dims().back()}});
}

Instruction* solving(Scope& s) {
  const int64_t size = s.dice.size(9);
  Instruction* a = s.operand(Shape(s.dice.one_of({F32, F64}), {size, size}));
  if (s.dice.one_in(2)) return s.b.add(Op::cholesky, {a}, TriangularAttrs{s.dice.one_in(2)});
  Instruction* right = s.operand(a->shape.with_dims({size, s.dice.size(9)}));
  return s.b.add(Op::triangular_solve, {a, right}, TriangularAttrs{s.dice.one_in(2), true});
}

Instruction* normalizing_batch(Scope& s) {
  Instructions operands = {s.pick(&ElementType::is_float, F32)};
  const Shape& shape = operands[0]->shape;
  if (shape.rank() == 0 || !shape.type().has_nan()) return nullptr;
  const int64_t dim = s.dice.integer(0, shape.rank() - 1);
  while (operands.size() < 5) operands.push_back(s.operand(shape.with_dims({shape.dim(dim)})));
  return s.b.add(Op::batch_norm_inference, operands, BatchNormAttrs{0.25, dim});
}

}  // namespace

// By the first array, and sometimes then by the second.
Computation* comparator(Scope& s, const Instructions& arrays, CompareAttrs order) {
  Builder b(*s.b.module().add_computation("order"));
  Instructions p;
  for (size_t i = 0; i < 2 * arrays.size(); ++i) {
    p.push_back(b.parameter(Shape(arrays[i / 2]->type(), {})));
  }
  Instruction* before = b.add(Op::compare, {p[0], p[1]}, order);
  if (arrays.size() > 1 && !p[2]->type().is_complex() && s.dice.one_in(2)) {
    Instruction* ties =
        b.add(Op::compare, {p[0], p[1]}, CompareAttrs{Direction::eq, order.total_order});
    before =
        b.binary(Op::or_, before, b.binary(Op::and_, ties, b.compare(Direction::lt, p[2], p[3])));
  }
  b.computation().root = before;
  return &b.computation();
}

std::vector<Recipe> library_recipes() {
  return {sorting,      sorting,      sorting, taking_top,       taking_top,
          drawing_bits, transforming, solving, normalizing_batch};
}

}  // namespace ulpine::fuzz
