#include "ulpine/passes/keys.h"

#include "ulpine/types/extended.h"

namespace ulpine {
namespace {

void check_is_key(ElementType type) {
  if (type != THREEFRY_KEY && type != RBG_KEY) {
    throw InvalidInput("keys are {} or {}, not {}", THREEFRY_KEY, RBG_KEY, type);
  }
}

void check_is_integer(Expr x) {
  if (!x.type().is_integer()) throw InvalidInput("{} does not hold integers", x.shape());
}

// An rbg key is two threefry keys side by side. Each word comes spread over `sizes`.
std::vector<WordPair> threefry_keys_in(Expr keys, const Dims& sizes) {
  check_is_key(keys.type());
  Builder& b = keys.builder();
  const Dims& dims = keys.shape().dims();
  const int64_t rank = keys.shape().rank();
  const Expr words = keys.bitcast(U32);
  const auto word = [&](int64_t i) {
    return Expr(b, b.slice(words.op(), joined(Dims(rank), Dims{i}), joined(dims, Dims{i + 1})))
        .reshape(dims)
        .broadcast(sizes, dims_between(0, rank));
  };
  if (keys.type() == THREEFRY_KEY) return {{word(0), word(1)}};
  return {{word(0), word(1)}, {word(2), word(3)}};
}

Expr keys_from_words(const std::vector<WordPair>& pairs, ElementType type) {
  Builder& b = pairs[0][0].builder();
  const Dims& dims = pairs[0][0].shape().dims();
  Instructions columns;
  for (const WordPair& pair : pairs) {
    for (const Expr word : pair) columns.push_back(word.reshape(joined(dims, Dims{1})).op());
  }
  return Expr(b, b.concatenate(columns, std::ssize(dims))).bitcast(type);
}

WordPair high_and_low(Expr x) { return {(x >> 32).to(U32), x.to(U32)}; }

// Row-major positions over the dimensions from `first` on. An iota for each keeps shards apart.
WordPair positions_within(Builder& b, const Dims& sizes, int64_t first) {
  const Shape shape(U64, sizes);
  Expr position(b, b.full(shape, 0));
  for (int64_t dim = first; dim < shape.rank(); ++dim) {
    position = position * sizes[dim] + Expr(b, b.iota(shape, dim));
  }
  return high_and_low(position);
}

Expr derive_keys(Expr keys, const WordPair& counter) {
  std::vector<WordPair> pairs = threefry_keys_in(keys, counter[0].shape().dims());
  for (WordPair& pair : pairs) pair = threefry_2x32(pair, counter);
  return keys_from_words(pairs, keys.type());
}

Expr rbg_bits(Expr keys, const Shape& shape) {
  Builder& b = keys.builder();
  if (shape.size() == 0) return {b, b.full(shape, 0)};
  const Expr all = keys.bitcast(U32).reshape({4 * keys.shape().size()});
  Instruction* first = b.slice(all.op(), {0}, {4});
  Instruction* drawn = b.add(Op::rng_bit_generator, Shape::tuple({first->shape, shape}), {first});
  return {b, b.get_tuple_element(drawn, 1)};
}

}  // namespace

WordPair threefry_2x32(const WordPair& key, const WordPair& counter) {
  constexpr std::array kRotations = {13, 15, 26, 6, 17, 29, 16, 24};
  const std::array keys = {key[0], key[1], key[0] ^ key[1] ^ 0x1BD11BDA};
  Expr x = counter[0] + keys[0], y = counter[1] + keys[1];
  for (int round = 1; round <= 20; ++round) {
    const int rotation = kRotations[(round - 1) % 8];
    x = x + y;
    y = ((y << rotation) | (y >> (32 - rotation))) ^ x;
    if (round % 4 != 0) continue;
    const int injection = round / 4;
    x = x + keys[injection % 3];
    y = y + (keys[(injection + 1) % 3] + injection);
  }
  return {x, y};
}

Expr seed_keys(Expr seeds, ElementType type) {
  check_is_key(type);
  check_is_integer(seeds);
  // A narrower seed has a high word of zero, even if it is negative.
  const WordPair words = high_and_low((seeds.type().bits > 32 ? seeds : seeds.to(U32)).to(U64));
  return keys_from_words(std::vector(type == RBG_KEY ? 2 : 1, words), type);
}

Expr split_keys(Expr keys, const Dims& sizes) {
  return derive_keys(keys, positions_within(keys.builder(), joined(keys.shape().dims(), sizes),
                                            keys.shape().rank()));
}

Expr fold_into_keys(Expr keys, Expr data) {
  check_is_integer(data);
  if (data.shape().dims() != keys.shape().dims()) {
    throw InvalidInput("{} needs an integer for each key, not {}", keys.shape(), data.shape());
  }
  const Expr low = data.to(U32);
  return derive_keys(keys, {low.like(0), low});
}

Expr random_bits(Expr keys, const Dims& sizes, ElementType type) {
  if (!type.is_integer() || type.is_signed || type.bits < 8) {
    throw InvalidInput("random bits are u8, u16, u32 or u64, not {}", type);
  }
  const Dims all = joined(keys.shape().dims(), sizes);
  if (keys.type() == RBG_KEY) return rbg_bits(keys, Shape(type, all));
  const auto [x, y] = threefry_2x32(threefry_keys_in(keys, all)[0],
                                    positions_within(keys.builder(), all, keys.shape().rank()));
  return type == U64 ? (x.to(U64) << 32) | y.to(U64) : (x ^ y).to(type);
}

}  // namespace ulpine
