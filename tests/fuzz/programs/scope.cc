#include "fuzz/programs/scope.h"

#include <bit>

#include "ulpine/eval/evaluator.h"
#include "ulpine/hlo/rewrite.h"
#include "ulpine/types/declared.h"

namespace ulpine::fuzz {

Dims Dice::shuffled(Dims values) {
  for (int64_t i = 1; i < std::ssize(values); ++i) std::swap(values[i], values[integer(0, i)]);
  return values;
}

Dims Dice::subset(int64_t rank) { return subset(rank, integer(std::min<int64_t>(rank, 1), rank)); }

Dims Dice::subset(int64_t rank, int64_t count) {
  Dims dims = permutation(rank);
  dims.resize(std::min(rank, count));
  std::ranges::sort(dims);
  return dims;
}

int64_t Dice::size(int64_t most) {
  if (one_in(150)) return 0;
  if (most <= 1) return 1;
  const int64_t top = static_cast<int64_t>(std::bit_width<uint64_t>(most)) - 1;
  const int64_t power = int64_t{1} << std::max(integer(0, top), integer(0, top));
  const int64_t chosen = one_of({power, power, power - 1, power + 1, power / 2 * 3,
                                 integer(power, 2 * power), integer(1, most)});
  return std::clamp<int64_t>(chosen, 1, most);
}

Dims Dice::sizes(int64_t rank, int64_t most_elements) {
  Dims result;
  for (int64_t left = rank; left > 0; --left) {
    const double share = std::min(1.0, real(0.4, 1.6) / static_cast<double>(left));
    result.push_back(size(left == 1 ? most_elements : std::lround(std::pow(most_elements, share))));
    most_elements /= std::max<int64_t>(result.back(), 1);
  }
  return shuffled(result);
}

ElementType Dice::type() {
  if (!one_in(3)) return one_of({F32, F32, F32, BF16, BF16, F16, F64, S32, S32, S8, U8, PRED, S4});
  if (!one_in(4)) return named_array_types()[integer(0, std::ssize(named_array_types()) - 1)];
  if (one_in(4)) return int_format(static_cast<int>(integer(1, 8)), one_in(2));
  while (true) {
    FloatFormat format = {.exponent_bits = static_cast<int>(integer(1, 9)),
                          .mantissa_bits = static_cast<int>(integer(0, one_in(3) ? 24 : 4)),
                          .specials = static_cast<Specials>(integer(0, 4)),
                          .is_signed = !one_in(6),
                          .has_zero = !one_in(10)};
    if (one_in(4)) format.bias = static_cast<int>(integer(-2, 20));
    try {
      return float_format(format);
    } catch (const InvalidInput&) {  // NOLINT(bugprone-empty-catch): another is drawn.
    }
  }
}

Scope::Scope(Style& style, Module& module, Literals& arguments)
    : b(*module.add_computation("main")), dice(style.dice), style_(style), arguments_(&arguments) {}

Scope::Scope(Scope& outer, const Instructions& operands)
    : b(*outer.b.module().add_computation("called")),
      dice(outer.dice),
      style_(outer.style_),
      depth_(outer.depth_ + 1) {
  for (const Instruction* operand : operands) {
    b.parameter(operand->shape);
    values_.push_back(outer.value_of(operand));
  }
}

void Scope::grow(int64_t steps) {
  for (int64_t tries = 4 * steps; steps > 0 && tries > 0; --tries) {
    try {
      Instruction* made = dice.one_of(style_.recipes)(*this);
      if (made == nullptr || !value_of(made)) continue;
      offer(made);
      --steps;
    } catch (const InvalidInput&) {  // NOLINT(bugprone-empty-catch): another is tried.
    }
  }
}

void Scope::offer(Instruction* value) {
  if (value->shape.is_array()) arrays_.push_back(value);
  for (int64_t i = 0; i < std::ssize(value->shape.elements()); ++i) {
    offer(b.get_tuple_element(value, i));
  }
}

Instructions Scope::results() {
  Instructions chosen = {pick()};
  std::vector<bool> is_used(b.computation().size());
  for (const Instruction* op : b.computation().instructions()) {
    if (!value_of(op)) continue;
    for (const Instruction* operand : op->operands) is_used[operand->id] = true;
  }
  chosen[0] = arrays_.back();
  for (Instruction* array : std::span(arrays_).first(arrays_.size() - 1)) {
    if (is_used[array->id] ? dice.one_in(8) : !dice.one_in(8)) chosen.push_back(array);
  }
  return ulpine::pick(chosen, dice.permutation(std::ssize(chosen)));
}

Computation* Scope::finish(Instruction* root) {
  b.computation().root = root;
  remove_dead_code(b.computation());
  return &b.computation();
}

Instruction* Scope::pick() {
  if (arrays_.empty() || dice.one_in(25)) {
    const int64_t rank = dice.one_of({0, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5});
    offer(fresh(Shape(type(), dice.sizes(rank, most_elements()))));
    return arrays_.back();
  }
  return dice.one_in(3) ? dice.one_of(arrays_) : arrays_.back();
}

Instruction* Scope::pick(bool (ElementType::*is_suitable)() const, ElementType otherwise) {
  Instruction* x = pick();
  if ((x->type().*is_suitable)()) return x;
  const ElementType liked = type();
  return b.convert(x, (liked.*is_suitable)() ? liked : otherwise);
}

Instruction* Scope::adapted(Instruction* x, const Dims& sizes) {
  if (x->shape.size() == product(sizes)) return b.reshape(x, sizes);
  Dims dims;
  for (int64_t dim = 0; dim < std::ssize(sizes) && std::ssize(dims) < x->shape.rank(); ++dim) {
    if (sizes[dim] == x->shape.dim(std::ssize(dims))) dims.push_back(dim);
  }
  if (std::ssize(dims) == x->shape.rank()) return b.broadcast(x, sizes, dims);
  if (std::ranges::equal(sizes, x->shape.dims(), std::less_equal{})) {
    return b.slice(x, Dims(sizes.size()), sizes);
  }
  if (x->shape.size() < product(sizes) || !dice.one_in(3)) return nullptr;
  const int64_t first = dice.integer(0, x->shape.size() - product(sizes));
  return b.reshape(b.slice(b.reshape(x, {x->shape.size()}), {first}, {first + product(sizes)}),
                   sizes);
}

Instruction* Scope::operand(const Shape& shape) {
  for (int tries = 0; tries < 3 && !arrays_.empty() && !dice.one_in(5); ++tries) {
    if (Instruction* x = adapted(dice.one_of(arrays_), shape.dims())) {
      return b.convert(x, shape.type());
    }
  }
  if (shape.rank() == 0 || !dice.one_in(3)) return fresh(shape);
  const Dims dims = dice.one_in(2) ? Dims{} : dice.subset(shape.rank());
  return b.broadcast(fresh(shape.with_dims(ulpine::pick(shape.dims(), dims))), shape.dims(), dims);
}

Instruction* Scope::fresh(const Shape& shape) {
  if (shape.size() > 8 * most_elements()) throw InvalidInput("{} is too large", shape);
  if (shape.rank() > 0 && dice.one_in(15)) {
    return b.iota(shape.with_dims(shape.dims()), dice.integer(0, shape.rank() - 1));
  }
  if (shape.rank() == 0 && dice.one_in(2)) {
    return b.scalar(shape.type(), dice.one_of({0., -0., 1., 1., -1., 2., 0.5, 3., 4., HUGE_VAL}));
  }
  return input(test::random_literal(shape, dice, style_.values));
}

Instruction* Scope::input(Literal value) {
  if (arguments_ == nullptr || dice.one_in(10)) return b.constant(std::move(value));
  arguments_->push_back(value);
  return b.parameter(laid_out(value.shape()));
}

Shape Scope::laid_out(const Shape& shape) {
  if (!style_.has_layouts) return shape;
  return {shape.type(), shape.dims(), {dice.permutation(shape.rank())}};
}

Instruction* Scope::summable(Instruction* x) {
  const std::optional<Literal>& value = value_of(x);
  if (!value || x->type().is_integer() || BitSpan(*value).width() <= 7) return x;
  Instruction* whole = b.convert(x, S32);
  return b.convert(b.binary(Op::remainder, whole, b.full(whole->shape, 7)), x->type());
}

ElementType Scope::index_type() {
  return dice.one_of({S32, S32, S32, S64, U32, U64, U8, S8, S16, U4});
}

Instruction* Scope::indices(const Dims& sizes, int64_t most, ElementType type) {
  const Shape shape(type, sizes);
  if (dice.one_in(arguments_ == nullptr ? 2 : 5)) return operand(shape);
  Literal value(shape);
  for (int64_t i = 0; i < shape.size(); ++i) {
    const uint64_t wild = test::random_code(type, test::Values::special, dice);
    value.set_code(i, dice.one_in(8) ? wild : dice.integer(0, most + 1) & low_bits(type.bits));
  }
  return input(value);
}

int64_t Scope::room_beside(const Instruction* x) const {
  return std::max<int64_t>(2 * most_elements() / std::max<int64_t>(x->shape.size(), 1), 1);
}

const std::optional<Literal>& Scope::value_of(const Instruction* op) {
  const auto evaluated = [](const Instruction& approximate, std::span<const Literal> operands) {
    return evaluate(approximate, operands);
  };
  const auto compute = [&](const Instruction& next) -> std::optional<Literal> {
    if (next.is(Op::parameter)) return (*arguments_)[next.index()];
    if (next.shape.is_array() && next.shape.size() > 8 * most_elements()) return std::nullopt;
    Literals operands;
    for (const Instruction* operand : next.operands) {
      if (!values_[operand->id]) return std::nullopt;
      operands.push_back(*values_[operand->id]);
    }
    return required_result(next, operands, evaluated);
  };
  while (std::ssize(values_) <= op->id) {
    values_.push_back(compute(*b.computation().instructions()[values_.size()]));
  }
  return values_[op->id];
}

}  // namespace ulpine::fuzz
