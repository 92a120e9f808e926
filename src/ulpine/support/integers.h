// Integer arithmetic on sizes and lists of dimensions.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace ulpine {

// Sizes, or dimension numbers.
using Dims = std::vector<int64_t>;

// Rounds toward minus infinity. `divisor` is positive.
constexpr int64_t floor_div(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

constexpr int64_t ceil_div(int64_t value, int64_t divisor) { return -floor_div(-value, divisor); }

constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

// A mask of the lowest `count` bits, for any count from 0 to 64.
constexpr uint64_t low_bits(int count) {
  return count == 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}

constexpr int64_t product(std::span<const int64_t> sizes) {
  int64_t result = 1;
  for (const int64_t size : sizes) result *= size;
  return result;
}

inline bool contains(std::span<const int64_t> dims, int64_t dim) {
  return std::ranges::find(dims, dim) != dims.end();
}

// begin, begin + 1, ..., end - 1.
inline Dims dims_between(int64_t begin, int64_t end) {
  Dims result;
  for (int64_t dim = begin; dim < end; ++dim) result.push_back(dim);
  return result;
}

// The dimension numbers below `rank` that are not in `taken`, ascending.
inline Dims other_dims(int64_t rank, std::span<const int64_t> taken) {
  Dims result = dims_between(0, rank);
  std::erase_if(result, [&](int64_t dim) { return contains(taken, dim); });
  return result;
}

// values[positions[0]], values[positions[1]], ...
template <typename T>
std::vector<T> pick(const std::vector<T>& values, std::span<const int64_t> positions) {
  std::vector<T> result;
  result.reserve(positions.size());
  for (const int64_t position : positions) result.push_back(values[position]);
  return result;
}

template <typename T, typename... Rest>
std::vector<T> joined(std::vector<T> first, const Rest&... rest) {
  (first.insert(first.end(), rest.begin(), rest.end()), ...);
  return first;
}

}  // namespace ulpine
