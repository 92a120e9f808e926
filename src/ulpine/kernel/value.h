// Values of the kernel IR, with C++'s operators.
//
// The operands of an op have one scalar type. A plain number takes the type of the value beside it,
// and a scalar beside a vector is repeated in every lane. See Opcode for what each op means.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ulpine/kernel/ir.h"

namespace ulpine::kernel {

class Builder;

class Value {
 public:
  Value() = default;
  Value(Builder* builder, NodeId id) : builder_(builder), id_(id) {}

  bool defined() const { return builder_ != nullptr; }
  Builder& builder() const { return *builder_; }
  NodeId id() const { return id_; }
  Type type() const;
  Scalar scalar() const { return type().scalar; }
  int lanes() const { return type().lanes; }
  // Its bits, if it is a constant with the same in every lane.
  std::optional<uint64_t> constant_bits() const;

 private:
  Builder* builder_ = nullptr;
  NodeId id_ = kNoNode;
};

// A C++ number that has no kernel type yet.
class Number {
 public:
  Number(std::integral auto value)
      : integer_(static_cast<uint64_t>(value)), real_(static_cast<double>(value)) {}
  Number(std::floating_point auto value) : is_real_(true), real_(value) {}
  uint64_t bits_as(Scalar scalar) const;

 private:
  bool is_real_ = false;
  uint64_t integer_ = 0;
  double real_;
};

// A value or a number. At least one operand of an op is a value.
struct Operand {
  Operand(Value value) : value(value) {}
  template <typename T>
    requires std::is_arithmetic_v<T>
  Operand(T number) : number(number) {}

  Value value;
  Number number = 0;
};

Value operator+(Operand a, Operand b);
Value operator-(Operand a, Operand b);
Value operator*(Operand a, Operand b);
Value operator/(Operand a, Operand b);
Value operator%(Operand a, Operand b);
Value operator&(Operand a, Operand b);
Value operator|(Operand a, Operand b);
Value operator^(Operand a, Operand b);
Value operator<<(Operand a, Operand b);
Value operator>>(Operand a, Operand b);
Value operator-(Value a);
Value operator~(Value a);  // Integers and booleans.

Value eq(Operand a, Operand b);
Value ne(Operand a, Operand b);
Value operator<(Operand a, Operand b);
Value operator<=(Operand a, Operand b);
Value operator>(Operand a, Operand b);
Value operator>=(Operand a, Operand b);
inline Value is_nan(Value a) { return ne(a, a); }
Value select(Value condition, Operand if_true, Operand if_false);

Value min(Operand a, Operand b);
Value max(Operand a, Operand b);
Value fma(Operand a, Operand b, Operand c);
Value scale(Operand a, Operand b);
Value abs(Value a);
Value sqrt(Value a);
Value floor(Value a);
Value ceil(Value a);
Value trunc(Value a);
Value round_even(Value a);
Value count_leading_zeros(Value a);
Value popcount(Value a);
Value dot_words(Value a, Value b, Value c);
Value call(std::string_view function, Value a, Value b = {});

Value cast(Value a, Scalar scalar);
// The lane count changes if the width does.
Value bitcast(Value a, Scalar scalar);
// `a` itself if it has that many lanes already.
Value splat(Value a, int lanes);
Value shuffle(Value a, std::vector<int> lanes);
Value shuffle(Value a, Value b, std::vector<int> lanes);
// `count` lanes of `a` from `first` on. Those past its end hold anything.
Value slice_lanes(Value a, int first, int count);
// The lanes of all parts, in order. They have one type, and their number is a power of two.
Value concat_lanes(std::span<const Value> parts);
Value lookup(Value table, Value indices);
Value any(Value a);

Value offset(Value pointer, Operand bytes);

// source(0), source(1), ...: the lanes for a shuffle.
std::vector<int> lane_list(int count, std::invocable<int> auto source) {
  std::vector<int> lanes(count);
  for (int lane = 0; lane < count; ++lane) lanes[lane] = static_cast<int>(source(lane));
  return lanes;
}

}  // namespace ulpine::kernel
