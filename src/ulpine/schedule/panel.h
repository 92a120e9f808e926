// The operands of a matrix product as its inner loop reads them, and the packing of the second.
#pragma once

#include "ulpine/schedule/reduction.h"

namespace ulpine {

// A factor is what one lane multiplies at once: a value, or a 32-bit word of narrow elements that
// are neighbours along the last contracted dimension.
class Factors {
 public:
  explicit Factors(const Reduction& r);

  int per_word() const { return per_word_; }
  kernel::Scalar scalar() const;
  const Dims& depth() const { return depth_; }  // The contracted dimensions, counted in factors.

  // The factors of a read, with lanes that run across the result or along the depth.
  kernel::Value across(int64_t read, const Position& result, const Position& depth,
                       Lanes lanes) const;
  kernel::Value along(int64_t read, const Position& result,
                      const std::function<Position(const Index& lane)>& depth, Lanes lanes) const;

  // total + a * b, for factors of the first and the second read.
  kernel::Value multiply_add(kernel::Value a, kernel::Value b, kernel::Value total) const;

 private:
  kernel::Value codes(int64_t read, const Position& result, Position depth, const Index& within,
                      Lanes lanes) const;

  const Reduction& r_;
  int per_word_;
  Dims depth_;
};

// Where the factors of a panel come from.
struct PanelSource {
  Index batch, column;
  int64_t columns;
  Dims slab;  // The part of the depth that the panel holds.
  std::function<Position(const Position& within)> depth_at;
};

// Decodes the second read into `panel`, a row of `pitch` factors for each step along the depth.
void pack_panel(const Reduction& r, const Factors& factors, const PanelSource& source,
                const Array& panel, int64_t pitch, int lanes);

}  // namespace ulpine
