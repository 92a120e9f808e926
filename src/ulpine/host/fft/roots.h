// The roots of unity of one order, from two tables of about its square root in size.
#pragma once

#include <vector>

#include "ulpine/host/fft/lines.h"

namespace ulpine::host {

class Roots {
 public:
  Roots(int64_t order, Direction direction);

  // exp(2 pi i power / order), with the direction's sign, for 0 <= power < order.
  std::complex<double> operator()(int64_t power) const;

 private:
  int fine_bits_;
  std::vector<std::complex<double>> fine_, coarse_;
};

}  // namespace ulpine::host
