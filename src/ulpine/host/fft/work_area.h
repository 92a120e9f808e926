// Memory for a matrix of complex numbers, aligned for any vector and with any contents.
#pragma once

#include <hwy/aligned_allocator.h>

#include <new>

#include "ulpine/host/fft/lines.h"

namespace ulpine::host {

template <typename Real>
class WorkArea {
 public:
  WorkArea(int64_t rows, int64_t columns)
      : memory_(hwy::AllocateAligned<Real>(2 * rows * columns)), columns_(columns) {
    if (!memory_) throw std::bad_alloc();
  }

  std::complex<Real>* data() const { return reinterpret_cast<std::complex<Real>*>(memory_.get()); }
  Lines<Real> rows() const { return {data(), columns_, 1}; }
  Lines<Real> columns() const { return {data(), 1, columns_}; }

 private:
  hwy::AlignedFreeUniquePtr<Real[]> memory_;
  int64_t columns_;
};

}  // namespace ulpine::host
