// A view of a matrix of f32, f64, c64 or c128.
#pragma once

#include <complex>
#include <cstdint>

namespace ulpine::host {

template <typename T>
struct Matrix {
  T* data;
  int64_t rows, columns;
  int64_t row_stride, column_stride;  // LAPACK needs a row stride of 1.

  T& operator()(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
  Matrix part(int64_t row, int64_t column, int64_t height, int64_t width) const {
    return {&(*this)(row, column), height, width, row_stride, column_stride};
  }
  Matrix transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  // Turned half way round, so that an upper triangle becomes a lower one.
  Matrix reversed() const {
    return {&(*this)(rows - 1, columns - 1), rows, columns, -row_stride, -column_stride};
  }
};

template <typename T>
inline constexpr bool kIsComplex = !std::is_floating_point_v<T>;

// As LAPACK spells them.
struct TrsmOptions {
  char side, triangle, transposition, diagonal;
};

}  // namespace ulpine::host
