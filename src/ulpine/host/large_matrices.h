// LAPACK's potrf, getrf and trsm on ulpine's threads. OpenBLAS would cut a matrix up by its number
// of threads, which changes the last bits. These blocks depend on the shape alone.
#pragma once

#include <algorithm>
#include <string>
#include <tuple>

#include "ulpine/host/host_call.h"
#include "ulpine/host/lapack_library.h"
#include "ulpine/host/matrix.h"
#include "ulpine/types/native.h"

namespace ulpine::host {

inline constexpr int64_t kMatrixBlock = 128;

// The matrices are column-major, and results and statuses are LAPACK's.
template <typename T>
class LargeMatrices {
 public:
  explicit LargeMatrices(ParallelFor share) : share_(std::move(share)) {}

  void trsm(TrsmOptions options, Matrix<T> a, Matrix<T> b) const {
    const bool is_left = options.side == 'L';
    share_blocks(0, is_left ? b.columns : b.rows, a.rows * a.rows, [&](int64_t at, int64_t size) {
      solve(options, a, is_left ? b.part(0, at, b.rows, size) : b.part(at, 0, size, b.columns));
    });
  }

  int32_t potrf(char triangle, Matrix<T> a) const {
    const bool is_upper = triangle == 'U';
    // A part of the upper triangle, or its mirror image in the lower one.
    const auto part = [&](int64_t row, int64_t column, int64_t height, int64_t width) {
      return is_upper ? a.part(row, column, height, width) : a.part(column, row, width, height);
    };
    for (int64_t k = 0; k < a.rows; k += kMatrixBlock) {
      const int64_t depth = std::min(kMatrixBlock, a.rows - k), rest = k + depth;
      const Matrix<T> corner = a.part(k, k, depth, depth);
      int32_t status = 0;
      call(potrf_, triangle, depth, corner, &status);
      if (status != 0) return static_cast<int32_t>(k) + status;
      if (rest == a.rows) break;
      trsm({is_upper ? 'L' : 'R', triangle, 'C', 'N'}, corner, part(k, rest, depth, a.rows - rest));
      share_blocks(rest, a.rows, depth * (a.rows - rest), [&](int64_t at, int64_t size) {
        const Matrix<T> own = part(k, at, depth, size), earlier = part(k, rest, depth, at - rest);
        const Matrix<T> updated = part(rest, at, at - rest, size);
        call(syrk_, triangle, is_upper ? 'C' : 'N', size, depth, T(-1), own, T(1),
             a.part(at, at, size, size));
        if (is_upper) return subtract_product('C', earlier, 'N', own, updated);
        subtract_product('N', own, 'C', earlier, updated);
      });
    }
    return 0;
  }

  int32_t getrf(Matrix<T> a, int32_t* pivots) const {
    const int64_t order = std::min(a.rows, a.columns);
    int32_t first_zero = 0;
    for (int64_t k = 0; k < order; k += kMatrixBlock) {
      const int64_t depth = std::min(kMatrixBlock, order - k), rest = k + depth;
      int32_t status = 0;
      call(getrf_, a.rows - k, depth, a.part(k, k, a.rows - k, depth), pivots + k, &status);
      if (status != 0 && first_zero == 0) first_zero = static_cast<int32_t>(k) + status;
      for (int64_t i = k; i < rest; ++i) pivots[i] += static_cast<int32_t>(k);
      const auto swap_rows = [&](int64_t at, int64_t size) {
        call(laswp_, size, a.part(0, at, a.rows, size), k + 1, rest, pivots, int64_t{1});
      };
      share_blocks(0, k, 100 * depth, swap_rows);
      share_blocks(rest, a.columns, depth * (a.rows - k), [&](int64_t at, int64_t size) {
        swap_rows(at, size);
        const Matrix<T> solved = a.part(k, at, depth, size);
        solve({'L', 'L', 'N', 'U'}, a.part(k, k, depth, depth), solved);
        subtract_product('N', a.part(rest, k, a.rows - rest, depth), 'N', solved,
                         a.part(rest, at, a.rows - rest, size));
      });
    }
    return first_zero;
  }

 private:
  static FortranRoutine routine(std::string_view name) {
    return FortranRoutine(type_letter(element_type_of<T>) + std::string(name));
  }

  // What Fortran takes for an argument: a size has 32 bits, and a matrix is two arguments.
  static auto spread(auto argument) { return std::tuple(argument); }
  static auto spread(int64_t size) { return std::tuple(static_cast<int32_t>(size)); }
  static auto spread(Matrix<T> a) { return std::tuple(a.data, int32_t(a.column_stride)); }

  static void call(const FortranRoutine& routine, auto... arguments) {
    const auto address = []<typename Value>(Value& value) -> void* {
      if constexpr (std::is_pointer_v<Value>) return value;
      return &value;
    };
    auto values = std::tuple_cat(spread(arguments)...);
    std::apply([&](auto&... value) { routine(std::array{address(value)...}); }, values);
  }

  void solve(TrsmOptions options, Matrix<T> a, Matrix<T> b) const {
    const auto [side, triangle, transposition, diagonal] = options;
    call(trsm_, side, triangle, transposition, diagonal, b.rows, b.columns, T(1), a, b);
  }

  void subtract_product(char a_form, Matrix<T> a, char b_form, Matrix<T> b, Matrix<T> from) const {
    const int64_t depth = a_form == 'N' ? a.columns : a.rows;
    call(gemm_, a_form, b_form, from.rows, from.columns, depth, T(-1), a, b, T(1), from);
  }

  // Calls `body(at, size)` on blocks of the rows or columns from `first` up to `last`, each of
  // which takes about `products` multiplications.
  void share_blocks(int64_t first, int64_t last, int64_t products, const auto& body) const {
    constexpr double kProductsPerNanosecond = 30;
    const double nanoseconds = 1.0 * (last - first) * products / kProductsPerNanosecond;
    share_(ceil_div(last - first, kMatrixBlock), nanoseconds, [&](int64_t begin, int64_t end) {
      for (int64_t block = begin; block < end; ++block) {
        const int64_t at = first + block * kMatrixBlock;
        body(at, std::min(kMatrixBlock, last - at));
      }
    });
  }

  ParallelFor share_;
  FortranRoutine potrf_ = routine("potrf"), getrf_ = routine("getrf"), laswp_ = routine("laswp"),
                 trsm_ = routine("trsm"), gemm_ = routine("gemm"),
                 syrk_ = routine(kIsComplex<T> ? "herk" : "syrk");
};

}  // namespace ulpine::host
