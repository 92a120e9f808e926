#include "ulpine/passes/fusion/block_dots.h"

#include "ulpine/passes/fusion/loop_nest.h"
#include "ulpine/passes/fusion/narrow_dots.h"

namespace ulpine {
namespace {

constexpr int64_t kWeightsInAWord = 8;

// The narrow value that `op` holds, through widening converts and reshapes.
Instruction* narrow_form(Builder& b, Instruction* op) {
  if (op->is(Op::reshape)) return b.reshape(narrow_form(b, op->operand(0)), op->shape.dims());
  return before_widening(op) == op ? op : narrow_form(b, before_widening(op));
}

Computation* word_dot(Module& module, ElementType weight, ElementType activation) {
  Computation* body = module.add_computation("word_dot");
  Builder b(*body);
  Instruction* weights = b.bitcast_convert(b.parameter(Shape(U32, {})), weight);
  Instruction* activations = b.bitcast_convert(b.parameter(Shape(U32, {})), activation);
  Instruction* sum =
      b.dot(weights, activations, {.lhs_contracting = {0}, .rhs_contracting = {0}}, S32);
  body->root = b.binary(Op::add, sum, b.parameter(sum->shape));
  return body;
}

// Element `i` along a dimension of `x`, without that dimension.
Instruction* element_along(Builder& b, Instruction* x, int64_t dim, int64_t i) {
  Dims starts(x->shape.rank());
  Dims limits = x->shape.dims();
  starts[dim] = i;
  limits[dim] = i + 1;
  return b.reshape(b.slice(x, starts, limits),
                   pick(limits, other_dims(x->shape.rank(), Dims{dim})));
}

// The result loop that runs along each dimension of a read but its last.
Dims loops_of(const LoopNest::Read& read) {
  Dims loops;
  for (size_t dim = 0; dim + 1 < read.subscripts.size(); ++dim)
    loops.push_back(read.subscripts[dim][0].loop);
  return loops;
}

}  // namespace

Instruction* expand_block_dot(Builder& b, const Instruction& op, DotUnits units) {
  const auto& attrs = op.attrs<DotAttrs>();
  if (op.type() != S32 || attrs.lhs_contracting != Dims{op.operand(0)->shape.rank() - 1} ||
      attrs.rhs_contracting != Dims{op.operand(1)->shape.rank() - 1})
    return nullptr;
  const LoopNest nest = loop_nest_of(op);
  const int64_t depth = nest.combined[0];
  if (depth > 32 || depth % kWeightsInAWord != 0 || nest.count(nest.rows) > 8 ||
      op.shape.size() < 256)
    return nullptr;
  const int64_t weights_side = nest.reads[1].array == op.operand(1) ? 1 : 0;
  Instruction* weights = narrow_form(b, op.operand(weights_side));
  Instruction* x = narrow_form(b, op.operand(1 - weights_side));
  if (!weights->type().is_integer() || weights->type().bits != 4 ||
      !cast_preserves_values(x->type(), S8))
    return nullptr;

  // The sums are made in the order in which the weights lie, with the rows outermost.
  const Dims order = joined(nest.rows, loops_of(nest.reads[1]));
  const Shape sums(S32, pick(nest.result, order));
  Dims place(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) place[order[i]] = i;
  const auto spread = [&](Instruction* value, int64_t read) {
    return b.broadcast(value, sums.dims(), pick(place, loops_of(nest.reads[read])));
  };
  const auto with_number = [&](Op opcode, Instruction* value, double number) {
    return b.binary(opcode, value, b.full(value->shape, number));
  };

  // A shift and a mask turn a word of weights into one of narrow integers. The activations are
  // arranged to match: a word for each of those fields.
  const ElementType narrow = units.byte_quads ? S8 : S16;
  const int64_t together = 32 / narrow.bits;
  const int64_t fields = kWeightsInAWord / together;
  const int64_t words = depth / kWeightsInAWord;
  const int64_t rank = x->shape.rank() - 1;
  const Dims outer = pick(x->shape.dims(), dims_between(0, rank));
  Instruction* arranged =
      b.reshape(b.convert(x, narrow), joined(outer, Dims{words, together, fields}));
  arranged =
      b.transpose(arranged, joined(Dims{rank, rank + 2}, dims_between(0, rank), Dims{rank + 1}));
  arranged = b.reshape(b.bitcast_convert(arranged, U32), joined(Dims{words * fields}, outer));

  // Signed weights are raised by 8, which adds 8 times the sum of the activations.
  const bool is_signed = weights->type().is_signed;
  Instruction* total = b.full(sums, 0);
  if (is_signed)
    total = spread(with_number(Op::multiply,
                               b.reduce(Op::add, b.convert(x, S32), b.scalar(S32, 0), {rank}), -8),
                   0);

  Dims split = weights->shape.dims();
  split.back() = words;
  Instruction* packed =
      b.bitcast_convert(b.reshape(weights, joined(split, Dims{kWeightsInAWord})), U32);
  Computation* multiply = word_dot(b.module(), units.byte_quads ? U8 : S16, narrow);
  for (int64_t i = 0; i < words; ++i) {
    Instruction* word = spread(element_along(b, packed, packed->shape.rank() - 1, i), 1);
    if (is_signed) word = with_number(Op::xor_, word, 0x88888888);
    for (int64_t field = 0; field < fields; ++field) {
      Instruction* shifted =
          with_number(Op::shift_right_logical, word, 4.0 * static_cast<double>(field));
      Instruction* masked =
          with_number(Op::and_, shifted, units.byte_quads ? 0x0f0f0f0f : 0x000f000f);
      Instruction* activations = spread(element_along(b, arranged, 0, i * fields + field), 0);
      total = b.add(Op::map, sums, {masked, activations, total},
                    DimsAttrs{dims_between(0, sums.rank())}, {multiply});
    }
  }
  return b.transpose(total, place);
}

std::pair<ElementType, ElementType> types_within_words(const Instruction& map) {
  const Instruction& dot = *map.called[0]->root->operand(0);
  return {dot.operand(0)->type(), dot.operand(1)->type()};
}

}  // namespace ulpine
