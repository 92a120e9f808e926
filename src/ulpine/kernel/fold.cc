#include "ulpine/kernel/fold.h"

#include <algorithm>

#include "ulpine/support/integers.h"

namespace ulpine::kernel {
namespace {

uint64_t lane_bits(const Node& constant, size_t lane) {
  return constant.data[constant.data.size() == 1 ? 0 : lane];
}

uint64_t extended(uint64_t bits, Scalar scalar) {
  const int unused = 64 - bits_of(scalar);
  return is_signed(scalar) ? static_cast<int64_t>(bits << unused) >> unused : bits;
}

// One lane of an op on integers, which come extended to 64 bits.
std::optional<uint64_t> fold_integers(Opcode opcode, bool is_signed, uint64_t a, uint64_t b) {
  const bool less = is_signed ? static_cast<int64_t>(a) < static_cast<int64_t>(b) : a < b;
  switch (opcode) {
    case Opcode::add: return a + b;
    case Opcode::sub: return a - b;
    case Opcode::mul: return a * b;
    case Opcode::neg: return -a;
    case Opcode::min: return less ? a : b;
    case Opcode::max: return less ? b : a;
    case Opcode::bit_and: return a & b;
    case Opcode::bit_or: return a | b;
    case Opcode::bit_xor: return a ^ b;
    case Opcode::shl: return a << (b & 63);
    case Opcode::shr: return is_signed ? static_cast<int64_t>(a) >> (b & 63) : a >> (b & 63);
    case Opcode::eq: return a == b;
    case Opcode::ne: return a != b;
    case Opcode::lt: return less;
    case Opcode::le: return less || a == b;
    case Opcode::cast: return a;
    default: return std::nullopt;
  }
}

// One lane of `node`, whose operands are the constants a and b.
std::optional<uint64_t> fold_lane(const Node& node, const Node& a, const Node& b, size_t lane) {
  const Scalar from = a.type.scalar;
  const Scalar to = node.type.scalar;
  if (node.opcode == Opcode::shuffle) {
    const size_t source = node.data[lane];
    const size_t lanes = a.type.lanes;
    return source < lanes ? lane_bits(a, source) : lane_bits(b, source - lanes);
  }
  if (node.opcode == Opcode::splat ||
      (node.opcode == Opcode::bitcast && bits_of(from) == bits_of(to))) {
    return lane_bits(a, lane);
  }
  if (is_float(from) || is_float(to) || (node.opcode == Opcode::cast && to == Scalar::boolean)) {
    return std::nullopt;
  }
  return fold_integers(node.opcode, is_signed(from), extended(lane_bits(a, lane), from),
                       extended(lane_bits(b, lane), from));
}

Value fold_constants(Builder& builder, const Node& node) {
  const Node& a = builder.node(node.operands[0]);
  const Node& b = node.operands[1] == kNoNode ? a : builder.node(node.operands[1]);
  if (a.opcode != Opcode::constant || b.opcode != Opcode::constant) return {};
  std::vector<uint64_t> lanes;
  for (int lane = 0; lane < node.type.lanes; ++lane) {
    const std::optional<uint64_t> bits = fold_lane(node, a, b, lane);
    if (!bits) return {};
    lanes.push_back(*bits);
  }
  return builder.constant_bits(node.type.scalar, std::move(lanes));
}

// What `x op constant` is, if it is one of the two.
Value fold_identity(Opcode opcode, Value x, Value constant) {
  const std::optional<uint64_t> bits = constant.constant_bits();
  if (!bits || is_float(x.scalar())) return {};
  const bool zero = *bits == 0;
  const bool ones = *bits == low_bits(bits_of(x.scalar()));
  const auto choose = [&](bool neutral, bool absorbing) {
    return neutral ? x : absorbing ? constant : Value();
  };
  switch (opcode) {
    case Opcode::add:
    case Opcode::sub:
    case Opcode::bit_xor:
    case Opcode::shl:
    case Opcode::shr:
    case Opcode::offset: return choose(zero, false);
    case Opcode::mul: return choose(*bits == 1, zero);
    case Opcode::div: return choose(*bits == 1, false);
    case Opcode::bit_and: return choose(ones, zero);
    case Opcode::bit_or: return choose(zero, ones);
    default: return {};
  }
}

bool commutes(Opcode opcode) {
  return opcode == Opcode::add || opcode == Opcode::mul || opcode == Opcode::bit_and ||
         opcode == Opcode::bit_or || opcode == Opcode::bit_xor;
}

bool keeps_lanes_in_place(const Node& shuffle) {
  uint64_t lane = 0;
  return std::ranges::all_of(shuffle.data, [&](uint64_t source) { return source == lane++; });
}

}  // namespace

Value fold(Builder& builder, const Node& node) {
  if (node.operands[0] == kNoNode) return {};
  const Value a(&builder, node.operands[0]);
  const Value b(&builder, node.operands[1]);
  const Value c(&builder, node.operands[2]);
  const bool same_type = a.type() == node.type;

  if (node.opcode == Opcode::select) {
    if (const auto condition = a.constant_bits()) return *condition != 0 ? b : c;
    return b.id() == c.id() ? b : Value();
  }
  if (node.opcode == Opcode::cast || node.opcode == Opcode::bitcast ||
      node.opcode == Opcode::splat) {
    if (same_type) return a;
  }
  if (node.opcode == Opcode::shuffle && same_type && keeps_lanes_in_place(node)) return a;
  if (node.opcode == Opcode::bitcast && builder.node(a.id()).opcode == Opcode::bitcast) {
    return bitcast(Value(&builder, builder.node(a.id()).operands[0]), node.type.scalar);
  }
  if (const Value constant = fold_constants(builder, node); constant.defined()) return constant;
  if (b.id() == kNoNode) return {};
  if (const Value same = fold_identity(node.opcode, a, b); same.defined()) return same;
  return commutes(node.opcode) ? fold_identity(node.opcode, b, a) : Value();
}

}  // namespace ulpine::kernel
