#include "ulpine/kernel/value.h"

#include <algorithm>
#include <bit>

#include "ulpine/kernel/builder.h"
#include "ulpine/support/error.h"

namespace ulpine::kernel {
namespace {

// Operands as values of one type, with at least `lanes` lanes.
template <size_t N>
std::array<Value, N> unify(Opcode opcode, const std::array<Operand, N>& operands, int lanes = 1) {
  Value typed;
  for (const Operand& operand : operands) {
    if (!operand.value.defined()) continue;
    typed = operand.value;
    lanes = std::max(lanes, typed.lanes());
  }
  if (!typed.defined()) throw InternalError("kernel {}: no operand has a type", opcode);
  std::array<Value, N> values;
  for (size_t i = 0; i < N; ++i) {
    const Value value = operands[i].value.defined()
                            ? operands[i].value
                            : typed.builder().constant(typed.scalar(), operands[i].number);
    if (value.scalar() != typed.scalar()) {
      throw InternalError("kernel {}: operands are {} and {}", opcode, value.type(), typed.type());
    }
    values[i] = splat(value, lanes);
  }
  return values;
}

Value make(Opcode opcode, Type type, Value a, Value b = {}, Value c = {}) {
  return a.builder().pure({opcode, type, {a.id(), b.id(), c.id()}});
}

Value lane_wise(Opcode opcode, Value a) { return make(opcode, a.type(), a); }

Value lane_wise(Opcode opcode, Operand a, Operand b) {
  const auto [x, y] = unify<2>(opcode, {a, b});
  return make(opcode, x.type(), x, y);
}

Value comparison(Opcode opcode, Operand a, Operand b) {
  const auto [x, y] = unify<2>(opcode, {a, b});
  return make(opcode, {Scalar::boolean, x.lanes()}, x, y);
}

}  // namespace

Type Value::type() const { return builder_->node(id_).type; }

std::optional<uint64_t> Value::constant_bits() const {
  const Node& node = builder_->node(id_);
  if (node.opcode != Opcode::constant || node.data.size() != 1) return std::nullopt;
  return node.data[0];
}

uint64_t Number::bits_as(Scalar scalar) const {
  if (scalar == Scalar::f64) return std::bit_cast<uint64_t>(real_);
  if (scalar == Scalar::f32) return std::bit_cast<uint32_t>(static_cast<float>(real_));
  if (is_real_ || scalar == Scalar::f16) throw InternalError("kernel: {} is no {}", real_, scalar);
  return integer_;
}

Value operator+(Operand a, Operand b) { return lane_wise(Opcode::add, a, b); }
Value operator-(Operand a, Operand b) { return lane_wise(Opcode::sub, a, b); }
Value operator*(Operand a, Operand b) { return lane_wise(Opcode::mul, a, b); }
Value operator/(Operand a, Operand b) { return lane_wise(Opcode::div, a, b); }
Value operator%(Operand a, Operand b) { return lane_wise(Opcode::rem, a, b); }
Value operator&(Operand a, Operand b) { return lane_wise(Opcode::bit_and, a, b); }
Value operator|(Operand a, Operand b) { return lane_wise(Opcode::bit_or, a, b); }
Value operator^(Operand a, Operand b) { return lane_wise(Opcode::bit_xor, a, b); }
Value operator<<(Operand a, Operand b) { return lane_wise(Opcode::shl, a, b); }
Value operator>>(Operand a, Operand b) { return lane_wise(Opcode::shr, a, b); }
Value operator-(Value a) { return lane_wise(Opcode::neg, a); }
Value operator~(Value a) { return a ^ -1; }

Value eq(Operand a, Operand b) { return comparison(Opcode::eq, a, b); }
Value ne(Operand a, Operand b) { return comparison(Opcode::ne, a, b); }
Value operator<(Operand a, Operand b) { return comparison(Opcode::lt, a, b); }
Value operator<=(Operand a, Operand b) { return comparison(Opcode::le, a, b); }
Value operator>(Operand a, Operand b) { return b < a; }
Value operator>=(Operand a, Operand b) { return b <= a; }

Value select(Value condition, Operand if_true, Operand if_false) {
  const auto [a, b] = unify<2>(Opcode::select, {if_true, if_false}, condition.lanes());
  return make(Opcode::select, a.type(), condition, a, b);
}

Value min(Operand a, Operand b) { return lane_wise(Opcode::min, a, b); }
Value max(Operand a, Operand b) { return lane_wise(Opcode::max, a, b); }

Value fma(Operand a, Operand b, Operand c) {
  const auto [x, y, z] = unify<3>(Opcode::fma, {a, b, c});
  return make(Opcode::fma, x.type(), x, y, z);
}

Value scale(Operand a, Operand b) { return lane_wise(Opcode::scale, a, b); }
Value abs(Value a) { return lane_wise(Opcode::abs, a); }
Value sqrt(Value a) { return lane_wise(Opcode::sqrt, a); }
Value floor(Value a) { return lane_wise(Opcode::floor, a); }
Value ceil(Value a) { return lane_wise(Opcode::ceil, a); }
Value trunc(Value a) { return lane_wise(Opcode::trunc, a); }
Value round_even(Value a) { return lane_wise(Opcode::round_even, a); }
Value count_leading_zeros(Value a) { return lane_wise(Opcode::count_leading_zeros, a); }
Value popcount(Value a) { return lane_wise(Opcode::popcount, a); }
Value dot_words(Value a, Value b, Value c) { return make(Opcode::dot_words, c.type(), a, b, c); }

Value call(std::string_view function, Value a, Value b) {
  if (b.defined()) {
    a = splat(a, std::max(a.lanes(), b.lanes()));
    b = splat(b, a.lanes());
  }
  return a.builder().pure(
      {Opcode::call, a.type(), {a.id(), b.id(), kNoNode}, {function.begin(), function.end()}});
}

Value cast(Value a, Scalar scalar) {
  if (scalar == Scalar::boolean && a.scalar() != scalar) return ne(a, 0);
  const bool same_integer_width =
      !is_float(scalar) && !is_float(a.scalar()) && bits_of(scalar) == bits_of(a.scalar());
  return make(same_integer_width ? Opcode::bitcast : Opcode::cast, {scalar, a.lanes()}, a);
}

Value bitcast(Value a, Scalar scalar) {
  const int bits = a.lanes() * bits_of(a.scalar());
  if (bits < bits_of(scalar)) throw InternalError("kernel bitcast: {} to {}", a.type(), scalar);
  return make(Opcode::bitcast, {scalar, bits / bits_of(scalar)}, a);
}

Value splat(Value a, int lanes) {
  if (a.lanes() == lanes) return a;
  if (a.lanes() != 1) throw InternalError("kernel: {} beside {} lanes", a.type(), lanes);
  return make(Opcode::splat, {a.scalar(), lanes}, a);
}

Value shuffle(Value a, std::vector<int> lanes) { return shuffle(a, {}, std::move(lanes)); }

Value shuffle(Value a, Value b, std::vector<int> lanes) {
  const Type type = {a.scalar(), static_cast<int>(lanes.size())};
  if (a.lanes() == 1 && !b.defined()) return splat(a, type.lanes);
  return a.builder().pure(
      {Opcode::shuffle, type, {a.id(), b.id(), kNoNode}, {lanes.begin(), lanes.end()}});
}

Value slice_lanes(Value a, int first, int count) {
  return shuffle(a, lane_list(count, [&](int lane) { return (first + lane) % a.lanes(); }));
}

Value concat_lanes(std::span<const Value> parts) {
  if (parts.size() == 1) return parts[0];
  const Value low = concat_lanes(parts.first(parts.size() / 2));
  const Value high = concat_lanes(parts.last(parts.size() / 2));
  return shuffle(low, high, lane_list(2 * low.lanes(), [](int lane) { return lane; }));
}

Value lookup(Value table, Value indices) {
  return make(Opcode::lookup, {table.scalar(), indices.lanes()}, table, indices);
}

Value any(Value a) { return a.lanes() == 1 ? a : make(Opcode::any, {Scalar::boolean}, a); }

Value offset(Value pointer, Operand bytes) {
  const Value distance =
      bytes.value.defined() ? bytes.value : pointer.builder().constant(Scalar::i64, bytes.number);
  return make(Opcode::offset, pointer.type(), pointer, distance);
}

}  // namespace ulpine::kernel
