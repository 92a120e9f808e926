#include "ulpine/array/physical.h"

#include <algorithm>

#include "ulpine/support/error.h"
#include "ulpine/types/extended.h"

namespace ulpine {

bool holds_extended_type(const Shape& shape) {
  return shape.type().is_extended() || std::ranges::any_of(shape.elements(), holds_extended_type);
}

Shape physical_shape(const Shape& logical) {
  if (!holds_extended_type(logical)) return logical;
  if (logical.is_tuple()) {
    std::vector<Shape> elements;
    for (const Shape& element : logical.elements()) elements.push_back(physical_shape(element));
    return Shape::tuple(std::move(elements));
  }
  const ExtendedRules& rules = rules_of(logical.type());
  Dims dims = joined(logical.dims(), rules.trailing);
  // An element is contiguous, whatever the order of the logical dimensions.
  Layout layout = Layout::row_major(std::ssize(dims));
  std::ranges::copy(logical.layout().minor_to_major, layout.minor_to_major.end() - logical.rank());
  return {rules.physical, std::move(dims), std::move(layout)};
}

Literal to_physical(const Literal& logical) {
  if (!holds_extended_type(logical.shape())) return logical;
  std::vector<Literal> leaves = logical.leaves();
  for (Literal& leaf : leaves) leaf = leaf.reinterpret(physical_shape(leaf.shape()));
  return Literal::from_leaves(logical.shape(), leaves);
}

Literal to_logical(const Literal& physical, const Shape& logical) {
  if (physical.shape() != physical_shape(logical)) {
    throw InvalidInput("{} is stored as {}, not {}", logical, physical_shape(logical),
                       physical.shape());
  }
  std::vector<Literal> leaves = physical.leaves();
  const std::vector<Shape> shapes = logical.leaves();
  for (size_t i = 0; i < leaves.size(); ++i) {
    if (!shapes[i].type().is_extended()) continue;
    leaves[i] = leaves[i].row_major().reinterpret(shapes[i].with_dims(shapes[i].dims()));
  }
  return Literal::from_leaves(logical, leaves);
}

Shape logical_shape(const Shape& physical, ElementType extended) {
  const Shape element = physical_shape(Shape(extended, {}));
  const Shape logical(extended,
                      pick(physical.dims(), dims_between(0, physical.rank() - element.rank())));
  if (physical_shape(logical) != physical) {
    throw InvalidInput("each {} is {}, which {} does not end in", extended, element, physical);
  }
  return logical;
}

Sharding physical_sharding(const Sharding& logical, int64_t trailing_rank) {
  return logical.with_tiles(joined(logical.tiles(), Dims(trailing_rank, 1)));
}

Sharding logical_sharding(const Sharding& physical, int64_t trailing_rank) {
  const Dims& tiles = physical.tiles();
  const int64_t rank = std::max<int64_t>(std::ssize(tiles) - trailing_rank, 0);
  for (int64_t dim = rank; dim < std::ssize(tiles); ++dim) {
    if (tiles[dim] == 1) continue;
    throw InvalidInput(
        "the sharding {} splits dimension {}, but trailing dimensions are always replicated: "
        "they lie inside one element or block",
        physical, dim);
  }
  return physical.with_tiles(pick(tiles, dims_between(0, rank)));
}

}  // namespace ulpine
