// Recipes for reductions, windows, dots and convolutions.
#include "fuzz/programs/scope.h"

namespace ulpine::fuzz {
namespace {

// The evaluator's time for a product goes by its multiplications.
int64_t most_products(const Scope& s) { return 24 * s.most_elements(); }

Instruction* combined(Scope& s, Op op, Instruction* x, Attributes attributes) {
  const Combiner combiner = random_combiner(s, x->type());
  Instruction* initial = s.dice.one_in(5) ? s.operand(x->shape.with_dims({})) : combiner.identity;
  Instructions operands = {x, initial};
  for (Instruction*& operand : operands) operand = combiner.rounds ? s.summable(operand) : operand;
  return s.b.add(op, operands, std::move(attributes), {combiner.computation});
}

Dims dims_to_reduce(Scope& s, const Instruction* x) {
  const int64_t rank = x->shape.rank();
  return rank > 0 && s.dice.one_in(2) ? Dims{rank - 1} : s.dice.subset(rank);
}

Instruction* reducing(Scope& s) {
  Instruction* x = s.pick();
  return combined(s, Op::reduce, x, DimsAttrs{dims_to_reduce(s, x)});
}

// As in softmax, norms and block quantization.
Instruction* normalizing(Scope& s) {
  Instruction* total = reducing(s);
  Instruction* x = total->operand(0);
  Instruction* spread =
      s.b.broadcast(total, x->shape.dims(), other_dims(x->shape.rank(), total->dims()));
  return s.b.binary(s.dice.one_of({Op::subtract, Op::multiply, Op::add}), x, spread);
}

Instruction* locating_extremum(Scope& s) {
  Instruction* x = s.pick();
  const Dims dims = s.dice.subset(x->shape.rank(), 1);
  if (dims.empty() || x->type().is_complex()) return nullptr;
  const bool finds_largest = s.dice.one_in(2);
  Builder b(*s.b.module().add_computation("extremum"));
  Instructions p;
  for (const ElementType type : {x->type(), S32, x->type(), S32}) {
    p.push_back(b.parameter(Shape(type, {})));
  }
  Instruction* better = b.compare(finds_largest ? Direction::gt : Direction::lt, p[0], p[2]);
  Instruction* same = b.compare(Direction::eq, p[0], p[2]);
  Instruction* earlier = b.binary(Op::and_, same, b.compare(Direction::lt, p[1], p[3]));
  Instruction* stays = b.binary(Op::or_, better, earlier);
  b.computation().root = b.tuple({b.select(stays, p[0], p[2]), b.select(stays, p[1], p[3])});

  const double worst = finds_largest ? x->type().lowest_finite() : x->type().max_finite();
  const Instructions operands = {x, s.b.iota(x->shape.with_type(S32), dims[0]),
                                 s.b.scalar(x->type(), worst), s.b.scalar(S32, 1 << 30)};
  return s.b.add(Op::reduce, operands, DimsAttrs{dims}, {&b.computation()});
}

WindowDim any_window(Dice& dice, int64_t size, bool dilates) {
  WindowDim dim = {.size = dice.integer(1, std::clamp<int64_t>(size, 1, 4))};
  dim.stride = dice.mostly(dice.one_in(3) ? dim.size : 1, 1, 3);
  if (dice.one_in(2)) dim.pad_low = dice.mostly(dim.size / 2, dilates ? -1 : 0, 3);
  if (dice.one_in(2)) dim.pad_high = dice.mostly(dim.size / 2, dilates ? -1 : 0, 3);
  if (dilates && dice.one_in(6)) dim.base_dilation = dice.integer(2, 3);
  if (dilates && dice.one_in(6)) dim.window_dilation = dice.integer(2, 3);
  return dim;
}

WindowAttrs pooling_window(Dice& dice, const Shape& shape, bool dilates) {
  Window window(shape.rank());
  for (const int64_t dim : dice.subset(shape.rank(), dice.integer(1, 2))) {
    window[dim] = any_window(dice, shape.dim(dim), dilates);
  }
  return {window};
}

Instruction* pooling(Scope& s) {
  Instruction* x = s.pick();
  return combined(s, Op::reduce_window, x, pooling_window(s.dice, x->shape, true));
}

Instruction* scanning(Scope& s) {
  Instruction* x = s.pick();
  Window window(x->shape.rank());
  for (const int64_t dim : s.dice.subset(x->shape.rank(), 1)) {
    window[dim].size = std::max<int64_t>(x->shape.dim(dim), 1);
    (s.dice.one_in(3) ? window[dim].pad_high : window[dim].pad_low) = window[dim].size - 1;
  }
  return combined(s, Op::reduce_window, x, WindowAttrs{window});
}

Instruction* unpooling(Scope& s) {
  Instruction* x = s.pick();
  if (x->type().is_complex()) return nullptr;
  const WindowAttrs attrs = pooling_window(s.dice, x->shape, false);
  Instruction* zero = s.b.scalar(x->type(), 0);
  Computation* sum = s.b.scalar_computation(Op::add, x->type());
  const Shape pooled = s.b.add(Op::reduce_window, {x, zero}, attrs, {sum})->shape;
  Computation* keeps = comparator(s, {x}, {s.dice.one_of({Direction::ge, Direction::le})});
  return s.b.add(Op::select_and_scatter, {x, s.summable(s.operand(pooled)), zero}, attrs,
                 {keeps, sum});
}

ElementType product_type(Scope& s, ElementType operand) {
  if (operand.is_complex() || s.dice.one_in(2)) return operand;
  return operand.is_float() ? s.dice.one_of({F32, F32, BF16, F64}) : s.dice.one_of({S32, S32, F32});
}

Instruction* second_factor(Scope& s, const Instruction* first, const Dims& sizes) {
  const ElementType other = s.type();
  const bool mixes = other.kind == first->type().kind && s.dice.one_in(4);
  return s.summable(s.operand(Shape(mixes ? other : first->type(), sizes)));
}

// Any roles for the dimensions of an earlier value, on either side.
Instruction* contracting(Scope& s) {
  Instruction* x = s.summable(s.pick());
  const Dims roles = s.dice.permutation(x->shape.rank());
  const int64_t summed = std::min(s.dice.mostly(1, 0, 2), x->shape.rank());
  const int64_t shared = std::min(summed + s.dice.mostly(0, 0, 2), x->shape.rank());
  const Dims shared_sizes = pick(x->shape.dims(), std::span(roles).first(shared));
  const int64_t room =
      std::min(most_products(s) / std::max<int64_t>(x->shape.size(), 1),
               4 * s.most_elements() / std::max<int64_t>(product(shared_sizes), 1));
  const Dims unordered = joined(shared_sizes, s.dice.sizes(s.dice.mostly(1, 0, 2), room));
  const Dims places = s.dice.permutation(std::ssize(unordered));
  Dims sizes(places.size());
  for (size_t i = 0; i < places.size(); ++i) sizes[places[i]] = unordered[i];

  DotAttrs attrs = {.lhs_batch = {roles.begin() + summed, roles.begin() + shared},
                    .rhs_batch = {places.begin() + summed, places.begin() + shared},
                    .lhs_contracting = {roles.begin(), roles.begin() + summed},
                    .rhs_contracting = {places.begin(), places.begin() + summed}};
  Instruction* y = second_factor(s, x, sizes);
  if (s.dice.one_in(2)) {
    std::swap(x, y);
    std::swap(attrs.lhs_batch, attrs.rhs_batch);
    std::swap(attrs.lhs_contracting, attrs.rhs_contracting);
  }
  return s.b.dot(x, y, attrs, product_type(s, x->type()));
}

Instruction* multiplying_matrices(Scope& s) {
  Dims sizes = s.dice.sizes(3, most_products(s));
  // Enough rows for panels, and as deep as can be, so that those are cut into slabs.
  if (s.dice.one_in(3)) {
    sizes = {s.dice.integer(9, 40), s.dice.integer(8, 70)};
    sizes.push_back(most_products(s) * 3 / product(sizes));
  }
  const DotAttrs attrs = {.lhs_contracting = {s.dice.mostly(1, 0, 1)},
                          .rhs_contracting = {s.dice.integer(0, 1)}};
  const auto matrix = [&](int64_t free, int64_t summed) {
    return summed == 0 ? Dims{sizes[2], free} : Dims{free, sizes[2]};
  };
  Instruction* x =
      s.summable(s.operand(Shape(s.type(), matrix(sizes[0], attrs.lhs_contracting[0]))));
  Instruction* y = second_factor(s, x, matrix(sizes[1], attrs.rhs_contracting[0]));
  return s.b.dot(x, y, attrs, product_type(s, x->type()));
}

// Weights of a narrow type, with a scale for each block.
Instruction* multiplying_quantized(Scope& s) {
  const int64_t block = s.dice.one_of({3, 16, 32, 32, 64, 128}), blocks = s.dice.integer(1, 4);
  const int64_t depth = block * blocks, columns = s.dice.size(8 * s.most_elements() / depth);
  const int64_t rows = s.dice.size(s.dice.one_in(2) ? 4 : 40);
  const ElementType wide = s.dice.one_of({F32, BF16, F16});
  const ElementType narrow =
      s.dice.one_of({F4E2M1FN, F4E2M1FN, S4, U4, S2, S8, F6E2M3FN, s.type()});
  Instruction* x = s.summable(s.operand(Shape(wide, {rows, depth})));
  Instruction* codes = s.summable(s.fresh(Shape(narrow, {columns, depth})));
  const ElementType scale_type = s.dice.one_of({F8E8M0FNU, F8E4M3FN, wide});
  Instruction* scales = s.summable(s.fresh(Shape(scale_type, {columns, blocks})));
  const DotAttrs attrs = {.lhs_contracting = {1}, .rhs_contracting = {1}};
  if (s.dice.one_in(4)) {
    return s.b.add(Op::scaled_dot, Shape(F32, {rows, columns}),
                   {x, codes, s.b.scalar(wide, 1), scales}, attrs);
  }
  const Dims by_block = {columns, blocks, block};
  Instruction* spread = s.b.broadcast(s.b.convert(scales, wide), by_block, {0, 1});
  Instruction* weights =
      s.b.binary(Op::multiply, s.b.reshape(s.b.convert(codes, wide), by_block), spread);
  return s.b.dot(x, s.b.reshape(weights, {columns, depth}), attrs, s.dice.one_of({F32, wide}));
}

// One short integer sum for each block of weights.
Instruction* multiplying_blocks(Scope& s) {
  const int64_t block = s.dice.one_of({8, 16, 24, 32, 32, 40}), blocks = s.dice.size(20);
  const int64_t rows = s.dice.size(9);
  const int64_t columns = s.dice.size(8 * s.most_elements() / (block * blocks + 1));
  const auto factor = [&](ElementType type, int64_t count) {
    return s.b.convert(s.fresh(Shape(type, {count, blocks, block})), s.dice.one_of({S32, type}));
  };
  Instructions factors = {factor(s.dice.one_of({S8, S8, S4, U8}), rows),
                          factor(s.dice.one_of({S4, U4}), columns)};
  if (s.dice.one_in(3)) std::swap(factors[0], factors[1]);
  return s.b.dot(factors[0], factors[1], {{1}, {1}, {2}, {2}}, S32);
}

Instruction* multiplying_ragged(Scope& s) {
  const Dims sizes = s.dice.sizes(3, s.most_elements());
  const int64_t groups = s.dice.integer(1, 4);
  Instruction* x = s.summable(s.operand(Shape(s.type(), {sizes[0], sizes[1]})));
  Instruction* y = second_factor(s, x, {groups, sizes[1], sizes[2]});
  Literal lengths(Shape(S32, {groups}));
  for (int64_t i = 0; i < groups; ++i) lengths.set_code(i, s.dice.integer(0, sizes[0] / groups));
  const DotAttrs attrs = {
      .lhs_contracting = {1}, .rhs_contracting = {1}, .lhs_ragged = {0}, .rhs_group = {0}};
  return s.b.add(Op::ragged_dot, {x, y, s.b.constant(lengths)}, attrs);
}

Instruction* convolving(Scope& s) {
  const int64_t spatial = s.dice.one_of({0, 1, 1, 2, 2, 2, 3});
  const int64_t groups = s.dice.mostly(1, 1, 9), outputs = s.dice.size(groups > 1 ? 9 : 70);
  Dims input = s.dice.sizes(spatial + 2, most_products(s) / (4 * groups * (outputs + 2)));
  Dims kernel = {outputs * groups, input[1]};
  ConvolutionAttrs attrs;
  const bool groups_batch = s.dice.one_in(4);
  (groups_batch ? attrs.batch_groups : attrs.feature_groups) = groups;
  input[groups_batch ? 0 : 1] *= groups;
  for (int64_t i = 0; i < spatial; ++i) {
    attrs.window.push_back(any_window(s.dice, input[2 + i], true));
    attrs.window.back().reversed = s.dice.one_in(6);
    kernel.push_back(attrs.window.back().size);
  }
  // Deals out the dimensions, and returns the sizes in their places.
  const auto label = [&](const Dims& by_role, int64_t& first, int64_t& second, Dims& rest) {
    const Dims places = s.dice.permutation(spatial + 2);
    first = places[0];
    second = places[1];
    rest.assign(places.begin() + 2, places.end());
    Dims sizes(places.size());
    for (size_t i = 0; i < by_role.size(); ++i) sizes[places[i]] = by_role[i];
    return sizes;
  };
  input = label(input, attrs.input_batch, attrs.input_feature, attrs.input_spatial);
  kernel = label(kernel, attrs.kernel_output, attrs.kernel_input, attrs.kernel_spatial);
  label({}, attrs.output_batch, attrs.output_feature, attrs.output_spatial);
  Instruction* x = s.summable(s.operand(Shape(s.type(), input)));
  return s.b.add(Op::convolution, {x, second_factor(s, x, kernel)}, attrs);
}

}  // namespace

Combiner random_combiner(Scope& s, ElementType type) {
  Op op = s.dice.one_of({Op::add, Op::add, Op::add, Op::maximum, Op::minimum, Op::multiply});
  if (type.is_complex()) op = Op::add;
  if (!type.is_float() && !type.is_complex() && s.dice.one_in(4)) {
    op = s.dice.one_of({Op::and_, Op::or_, Op::xor_});
  }
  double identity = op == Op::multiply ? 1 : 0;
  if (op == Op::maximum) identity = type.has_infinity() ? -HUGE_VAL : type.lowest_finite();
  if (op == Op::minimum) identity = type.has_infinity() ? HUGE_VAL : type.max_finite();
  if (op == Op::and_) identity = type.is_signed ? -1 : HUGE_VAL;

  Computation* computation = s.b.scalar_computation(op, type);
  if (s.dice.one_in(10)) {
    Builder b(*s.b.module().add_computation("indirect"));
    const Instructions pair = {b.parameter(Shape(type, {})), b.parameter(Shape(type, {}))};
    b.computation().root = b.add(Op::call, pair, {}, {computation});
    computation = &b.computation();
  }
  return {computation, s.b.scalar(type, identity), op == Op::add || op == Op::multiply};
}

std::vector<Recipe> accumulating_recipes() {
  return {reducing,
          reducing,
          reducing,
          normalizing,
          normalizing,
          pooling,
          scanning,
          locating_extremum,
          unpooling,
          contracting,
          convolving,
          contracting,
          convolving,
          multiplying_matrices,
          multiplying_matrices,
          multiplying_quantized,
          multiplying_ragged,
          multiplying_blocks};
}

}  // namespace ulpine::fuzz
