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

// Decodes the second read into a panel: a row of `pitch` factors for each step along the depth.
class PanelPacker {
 public:
  PanelPacker(const Reduction& r, const Factors& factors, PanelSource source, const Array& panel,
              int64_t pitch, int lanes);

  void pack() const;
  // Prefetches a share of what the panel to the right of this one will be packed from.
  void prefetch_next(const Work& share) const;

 private:
  kernel::Value along_row(const Index& column, Position at, Lanes lanes) const;
  kernel::Value down_column(const Index& column, const Index& step) const;
  void store_row(const Position& at, Lanes lanes) const;

  const Reduction& r_;
  Emitter& e_;
  const Factors& factors_;
  PanelSource source_;
  Array panel_;
  int64_t pitch_, steps_;
  Lanes whole_;
  VectorLoops by_rows_;
  bool transposes_;  // Whether the weights lie along the depth instead.
};

}  // namespace ulpine
