// An array in a block format, stored as a few ordinary arrays: its parts.
//
// The blocks form a grid, which has the array's other dimensions in order and then the blocks along
// its axis. As with an extended type, each part has the grid's dimensions and then trailing ones:
//
//   elements      [grid..., block size], with zeros past the end of a ragged block
//   scales        [grid...]
//   zero points   [grid...]
//   tensor scale  a scalar, or the batch dimensions
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "ulpine/array/literal.h"
#include "ulpine/array/sharding.h"
#include "ulpine/types/block_format.h"

namespace ulpine {

// The parts, as shapes, literals or instructions. One that the format lacks is unset.
template <typename T>
struct BlockParts {
  T elements;
  std::optional<T> scales, zero_points, tensor_scale;

  // `list` has one for each of the format's parts.
  static BlockParts from_list(const BlockFormat& format, const std::vector<T>& list) {
    BlockParts parts = {.elements = list.front()};
    if (format.scale) parts.scales = list[1];
    if (format.has_zero_point) parts.zero_points = list[2];
    if (format.has_tensor_scale) parts.tensor_scale = list.back();
    return parts;
  }

  std::vector<T> list() const {
    std::vector<T> result = {elements};
    for (const std::optional<T>& part : {scales, zero_points, tensor_scale}) {
      if (part) result.push_back(*part);
    }
    return result;
  }
};

class QuantizedShape {
 public:
  // Takes the format, axis and batch rank. Throws InvalidInput if they do not suit `dims`.
  QuantizedShape(Dims dims, const Quantization& how);

  const BlockFormat& format() const { return format_; }
  const Dims& dims() const { return dims_; }
  int64_t rank() const { return std::ssize(dims_); }
  int64_t axis() const { return axis_; }  // Never negative.
  int64_t batch_rank() const { return batch_rank_; }

  Dims grid() const;
  Dims grid_order() const;  // The array's dimension that each of the grid's stands for.
  std::vector<Shape> parts() const;
  // How the parts lie when the grid is sharded so. Each block stays whole, beside its scale.
  std::vector<Sharding> part_shardings(const Sharding& grid) const;

  friend bool operator==(const QuantizedShape&, const QuantizedShape&) = default;

 private:
  BlockFormat format_;
  Dims dims_;
  int64_t axis_;
  int64_t batch_rank_;
};

// "mxfp4[64,128] along axis 1".
std::string to_string(const QuantizedShape& shape);

class QuantizedArray {
 public:
  // Throws InvalidInput unless the parts have the shapes that `shape` lists.
  QuantizedArray(QuantizedShape shape, const std::vector<Literal>& parts);

  const QuantizedShape& shape() const { return shape_; }
  const BlockParts<Literal>& parts() const { return parts_; }
  int64_t nbytes() const;

  // Of a matrix. It has the same parts.
  QuantizedArray transposed() const;

 private:
  QuantizedShape shape_;
  BlockParts<Literal> parts_;
};

using AnyArray = std::variant<Literal, QuantizedArray>;

}  // namespace ulpine
