// What the parts of the FFT share. `Real` is float or double.
#pragma once

#include <complex>
#include <cstdint>

namespace ulpine::host {

// The sign of the exponent.
enum class Direction : int8_t { forward = -1, inverse = 1 };

// Sequences of complex numbers in memory. Those that are rows, with a stride of 1, or columns, with
// a line stride of 1, are read and written by whole vectors.
template <typename Real>
struct Lines {
  std::complex<Real>* data;
  int64_t line_stride, stride;

  std::complex<Real>& operator()(int64_t line, int64_t i) const {
    return data[line * line_stride + i * stride];
  }
  Lines from(int64_t line) const { return {&(*this)(line, 0), line_stride, stride}; }
  // One line, seen as a row-major matrix with that many columns.
  Lines columns_of(int64_t line, int64_t columns) const {
    return {&(*this)(line, 0), stride, columns * stride};
  }
};

}  // namespace ulpine::host
