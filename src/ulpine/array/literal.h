// Literal: a value in host memory. An array, a tuple of literals, or a token.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "ulpine/array/shape.h"

namespace ulpine {

// A handle: copies share the memory and keep it alive. Sub-byte elements are packed across the
// whole array, low bits first, with no padding between rows.
class Literal {
 public:
  // A token.
  Literal() = default;
  // Owns new memory, aligned to 64 bytes and zeroed. For a tuple shape, so does each leaf.
  explicit Literal(Shape shape);
  // Views `data`, and holds `owner` (which may be null) for as long as any copy lives.
  static Literal view(Shape shape, void* data, std::shared_ptr<void> owner, bool read_only = false);
  static Literal tuple(std::vector<Literal> elements);
  // The inverse of leaves(): arranges them as `shape` does.
  static Literal from_leaves(const Shape& shape, std::span<const Literal> leaves);
  // A scalar of any array type, rounded as a convert would.
  static Literal scalar(ElementType type, double value);

  const Shape& shape() const { return shape_; }
  ElementType type() const { return shape_.type(); }
  int64_t size() const { return shape_.size(); }
  int64_t nbytes() const { return shape_.nbytes(); }
  std::byte* data() const { return data_; }
  const std::shared_ptr<void>& owner() const { return owner_; }
  bool read_only() const { return read_only_; }

  const std::vector<Literal>& elements() const { return elements_; }
  std::vector<Literal> leaves() const;

  // The code (see types/codes.h) at a position in memory order. A complex array has two codes for
  // each element, of its component type: the real part at 2i and the imaginary part at 2i + 1.
  // An extended type has none: see physical.h.
  uint64_t code(int64_t i) const;
  void set_code(int64_t i, uint64_t code);

  Literal clone() const;      // A deep copy.
  Literal row_major() const;  // This literal if it is row-major, or else such a copy.
  // The same memory under another shape that has no more bytes.
  Literal reinterpret(Shape shape) const;

  // Equal shapes and codes, whatever the layouts.
  friend bool operator==(const Literal& a, const Literal& b);

 private:
  Shape shape_;
  std::byte* data_ = nullptr;
  std::shared_ptr<void> owner_;
  bool read_only_ = false;
  std::vector<Literal> elements_;
};

}  // namespace ulpine
