// Random numbers. rng-bit-generator gives the bits that XLA:CPU gives.
#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <numbers>

#include "ulpine/eval/ops.h"
#include "ulpine/types/codes.h"

namespace ulpine::eval {
namespace {

constexpr uint32_t low_word(uint64_t x) { return static_cast<uint32_t>(x); }
constexpr uint32_t high_word(uint64_t x) { return static_cast<uint32_t>(x >> 32); }
constexpr uint64_t join_words(uint32_t low, uint32_t high) { return uint64_t{high} << 32 | low; }

// Threefry-2x32 with 20 rounds, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
uint64_t threefry(uint64_t key, uint64_t counter) {
  constexpr std::array rotations = {13, 15, 26, 6, 17, 29, 16, 24};
  const std::array keys = {low_word(key), high_word(key),
                           low_word(key) ^ high_word(key) ^ 0x1BD11BDA};
  uint32_t x = low_word(counter) + keys[0];
  uint32_t y = high_word(counter) + keys[1];
  for (uint32_t round = 1; round <= 20; ++round) {
    x += y;
    y = std::rotl(y, rotations[(round - 1) % 8]) ^ x;
    if (round % 4 != 0) continue;
    x += keys[round / 4 % 3];
    y += keys[(round / 4 + 1) % 3] + round / 4;
  }
  return join_words(x, y);
}

// Philox-4x32 with 10 rounds, from the same paper. The counter is `low` and `high` together.
std::array<uint32_t, 4> philox(uint64_t key, uint64_t low, uint64_t high) {
  std::array x = {low_word(low), high_word(low), low_word(high), high_word(high)};
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * x[0];
    const uint64_t second = uint64_t{0xCD9E8D57} * x[2];
    x = {high_word(second) ^ x[1] ^ (low_word(key) + round * 0x9E3779B9), low_word(second),
         high_word(first) ^ x[3] ^ (high_word(key) + round * 0xBB67AE85), low_word(first)};
  }
  return x;
}

// Threefry's two words go to neighbours along the first even dimension, or else the longest.
int64_t paired_dim(const Dims& sizes) {
  const auto even = std::ranges::find_if(sizes, [](int64_t size) { return size % 2 == 0; });
  return (even != sizes.end() ? even : std::ranges::max_element(sizes)) - sizes.begin();
}

// The state is a key and a counter.
void fill_threefry(Literal& bits, Literal& state) {
  const uint64_t key = state.code(0);
  const uint64_t counter = state.code(1);
  if (bits.type().bits == 64) {
    for (int64_t i = 0; i < bits.size(); ++i) bits.set_code(i, threefry(key, counter + i));
    return state.set_code(1, counter + bits.size());
  }
  const Dims sizes = bits.shape().rank() == 0 ? Dims{1} : bits.shape().dims();
  const int64_t dim = paired_dim(sizes);
  Dims pair_sizes = sizes;
  pair_sizes[dim] = ceil_div(sizes[dim], 2);
  const Dims pair_strides = Shape(U64, pair_sizes).strides();
  for_each_index(sizes, [&](const Dims& index, int64_t position) {
    Dims pair = index;
    pair[dim] /= 2;
    const uint64_t words = threefry(key, counter + offset_of(pair, pair_strides));
    bits.set_code(position, (words >> (index[dim] % 2 * 32)) & low_bits(bits.type().bits));
  });
  state.set_code(1, counter + product(pair_sizes));
}

// The state is a key and a 128-bit counter. If it is too short, the key is the counter's high half.
void fill_philox(Literal& bits, Literal& state) {
  const bool has_high_half = state.size() > 2;
  const uint64_t key = state.code(0);
  const uint64_t low = state.code(1);
  const uint64_t high = has_high_half ? state.code(2) : key;
  const auto high_after = [&](uint64_t steps) { return high + (low + steps < low ? 1 : 0); };

  const int64_t per_block = bits.type().bits == 64 ? 2 : 4;
  for (int64_t i = 0; i < bits.size(); ++i) {
    const std::array words = philox(key, low + i / per_block, high_after(i / per_block));
    const int64_t part = i % per_block;
    bits.set_code(i, per_block == 2 ? join_words(words[2 * part], words[2 * part + 1])
                                    : words[part] & low_bits(bits.type().bits));
  }
  const int64_t blocks = ceil_div(bits.size(), per_block);
  state.set_code(1, low + blocks);
  if (has_high_half) state.set_code(2, high_after(blocks));
}

// The rng op has no state of its own, so the process has one stream.
uint64_t next_random() {
  static std::atomic<uint64_t> counter = 0;
  return threefry(0, counter++);
}

double next_fraction() { return std::ldexp(static_cast<double>(next_random() >> 11), -53); }

uint64_t next_normal(ElementType type, double mean, double deviation) {
  const double radius = std::sqrt(-2 * std::log1p(-next_fraction()));
  const double angle = 2 * std::numbers::pi * next_fraction();
  return encode_double(type, mean + deviation * radius * std::cos(angle));
}

// From `low` up to but not including `high`.
uint64_t next_uniform(ElementType type, uint64_t low, uint64_t high) {
  if (!type.is_float()) {
    const uint64_t range = (high - low) & low_bits(type.bits);
    return range == 0 ? low : (low + next_random() % range) & low_bits(type.bits);
  }
  const double value =
      std::lerp(decode_double(type, low), decode_double(type, high), next_fraction());
  const uint64_t code = encode_double(type, value, {.mode = RoundingMode::down});
  return code == high ? low : code;
}

}  // namespace

Literal rng(const Instruction& op, const Literal& a, const Literal& b) {
  const ElementType type = op.type();
  const bool is_normal = op.attrs<KindAttrs>().kind == "rng_normal";
  Literal result = new_array(op.shape);
  for (int64_t i = 0; i < result.size(); ++i) {
    result.set_code(i, is_normal ? next_normal(type, decode_double(type, a.code(0)),
                                               decode_double(type, b.code(0)))
                                 : next_uniform(type, a.code(0), b.code(0)));
  }
  return result;
}

Literal rng_bit_generator(const Instruction& op, const Literal& state) {
  Literal new_state = state.clone();
  Literal words = new_state.reinterpret(Shape(U64, {state.nbytes() / 8}));
  Literal bits = new_array(op.shape.elements()[1]);
  if (words.size() < 2 || bits.type().is_complex()) {
    throw Unsupported(op.location, "rng-bit-generator: cannot make {} from a state of {}",
                      bits.shape(), state.shape());
  }
  if (op.attrs<KindAttrs>().kind == "rng_three_fry") {
    fill_threefry(bits, words);
  } else {
    fill_philox(bits, words);
  }
  return Literal::tuple({new_state, bits});
}

}  // namespace ulpine::eval
