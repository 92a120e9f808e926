#include "ulpine/array/quantized.h"

#include <fmt/format.h>

#include <utility>

#include "ulpine/array/physical.h"
#include "ulpine/support/error.h"

namespace ulpine {

QuantizedShape::QuantizedShape(Dims dims, const Quantization& how)
    : format_(how.format),
      dims_(std::move(dims)),
      axis_(how.axis < 0 ? how.axis + rank() : how.axis),
      batch_rank_(how.batch_rank) {
  format_.check();
  if (batch_rank_ < 0 || axis_ < batch_rank_ || axis_ >= rank()) {
    throw InvalidInput("an array of shape [{}] has no axis {} for the blocks of {}",
                       fmt::join(dims_, ","), how.axis, format_);
  }
  [[maybe_unused]] const Shape within_limits(format_.element, dims_);
}

Dims QuantizedShape::grid_order() const {
  return joined(other_dims(rank(), Dims{axis_}), Dims{axis_});
}

Dims QuantizedShape::grid() const {
  Dims grid = pick(dims_, grid_order());
  grid.back() = ceil_div(grid.back(), format_.block_size);
  return grid;
}

std::vector<Shape> QuantizedShape::parts() const {
  const Dims blocks = grid();
  BlockParts<Shape> parts = {Shape(format_.element, joined(blocks, Dims{format_.block_size}))};
  if (format_.scale) parts.scales = Shape(*format_.scale, blocks);
  if (format_.has_zero_point) parts.zero_points = Shape(format_.element, blocks);
  if (format_.has_tensor_scale) {
    parts.tensor_scale = Shape(F32, pick(dims_, dims_between(0, batch_rank_)));
  }
  return parts.list();
}

std::vector<Sharding> QuantizedShape::part_shardings(const Sharding& grid) const {
  std::vector<Sharding> shardings;
  for (const Shape& part : parts()) {
    const int64_t trailing_rank = part.rank() - rank();
    shardings.push_back(trailing_rank < 0 ? Sharding() : physical_sharding(grid, trailing_rank));
  }
  return shardings;
}

std::string to_string(const QuantizedShape& shape) {
  return fmt::format("{}[{}] along axis {}", shape.format(), fmt::join(shape.dims(), ","),
                     shape.axis());
}

QuantizedArray::QuantizedArray(QuantizedShape shape, const std::vector<Literal>& parts)
    : shape_(std::move(shape)) {
  const Shape wanted = Shape::tuple(shape_.parts()), given = Literal::tuple(parts).shape();
  if (given != wanted) throw InvalidInput("{} is stored as {}, not {}", shape_, wanted, given);
  parts_ = BlockParts<Literal>::from_list(shape_.format(), parts);
}

int64_t QuantizedArray::nbytes() const { return Shape::tuple(shape_.parts()).nbytes(); }

QuantizedArray QuantizedArray::transposed() const {
  if (shape_.rank() != 2) throw InvalidInput("cannot transpose {}: it is not a matrix", shape_);
  const Quantization flipped = {.format = shape_.format(), .axis = 1 - shape_.axis()};
  return {QuantizedShape({shape_.dims()[1], shape_.dims()[0]}, flipped), parts_.list()};
}

}  // namespace ulpine
