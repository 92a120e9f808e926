// Shape rules for the ops that move elements.
#include <algorithm>

#include "ulpine/hlo/shape_inference.h"
#include "ulpine/hlo/shape_rules.h"

namespace ulpine::shape_rules {
namespace {

// The operands from `first` on give one start for each dimension of operand 0.
void check_starts(const Check& check, int64_t first, const Shape& part) {
  const Shape& whole = check.array(0);
  check.length("start indices", check.count() - first, whole.rank());
  for (int64_t i = first; i < check.count(); ++i) {
    check.require(check.operand(i).type().is_integer() && check.operand(i).rank() == 0,
                  "a start index must be an integer scalar, not {}", check.operand(i));
  }
  check.require(part.type() == whole.type() &&
                    std::ranges::equal(part.dims(), whole.dims(), std::less_equal{}),
                "{} does not fit in {}", part, whole);
}

// What gather's result and scatter's updates have in common.
struct IndexedDims {
  Dims batch_sizes;          // Of the indices, without the index vector.
  Dims operand_window_dims;  // Those that are neither collapsed nor batching.
  int64_t rank = 0;
};

IndexedDims check_indexing(const Check& check, const Shape& operand, const Shape& indices) {
  const auto& attrs = check.attrs<IndexingAttrs>();
  const int64_t vector_dim = attrs.index_vector_dim;
  check.require(indices.type().is_integer(), "the indices must be integers, not {}", indices);
  check.dim_in_range("index_vector_dim", vector_dim, indices.rank() + 1);
  check.length("the index map", attrs.index_map.size(),
               vector_dim < indices.rank() ? indices.dim(vector_dim) : 1);
  check.distinct_dims("the index map and batching dimensions",
                      joined(attrs.index_map, attrs.operand_batching_dims), operand.rank());
  const Dims dropped = joined(attrs.collapsed_dims, attrs.operand_batching_dims);
  check.distinct_dims("the collapsed and batching dimensions", dropped, operand.rank());
  check.distinct_dims("the batching dimensions of the indices", attrs.indices_batching_dims,
                      indices.rank());
  check.require(!contains(attrs.indices_batching_dims, vector_dim),
                "index_vector_dim {} is also a batching dimension", vector_dim);
  check.require(pick(operand.dims(), attrs.operand_batching_dims) ==
                    pick(indices.dims(), attrs.indices_batching_dims),
                "the batching dimensions of {} and {} differ in size", operand, indices);

  IndexedDims result{pick(indices.dims(), other_dims(indices.rank(), Dims{vector_dim})),
                     other_dims(operand.rank(), dropped)};
  result.rank = std::ssize(result.batch_sizes) + std::ssize(result.operand_window_dims);
  check.length("window dimensions", attrs.window_dims.size(),
               std::ssize(result.operand_window_dims));
  check.distinct_dims("window dimensions", attrs.window_dims, result.rank);
  check.require(std::ranges::is_sorted(attrs.window_dims), "window dimensions {} must ascend",
                Listed{attrs.window_dims});
  return result;
}

}  // namespace

Shape bitcast(const Check& check) {
  check.require(check.array(0).nbytes() == check.declared_array().nbytes(),
                "{} and {} differ in size", check.operand(0), check.declared());
  return check.declared();
}

Shape bitcast_convert(const Check& check) {
  const Shape& operand = check.array(0);
  const ElementType type = check.declared_array().type();
  if (type.is_extended() || operand.type().is_extended()) return bitcast_shape(operand, type);
  const int from = operand.type().storage_bits(), to = type.storage_bits();
  check.require(from % to == 0 || to % from == 0, "{} has {} bits and {} has {}", operand.type(),
                from, type, to);
  check.require(to <= from || (operand.rank() > 0 && operand.dims().back() == to / from),
                "the last dimension of {} must have size {} to make {}", operand, to / from, type);
  return bitcast_shape(operand, type);
}

Shape broadcast(const Check& check) {
  const Shape& operand = check.array(0);
  const Shape& result = check.declared_array();
  const Dims& dims = check.op().dims();
  check.distinct_dims("dimensions", dims, result.rank());
  check.require(pick(result.dims(), dims) == operand.dims(), "{} is not dimensions {} of {}",
                operand, Listed{dims}, result);
  return result.with_type(operand.type());
}

Shape concatenate(const Check& check) {
  const Shape& first = check.array(0);
  const int64_t dim = check.only_dim(check.op().dims(), first.rank());
  Dims sizes = first.dims();
  int64_t total = 0;
  for (int64_t i = 0; i < check.count(); ++i) {
    const Shape& part = check.array(i);
    if (part.rank() == first.rank()) sizes[dim] = part.dim(dim);
    check.require(part.type() == first.type() && part.dims() == sizes,
                  "cannot join {} with {} along dimension {}", first, part, dim);
    total = check.multiply_add(total, 1, part.dim(dim));
  }
  sizes[dim] = total;
  return first.with_dims(std::move(sizes));
}

Shape dynamic_slice(const Check& check) {
  check_starts(check, 1, check.declared_array());
  return check.declared();
}

Shape dynamic_update_slice(const Check& check) {
  check_starts(check, 2, check.array(1));
  return check.operand(0);
}

Shape gather(const Check& check) {
  const Shape& operand = check.array(0);
  const auto& attrs = check.attrs<IndexingAttrs>();
  const IndexedDims indexed = check_indexing(check, operand, check.array(1));
  check.length("slice_sizes", attrs.slice_sizes.size(), operand.rank());
  const Dims window_sizes = pick(attrs.slice_sizes, indexed.operand_window_dims);
  Dims sizes;
  auto next_window = window_sizes.begin();
  auto next_batch = indexed.batch_sizes.begin();
  for (int64_t dim = 0; dim < indexed.rank; ++dim) {
    sizes.push_back(contains(attrs.window_dims, dim) ? *next_window++ : *next_batch++);
  }
  for (int64_t dim = 0; dim < operand.rank(); ++dim) {
    const int64_t size = attrs.slice_sizes[dim];
    check.require(size >= 0 && size <= operand.dim(dim), "slice_sizes {} do not fit in {}",
                  Listed{attrs.slice_sizes}, operand);
    check.require(contains(indexed.operand_window_dims, dim) || size == 1 ||
                      (size == 0 && contains(sizes, 0)),
                  "the slice size of collapsed or batching dimension {} must be 1, not {}", dim,
                  size);
  }
  return operand.with_dims(std::move(sizes));
}

Shape pad(const Check& check) {
  const Shape& operand = check.array(0);
  const auto& [low, high, interior] = check.attrs<PadAttrs>();
  check.scalar(1, operand.type());
  for (const Dims* list : {&low, &high, &interior}) {
    check.length("padding", list->size(), operand.rank());
  }
  Dims sizes = operand.dims();
  for (int64_t dim = 0; dim < operand.rank(); ++dim) {
    check.require(interior[dim] >= 0, "interior padding {} is negative", interior[dim]);
    const int64_t gaps = std::max<int64_t>(sizes[dim] - 1, 0);
    sizes[dim] = check.multiply_add(gaps, interior[dim], sizes[dim]) +
                 check.multiply_add(low[dim], 1, high[dim]);
    check.require(sizes[dim] >= 0, "padding gives dimension {} of {} a size of {}", dim, operand,
                  sizes[dim]);
  }
  return operand.with_dims(std::move(sizes));
}

Shape reshape(const Check& check) {
  const Shape& operand = check.array(0);
  const Shape& result = check.declared_array();
  check.require(operand.size() == result.size(), "{} has {} elements and {} has {}", operand,
                operand.size(), result, result.size());
  return result.with_type(operand.type());
}

Shape reverse(const Check& check) {
  check.distinct_dims("dimensions", check.op().dims(), check.array(0).rank());
  return check.operand(0);
}

Shape scatter(const Check& check) {
  check.require(check.count() >= 3 && check.count() % 2 == 1,
                "takes arrays, indices and an update for each array, not {} operands",
                check.count());
  const int64_t count = check.count() / 2;
  std::vector<Shape> arrays = check.equal_arrays(count);
  const Shape& indices = check.array(count);
  const Shape& updates = check.array(count + 1);
  const Dims& window_dims = check.attrs<IndexingAttrs>().window_dims;
  const IndexedDims indexed = check_indexing(check, arrays[0], indices);
  check.require(
      updates.rank() == indexed.rank &&
          pick(updates.dims(), other_dims(indexed.rank, window_dims)) == indexed.batch_sizes,
      "updates {} do not match indices {}", updates, indices);
  check.require(
      std::ranges::equal(pick(updates.dims(), window_dims),
                         pick(arrays[0].dims(), indexed.operand_window_dims), std::less_equal{}),
      "the windows of {} do not fit in {}", updates, arrays[0]);
  for (int64_t i = 0; i < count; ++i) {
    check.matches(count + 1 + i, updates.with_type(arrays[i].type()));
  }
  check.combiner(0, arrays);
  return one_or_tuple(std::move(arrays));
}

Shape slice(const Check& check) {
  const Shape& operand = check.array(0);
  const auto& [starts, limits, strides] = check.attrs<SliceAttrs>();
  for (const Dims* list : {&starts, &limits, &strides}) {
    check.length("ranges", list->size(), operand.rank());
  }
  Dims sizes;
  for (int64_t dim = 0; dim < operand.rank(); ++dim) {
    check.require(0 <= starts[dim] && starts[dim] <= limits[dim] &&
                      limits[dim] <= operand.dim(dim) && strides[dim] > 0,
                  "[{}:{}:{}] is not a range in dimension {} of {}", starts[dim], limits[dim],
                  strides[dim], dim, operand);
    sizes.push_back(ceil_div(limits[dim] - starts[dim], strides[dim]));
  }
  return operand.with_dims(std::move(sizes));
}

Shape transpose(const Check& check) {
  const Shape& operand = check.array(0);
  const Dims& permutation = check.op().dims();
  check.length("dimensions", permutation.size(), operand.rank());
  check.distinct_dims("dimensions", permutation, operand.rank());
  return operand.with_dims(pick(operand.dims(), permutation));
}

}  // namespace ulpine::shape_rules
