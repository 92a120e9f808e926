// Random bits as elementwise ops on a counter, equal to XLA:CPU's.
//
// Both generators are from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
#include <array>
#include <atomic>
#include <cmath>
#include <mutex>
#include <numbers>

#include "ulpine/host/host_call.h"
#include "ulpine/passes/expand.h"
#include "ulpine/passes/expr.h"
#include "ulpine/passes/keys.h"

namespace ulpine {
namespace {

Expr low_half(Expr x) { return x.to(U32); }
Expr high_half(Expr x) { return (x >> 32).to(U32); }
Expr join_halves(Expr low, Expr high) { return low.to(U64) | (high.to(U64) << 32); }

// start, start + 1, ... for a scalar u64.
Expr count_from(Expr start, int64_t count) {
  Builder& b = start.builder();
  return start.broadcast({count}) + Expr(b, b.iota(Shape(U64, {count}), 0));
}

WordPair threefry_of_u64(Expr key, Expr counter) {
  key = key.broadcast(counter.shape().dims());
  return threefry_2x32({low_half(key), high_half(key)}, {low_half(counter), high_half(counter)});
}

std::array<Expr, 4> philox_4x32(Expr key, Expr low, Expr high) {
  constexpr uint32_t kFirst = 0xD2511F53, kSecond = 0xCD9E8D57;
  key = key.broadcast(low.shape().dims());
  const Expr key_low = low_half(key), key_high = high_half(key);
  std::array x = {low_half(low), high_half(low), low_half(high), high_half(high)};
  for (uint32_t round = 0; round < 10; ++round) {
    x = {binary(Op::mulhi, x[2], kSecond) ^ x[1] ^ (key_low + round * 0x9E3779B9), x[2] * kSecond,
         binary(Op::mulhi, x[0], kFirst) ^ x[3] ^ (key_high + round * 0xBB67AE85), x[0] * kFirst};
  }
  return x;
}

// Takes one element of each part in turn along `dim`, and cuts the result to `sizes`.
Expr interleave(const std::vector<Expr>& parts, int64_t dim, const Dims& sizes) {
  Builder& b = parts[0].builder();
  Dims whole = parts[0].shape().dims(), apart = whole;
  apart.insert(apart.begin() + dim + 1, 1);
  whole[dim] *= std::ssize(parts);
  Instructions columns;
  for (const Expr part : parts) columns.push_back(part.reshape(apart).op());
  return {b, b.slice(b.reshape(b.concatenate(columns, dim + 1), whole), Dims(sizes.size()), sizes)};
}

// These return u32 or u64 bits, and advance `state`: a key and a counter, as u64 scalars.
Expr threefry_bits(std::vector<Expr>& state, Dims sizes, bool is_64_bit) {
  if (sizes.empty()) sizes = {1};
  // A block's two words go to neighbours along the first even dimension, or else the longest.
  const auto even = std::ranges::find_if(sizes, [](int64_t size) { return size % 2 == 0; });
  const int64_t dim =
      (even != sizes.end() ? even : std::ranges::max_element(sizes)) - sizes.begin();
  Dims blocks = sizes;
  if (!is_64_bit) blocks[dim] = ceil_div(sizes[dim], 2);
  const auto [x, y] = threefry_of_u64(state[0], count_from(state[1], product(blocks)));
  state[1] = state[1] + product(blocks);
  if (is_64_bit) return join_halves(x, y);
  return interleave({x.reshape(blocks), y.reshape(blocks)}, dim, sizes);
}

// The counter has 128 bits. In a state of two words, the key doubles as its high half.
Expr philox_bits(std::vector<Expr>& state, const Dims& sizes, bool is_64_bit) {
  const int64_t count = product(sizes), blocks = ceil_div(count, is_64_bit ? 2 : 4);
  const Expr start = state[1], high = state[state.size() > 2 ? 2 : 0];
  const auto high_after = [&](Expr low) {
    const Dims& dims = low.shape().dims();
    return high.broadcast(dims) + (low < start.broadcast(dims)).to(U64);
  };
  const Expr low = count_from(start, blocks);
  const auto x = philox_4x32(state[0], low, high_after(low));
  state[1] = start + blocks;
  if (state.size() > 2) state[2] = high_after(state[1]);
  if (is_64_bit) return interleave({join_halves(x[0], x[1]), join_halves(x[2], x[3])}, 0, {count});
  return interleave({x.begin(), x.end()}, 0, {count});
}

// The rng op has no state, so each run of it asks the host for a key that no other run has had.
Expr fresh_key(Builder& b) {
  static constexpr const char* kTarget = "ulpine.fresh_rng_key";
  static std::once_flag registered;
  std::call_once(registered, register_custom_call, kTarget,
                 [](const Instruction& op) -> HostFunction {
                   if (op.shape != Shape(U64, {}))
                     throw InvalidInput(op.location, "{} returns u64[]", kTarget);
                   return [](std::span<const Literal>, std::span<const Literal> results) {
                     static std::atomic<uint64_t> next_key = 0;
                     Literal(results[0]).set_code(0, next_key++);
                   };
                 });
  return {b, b.add(Op::custom_call, Shape(U64, {}), {}, CustomCallAttrs{kTarget, true})};
}

// Uniform on [0, 1).
Expr as_fraction(Expr bits) { return (bits >> 11).to(F64) * 0x1p-53; }

}  // namespace

Instruction* expand_rng_bit_generator(Builder& b, const Instruction& op) {
  const Shape& shape = op.shape.elements()[1];
  const Expr stored(b, op.operand(0));
  const int64_t words = stored.shape().nbytes() / 8, per_word = 64 / stored.type().storage_bits();
  if (words < 2 || words * per_word != stored.shape().size() || shape.type().is_complex()) {
    throw Unsupported(op.location, "rng-bit-generator: cannot make {} from a state of {}", shape,
                      stored.shape());
  }
  const Expr packed =
      stored.reshape(per_word > 1 ? Dims{words, per_word} : Dims{words}).bitcast(U64);
  std::vector<Expr> state;
  for (int64_t i = 0; i < words; ++i) {
    state.push_back(Expr(b, b.slice(packed.op(), {i}, {i + 1})).reshape({}));
  }

  const ElementType type = shape.type();
  const Expr wide = op.attrs<KindAttrs>().kind == "rng_three_fry"
                        ? threefry_bits(state, shape.dims(), type.bits > 32)
                        : philox_bits(state, shape.dims(), type.bits > 32);
  const Expr bits = wide.reshape(shape.dims())
                        .to(integer_type(type.is_float() ? type.storage_bits() : type.bits, false));

  Instructions parts;
  for (const Expr word : state) parts.push_back(word.reshape({1}).op());
  const Expr next = Expr(b, b.concatenate(parts, 0)).bitcast(stored.type());
  return b.tuple({next.reshape(stored.shape().dims()).op(),
                  (type.is_float() ? bits.bitcast(type) : bits.to(type)).op()});
}

Instruction* expand_rng(Builder& b, const Instruction& op) {
  const ElementType type = op.type();
  const Expr key = fresh_key(b);
  const auto draw = [&](int64_t stream) {
    const Expr start(b, b.scalar(U64, static_cast<double>(stream * op.shape.size())));
    const auto [x, y] = threefry_of_u64(key, count_from(start, op.shape.size()));
    return join_halves(x, y).reshape(op.shape.dims());
  };
  const auto bound = [&](int64_t i) {
    return Expr(b, op.operand(i)).to(type.is_float() ? F64 : U64).broadcast(op.shape.dims());
  };
  const Expr first = bound(0), second = bound(1);

  if (op.attrs<KindAttrs>().kind == "rng_normal") {  // By Box and Muller's transform.
    const Expr radius = sqrt(-2 * log1p(-as_fraction(draw(0))));
    const Expr normal = radius * cos(2 * std::numbers::pi * as_fraction(draw(1)));
    return (first.to(F64) + second.to(F64) * normal).to(type).op();
  }
  if (!type.is_float()) return (first + draw(0) % max(second - first, 1)).to(type).op();
  // Rounding down keeps the result below the upper bound, unless f64 itself rounded up to it.
  const Expr fraction = as_fraction(draw(0));
  const Expr value = max(first, first * (1 - fraction) + second * fraction);
  return b.convert(select(value < second, value, first).op(), type, {.mode = RoundingMode::down});
}

}  // namespace ulpine
