// LAPACK's potrf, getrf and trsm as plain loops. On a small matrix OpenBLAS spends most of its time
// getting a buffer, under a lock that all threads share.
#pragma once

#include <cmath>
#include <utility>

#include "ulpine/host/matrix.h"

namespace ulpine::host {

template <typename T>
class SmallMatrices {
 public:
  // Returns LAPACK's status: the order of the first minor that is not positive definite, or 0.
  static int32_t potrf(char triangle, Matrix<T> a) {
    if (triangle == 'U') a = a.transposed();
    for (int64_t k = 0; k < a.rows; ++k) {
      if (!(std::real(a(k, k)) > 0)) return static_cast<int32_t>(k + 1);
      const auto root = std::sqrt(std::real(a(k, k)));
      a(k, k) = root;
      for (int64_t i = k + 1; i < a.rows; ++i) {
        const T factor = a(i, k) /= root;
        for (int64_t j = k + 1; j <= i; ++j) a(i, j) -= factor * conjugate(a(j, k));
      }
    }
    return 0;
  }

  // Returns LAPACK's status: the number, from 1, of the first pivot that is zero, or 0.
  static int32_t getrf(Matrix<T> a, int32_t* pivots) {
    int32_t status = 0;
    for (int64_t k = 0; k < std::min(a.rows, a.columns); ++k) {
      const int64_t best = pivot_row(a, k);
      pivots[k] = static_cast<int32_t>(best + 1);
      for (int64_t j = 0; j < a.columns; ++j) std::swap(a(k, j), a(best, j));
      const T pivot = a(k, k);
      if (pivot == T() && status == 0) status = static_cast<int32_t>(k + 1);
      for (int64_t i = k + 1; i < a.rows; ++i) {
        const T factor = pivot == T() ? a(i, k) : a(i, k) /= pivot;
        for (int64_t j = k + 1; j < a.columns; ++j) a(i, j) -= factor * a(k, j);
      }
    }
    return status;
  }

  // Views turn every case into forward substitution with a lower triangle on the left.
  static void trsm(TrsmOptions options, Matrix<T> a, Matrix<T> b) {
    const bool is_transposed = (options.transposition != 'N') != (options.side == 'R');
    if (is_transposed) a = a.transposed();
    if (options.side == 'R') b = b.transposed();
    if ((options.triangle == 'L') == is_transposed) {
      a = a.reversed();
      b = b.reversed();
    }
    const auto entry = [&](int64_t i, int64_t k) {
      return options.transposition == 'C' ? conjugate(a(i, k)) : a(i, k);
    };
    for (int64_t i = 0; i < b.rows; ++i) {
      for (int64_t j = 0; j < b.columns; ++j) {
        T rest = b(i, j);
        for (int64_t k = 0; k < i; ++k) rest -= entry(i, k) * b(k, j);
        b(i, j) = options.diagonal == 'U' ? rest : rest / entry(i, i);
      }
    }
  }

 private:
  static T conjugate(T value) {
    if constexpr (kIsComplex<T>) return std::conj(value);
    return value;
  }

  static int64_t pivot_row(Matrix<T> a, int64_t k) {
    const auto size = [&](int64_t i) {
      return std::abs(std::real(a(i, k))) + (kIsComplex<T> ? std::abs(std::imag(a(i, k))) : 0);
    };
    int64_t best = k;
    for (int64_t i = k + 1; i < a.rows; ++i) best = size(i) > size(best) ? i : best;
    return best;
  }
};

}  // namespace ulpine::host
