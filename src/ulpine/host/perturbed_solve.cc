// A tridiagonal solve that enlarges tiny pivots, for inverse iteration. LAPACK has one only for
// real types.
#include <algorithm>
#include <cmath>
#include <complex>

#include "ulpine/host/batched_call.h"
#include "ulpine/host/linalg.h"
#include "ulpine/types/codes.h"

namespace ulpine::host {
namespace {

using Entries = std::vector<std::complex<double>>;

Entries read_entries(const Literal& array) {
  const ElementType part = array.type().component();
  const auto at = [&](int64_t i) { return decode_double(part, array.code(i)); };
  Entries entries;
  for (int64_t i = 0; i < array.size(); ++i) {
    entries.push_back(array.type().is_complex() ? std::complex(at(2 * i), at(2 * i + 1)) : at(i));
  }
  return entries;
}

void write_entries(const Entries& entries, Literal& array) {
  const ElementType part = array.type().component();
  const int64_t parts = array.type().is_complex() ? 2 : 1;
  for (int64_t i = 0; i < array.size(); ++i) {
    array.set_code(parts * i, encode_double(part, entries[i].real()));
    if (parts == 2) array.set_code(2 * i + 1, encode_double(part, entries[i].imag()));
  }
}

// Row i of the matrix is below[i], diagonal[i], above[i]. `x` is column-major.
class TridiagonalSystem {
 public:
  TridiagonalSystem(Entries below, Entries diagonal, Entries above, Entries x)
      : below_(std::move(below)),
        diagonal_(std::move(diagonal)),
        above_(std::move(above)),
        far_above_(diagonal_.size()),
        x_(std::move(x)),
        n_(diagonal_.size()) {}

  const Entries& solve(ElementType precision) {
    if (n_ == 0) return x_;
    above_.back() = 0;
    for (size_t row = 0; row + 1 < n_; ++row) eliminate_below(row);
    enlarge_tiny_pivots(std::ldexp(1.0, -precision.mantissa_bits));
    for (size_t column = 0; column < x_.size(); column += n_) substitute_back(&x_[column]);
    return x_;
  }

 private:
  // Swapping two rows for the larger pivot fills a second diagonal above the first.
  void eliminate_below(size_t row) {
    const size_t next = row + 1;
    if (std::abs(below_[next]) > std::abs(diagonal_[row])) {
      std::swap(diagonal_[row], below_[next]);
      std::swap(above_[row], diagonal_[next]);
      std::swap(far_above_[row], above_[next]);
      for (size_t i = row; i < x_.size(); i += n_) std::swap(x_[i], x_[i + 1]);
    }
    if (below_[next] == 0.0) return;
    const std::complex<double> factor = below_[next] / diagonal_[row];
    diagonal_[next] -= factor * above_[row];
    above_[next] -= factor * far_above_[row];
    for (size_t i = row; i < x_.size(); i += n_) x_[i + 1] -= factor * x_[i];
  }

  void enlarge_tiny_pivots(double epsilon) {
    double largest = 0;
    for (const auto entry : joined(diagonal_, above_, far_above_)) {
      largest = std::max(largest, std::abs(entry));
    }
    const double least = largest == 0 ? epsilon : epsilon * largest;
    for (std::complex<double>& pivot : diagonal_) {
      if (std::abs(pivot) < least) pivot = std::copysign(least, pivot.real());
    }
  }

  void substitute_back(std::complex<double>* x) const {
    for (size_t row = n_; row-- > 0;) {
      if (row + 1 < n_) x[row] -= above_[row] * x[row + 1];
      if (row + 2 < n_) x[row] -= far_above_[row] * x[row + 2];
      x[row] /= diagonal_[row];
    }
  }

  Entries below_, diagonal_, above_, far_above_, x_;
  size_t n_;
};

}  // namespace

HostFunction bind_perturbed_tridiagonal_solve(const Instruction& op, const ParallelFor& share) {
  BatchedCall call(op, op.attrs<CustomCallAttrs>().target, share, /*problem_rank=*/1);
  const int64_t n = call.operand_size(0, 0);
  const Slot below = call.operand(call.type(), {n});
  const Slot diagonal = call.operand(call.type(), {n});
  const Slot above = call.operand(call.type(), {n});
  const Slot x = call.result(call.operand(call.type(), {n, call.operand_size(3, 1)}));
  return call.finish([=](Slots& slots) {
    return [=, &slots] {
      TridiagonalSystem system(read_entries(slots[below]), read_entries(slots[diagonal]),
                               read_entries(slots[above]), read_entries(slots[x]));
      write_entries(system.solve(slots[x].type()), slots[x]);
    };
  });
}

}  // namespace ulpine::host
