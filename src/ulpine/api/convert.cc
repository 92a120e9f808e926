#include "ulpine/api/convert.h"

#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <utility>

#include "ulpine/api/cached.h"
#include "ulpine/array/bits.h"
#include "ulpine/runtime/buffer_pool.h"
#include "ulpine/runtime/threads.h"
#include "ulpine/support/error.h"
#include "ulpine/types/codes.h"
#include "ulpine/types/extended.h"

namespace ulpine {
namespace {

// Large enough to hide a run's fixed cost, and small enough to pad in a few microseconds.
constexpr int64_t kChunkElements = int64_t{1} << 15;
// Up to here, converting one code at a time is quicker than padding to a chunk.
constexpr int64_t kMostUncompiledElements = 192;
constexpr double kNanosecondsPerChunk = 8000;

// The output function of SplitMix64 (Steele, Lea and Flood, 2014).
uint64_t scramble_bits(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// Its arguments are the memory for the result, the chunk, and any random bits.
std::shared_ptr<Executable> cached_convert(ElementType from, ElementType to, Rounding rounding) {
  const std::string key = fmt::format("convert {} {} {} {}", from, to, rounding.saturate,
                                      rounding.mode ? to_string(*rounding.mode) : "");
  return compile_cached(key, [&](Builder& builder) {
    const Shape chunk(from, {kChunkElements});
    builder.parameter(chunk.with_type(to));
    builder.module().annotations.set("input_output_alias", "{ {}: (0, {}, may-alias) }");
    Instructions operands = {builder.parameter(chunk)};
    const bool stochastic = rounding.mode == RoundingMode::stochastic;
    if (stochastic) operands.push_back(builder.parameter(chunk.with_type(U32)));
    return builder.add(stochastic ? Op::stochastic_convert : Op::convert, chunk.with_type(to),
                       operands, ConvertAttrs{rounding});
  });
}

// Up to a chunk of elements in memory order, as a vector that borrows the memory.
Literal borrow_chunk(const Literal& array, int64_t start) {
  return Literal::view(Shape(array.type(), {std::min(kChunkElements, array.size() - start)}),
                       array.data() + start * array.type().storage_bits() / 8, nullptr);
}

Literal pad_to_chunk(Literal part) {
  if (part.size() == kChunkElements) return part;
  Literal chunk(Shape(part.type(), {kChunkElements}));
  std::copy_n(part.data(), part.nbytes(), chunk.data());
  return chunk;
}

void convert_chunk(const Executable& kernel, const Literal& array, const Literal& result,
                   int64_t start, uint64_t key) {
  static const RunOptions in_place = {.donated = {0}};
  const Literal target = borrow_chunk(result, start);
  const bool stochastic = kernel.parameter_shapes().size() == 3;
  const std::array arguments = {
      pad_to_chunk(target), pad_to_chunk(borrow_chunk(array, start)),
      stochastic ? stochastic_bits(key, start, {kChunkElements}) : Literal()};
  const Literal converted = kernel.run({arguments.data(), stochastic ? 3U : 2U}, in_place);
  if (converted.data() == target.data()) return;
  std::copy_n(converted.data(), target.nbytes(), target.data());
}

// Padding converts to codes that must not show in the rest of the last byte.
void clear_spare_bits(const Literal& array) {
  const int used = static_cast<int>(array.size() * array.type().storage_bits() % 8);
  if (used != 0) array.data()[array.nbytes() - 1] &= static_cast<std::byte>(low_bits(used));
}

Literal convert_in_chunks(const Literal& array, ElementType type, Rounding rounding, uint64_t key) {
  const std::shared_ptr<Executable> kernel = cached_convert(array.type(), type, rounding);
  Literal result = allocate_literal(array.shape().with_type(type));
  const int64_t chunks = ceil_div(array.size(), kChunkElements);
  parallel_for(chunks, kNanosecondsPerChunk * static_cast<double>(chunks),
               [&](int64_t begin, int64_t end) {
                 for (int64_t chunk = begin; chunk < end; ++chunk) {
                   convert_chunk(*kernel, array, result, chunk * kChunkElements, key);
                 }
               });
  clear_spare_bits(result);
  return result;
}

Literal convert_each_code(const Literal& array, ElementType type, Rounding rounding, uint64_t key) {
  const bool stochastic = rounding.mode == RoundingMode::stochastic;
  Literal result(array.shape().with_type(type));
  const ElementType source = array.type();
  const int width = type.storage_bits();
  for (int64_t i = 0, size = array.size(); i < size; ++i) {
    const uint32_t random = stochastic ? stochastic_bits(key, i) : 0;
    store_field(result.data(), i, width,
                convert_code(source, type, array.code(i), rounding, random));
  }
  return result;
}

}  // namespace

Literal convert(const Literal& array, ElementType type, Rounding rounding, uint64_t key) {
  if (!array.shape().is_array() || !type.is_array()) {
    throw InvalidInput("cannot convert {} to {}", array.shape(), type);
  }
  for (const ElementType each : {array.type(), type}) refuse_extended(each, "convert");
  if (rounding.mode == RoundingMode::stochastic && !array.shape().layout().is_row_major()) {
    return convert(array.row_major(), type, rounding, key);
  }
  const bool is_complex = array.type().is_complex() || type.is_complex();
  if (array.size() > kMostUncompiledElements || is_complex) {
    return convert_in_chunks(array, type, rounding, key);
  }
  return convert_each_code(array, type, rounding, key);
}

uint32_t stochastic_bits(uint64_t key, int64_t position) {
  constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  return scramble_bits(scramble_bits(key) + kGoldenRatio * (position + 1)) >> 32;
}

Literal stochastic_bits(uint64_t key, int64_t start, Dims dims) {
  Literal bits = allocate_literal(Shape(U32, std::move(dims)));
  auto* words = reinterpret_cast<uint32_t*>(bits.data());
  for (int64_t i = 0, size = bits.size(); i < size; ++i) words[i] = stochastic_bits(key, start + i);
  return bits;
}

}  // namespace ulpine
