// Elementwise HLO written as arithmetic: `select(x < 0, -x, x * 2)`.
#pragma once

#include <concepts>
#include <type_traits>

#include "ulpine/hlo/builder.h"

// The functions here are found by their arguments, so names like `sqrt` hide nothing in `ulpine`.
namespace ulpine::expr {

// An array instruction, with the builder that takes what is computed from it.
class Expr {
 public:
  Expr(Builder& builder, Instruction* op) : builder_(&builder), op_(op) {}

  Builder& builder() const { return *builder_; }
  Instruction* op() const { return op_; }
  const Shape& shape() const { return op_->shape; }
  ElementType type() const { return op_->type(); }

  Expr apply(Op op) const { return {*builder_, builder_->unary(op, op_)}; }
  Expr to(ElementType type) const { return {*builder_, builder_->convert(op_, type)}; }
  Expr bitcast(ElementType type) const { return {*builder_, builder_->bitcast_convert(op_, type)}; }
  Expr reshape(Dims sizes) const { return {*builder_, builder_->reshape(op_, std::move(sizes))}; }
  Expr broadcast(Dims sizes, Dims dims = {}) const {
    return {*builder_, builder_->broadcast(op_, std::move(sizes), std::move(dims))};
  }
  Expr transpose(Dims order) const {
    return {*builder_, builder_->transpose(op_, std::move(order))};
  }

  // An operand to go with this one: a number fills this shape, and an expression is itself.
  Expr like(double value) const { return {*builder_, builder_->full(shape(), value)}; }
  static Expr like(Expr other) { return other; }

 private:
  Builder* builder_;
  Instruction* op_;
};

template <typename T>
concept Operand = std::same_as<T, Expr> || std::is_arithmetic_v<T>;

// At least one is an expression, which gives the other its shape.
template <typename A, typename B>
concept Operands = Operand<A> && Operand<B> && (std::same_as<A, Expr> || std::same_as<B, Expr>);

inline Expr first_expr(Expr a, Operand auto) { return a; }
inline Expr first_expr(double, Expr b) { return b; }

template <typename A, typename B>
  requires Operands<A, B>
Expr binary(Op op, A a, B b, Attributes attributes = {}) {
  const Expr model = first_expr(a, b);
  Builder& builder = model.builder();
  return {builder,
          builder.add(op, {model.like(a).op(), model.like(b).op()}, std::move(attributes))};
}

template <typename A, typename B>
  requires Operands<A, B>
Expr select(Expr condition, A if_true, B if_false) {
  const Expr model = first_expr(if_true, if_false);
  Builder& builder = model.builder();
  return {builder, builder.add(Op::select, {condition.op(), model.like(if_true).op(),
                                            model.like(if_false).op()})};
}

#define ULPINE_BINARY(name, op, ...)                        \
  template <typename A, typename B>                         \
    requires Operands<A, B>                                 \
  Expr name(A a, B b) {                                     \
    return binary(Op::op, a, b __VA_OPT__(, ) __VA_ARGS__); \
  }
ULPINE_BINARY(operator+, add)
ULPINE_BINARY(operator-, subtract)
ULPINE_BINARY(operator*, multiply)
ULPINE_BINARY(operator/, divide)
ULPINE_BINARY(operator%, remainder)
ULPINE_BINARY(operator&, and_)
ULPINE_BINARY(operator|, or_)
ULPINE_BINARY(operator^, xor_)
ULPINE_BINARY(operator<<, shift_left)
ULPINE_BINARY(operator>>, shift_right_logical)
ULPINE_BINARY(shift_right_arithmetic, shift_right_arithmetic)
ULPINE_BINARY(max, maximum)
ULPINE_BINARY(min, minimum)
ULPINE_BINARY(atan2, atan2)
ULPINE_BINARY(pow, power)
ULPINE_BINARY(equal, compare, CompareAttrs{Direction::eq})
ULPINE_BINARY(unequal, compare, CompareAttrs{Direction::ne})
ULPINE_BINARY(operator<, compare, CompareAttrs{Direction::lt})
ULPINE_BINARY(operator<=, compare, CompareAttrs{Direction::le})
ULPINE_BINARY(operator>, compare, CompareAttrs{Direction::gt})
ULPINE_BINARY(operator>=, compare, CompareAttrs{Direction::ge})
#undef ULPINE_BINARY

inline Expr operator-(Expr x) { return x.apply(Op::negate); }
inline Expr operator~(Expr x) { return x.apply(Op::not_); }
inline Expr abs(Expr x) { return x.apply(Op::abs); }
inline Expr sqrt(Expr x) { return x.apply(Op::sqrt); }
inline Expr exp(Expr x) { return x.apply(Op::exp); }
inline Expr expm1(Expr x) { return x.apply(Op::expm1); }
inline Expr log(Expr x) { return x.apply(Op::log); }
inline Expr log1p(Expr x) { return x.apply(Op::log1p); }
inline Expr sin(Expr x) { return x.apply(Op::sin); }
inline Expr cos(Expr x) { return x.apply(Op::cos); }
inline Expr is_finite(Expr x) { return x.apply(Op::is_finite); }
inline Expr is_nan(Expr x) { return unequal(x, x); }
// For f32 and f64.
inline Expr copysign(Expr magnitude, Expr sign) {
  const Expr negative = sign.bitcast(integer_type(sign.type().bits, true)) < 0;
  return select(negative, -abs(magnitude), abs(magnitude));
}

// Of at least one element.
inline Instruction* tuple_of(const std::vector<Expr>& elements) {
  Instructions ops;
  for (const Expr element : elements) ops.push_back(element.op());
  return elements[0].builder().tuple(std::move(ops));
}

}  // namespace ulpine::expr

namespace ulpine {
using expr::Expr;
}
