// gather and scatter, which pair the same elements and copy in opposite directions.
#include <algorithm>
#include <functional>

#include "ulpine/eval/accumulator.h"
#include "ulpine/eval/ops.h"

namespace ulpine::eval {
namespace {

enum class OutOfRange : uint8_t { clamp, skip };

// Pairs the elements of `windows` (a gather's result, a scatter's updates) with the operand's.
class WindowPairing {
 public:
  WindowPairing(const IndexingAttrs& attrs, const Shape& operand, const Literal& indices,
                const Shape& windows)
      : attrs_(attrs),
        operand_(operand),
        indices_(indices),
        windows_(windows),
        sliced_dims_(
            other_dims(operand.rank(), joined(attrs.collapsed_dims, attrs.operand_batching_dims))),
        slice_sizes_(operand.rank(), 1),
        operand_strides_(operand.strides()),
        index_strides_(indices.shape().strides()) {
    for (size_t i = 0; i < sliced_dims_.size(); ++i) {
      slice_sizes_[sliced_dims_[i]] = windows.dim(attrs.window_dims[i]);
    }
    if (attrs.index_vector_dim < indices.shape().rank()) {
      vector_stride_ = index_strides_[attrs.index_vector_dim];
      index_strides_.erase(index_strides_.begin() + attrs.index_vector_dim);
    }
  }

  // Calls visit(position in the operand, position in the windows), window by window.
  void for_each(OutOfRange policy, const std::function<void(int64_t, int64_t)>& visit) const {
    if (operand_.size() == 0 || windows_.size() == 0) return;
    const Dims batch_dims = other_dims(windows_.rank(), attrs_.window_dims);
    const Dims batch_strides = pick(windows_.strides(), batch_dims);
    const Dims window_sizes = pick(windows_.dims(), attrs_.window_dims);
    const Dims window_strides = pick(windows_.strides(), attrs_.window_dims);
    const Dims slice_strides = pick(operand_strides_, sliced_dims_);
    for_each_index(pick(windows_.dims(), batch_dims), [&](const Dims& batch, int64_t) {
      const std::optional<int64_t> slice = slice_position(batch, policy);
      if (!slice) return;
      const int64_t window = offset_of(batch, batch_strides);
      for_each_index(window_sizes, [&](const Dims& index, int64_t) {
        visit(*slice + offset_of(index, slice_strides), window + offset_of(index, window_strides));
      });
    });
  }

 private:
  // Where the slice for one index vector starts in the operand.
  std::optional<int64_t> slice_position(const Dims& batch, OutOfRange policy) const {
    int64_t position = 0;
    const int64_t vector = offset_of(batch, index_strides_);
    for (int64_t i = 0; i < std::ssize(attrs_.index_map); ++i) {
      const int64_t dim = attrs_.index_map[i];
      const int64_t start = index_at(indices_, vector + i * vector_stride_);
      const int64_t clamped = std::clamp<int64_t>(start, 0, operand_.dim(dim) - slice_sizes_[dim]);
      if (clamped != start && policy == OutOfRange::skip) return std::nullopt;
      position += clamped * operand_strides_[dim];
    }
    for (size_t i = 0; i < attrs_.operand_batching_dims.size(); ++i) {
      const int64_t dim = attrs_.indices_batching_dims[i];
      position += batch[dim < attrs_.index_vector_dim ? dim : dim - 1] *
                  operand_strides_[attrs_.operand_batching_dims[i]];
    }
    return position;
  }

  const IndexingAttrs& attrs_;
  const Shape& operand_;
  const Literal& indices_;
  const Shape& windows_;
  Dims sliced_dims_;  // The operand's dimensions that the window dimensions stand for.
  Dims slice_sizes_;
  Dims operand_strides_;
  Dims index_strides_;  // Without the dimension that holds the index vectors.
  int64_t vector_stride_ = 0;
};

}  // namespace

Literal gather(const Instruction& op, const Literal& x, const Literal& indices) {
  Literal result = new_array(op.shape);
  WindowPairing(op.attrs<IndexingAttrs>(), x.shape(), indices, result.shape())
      .for_each(OutOfRange::clamp, [&](int64_t source, int64_t target) {
        set_element(result, target, element_at(x, source));
      });
  return result;
}

// As in XLA, a window that is partly out of range is skipped whole.
Literal scatter(const Instruction& op, Literals operands) {
  const size_t count = operands.size() / 2;
  const Literals updates = operands.last(count);
  Accumulator accumulator(*op.called[0], operands.first(count), updates);
  WindowPairing(op.attrs<IndexingAttrs>(), operands[0].shape(), operands[count], updates[0].shape())
      .for_each(OutOfRange::skip,
                [&](int64_t target, int64_t source) { accumulator.combine(target, source); });
  return accumulator.finish(op.shape);
}

}  // namespace ulpine::eval
