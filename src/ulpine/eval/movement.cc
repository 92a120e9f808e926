// The ops whose result elements are copies of operand elements.
#include <algorithm>

#include "ulpine/eval/ops.h"

namespace ulpine::eval {
namespace {

// A regular walk over an array: index i is at position start + i . strides.
struct Walk {
  int64_t start = 0;
  Dims strides;

  int64_t position(const Dims& index) const { return start + offset_of(index, strides); }
};

Literal read_walk(const Literal& x, const Dims& sizes, const Walk& walk) {
  Literal result(Shape(x.type(), sizes));
  for_each_index(sizes, [&](const Dims& index, int64_t position) {
    set_element(result, position, element_at(x, walk.position(index)));
  });
  return result;
}

void write_walk(Literal& result, const Walk& walk, const Literal& part) {
  for_each_index(part.shape().dims(), [&](const Dims& index, int64_t position) {
    set_element(result, walk.position(index), element_at(part, position));
  });
}

// A box of `sizes` in `x`, moved from `starts` as little as it takes to be inside.
Walk clamped_box(const Literal& x, const Dims& sizes, Literals starts) {
  Walk walk = {.strides = x.shape().strides()};
  for (int64_t dim = 0; dim < x.shape().rank(); ++dim) {
    // The starts are one scalar for each dimension, or one vector.
    const int64_t start = starts.size() == 1 ? index_at(starts[0], dim) : index_at(starts[dim], 0);
    walk.start +=
        std::clamp<int64_t>(start, 0, x.shape().dim(dim) - sizes[dim]) * walk.strides[dim];
  }
  return walk;
}

}  // namespace

// The only op to which layouts matter: it keeps the bytes that they imply.
Literal bitcast(const Instruction& op, const Literal& x) {
  Dims major_to_minor = op.operand(0)->shape.layout().minor_to_major;
  std::ranges::reverse(major_to_minor);
  return transpose(x, major_to_minor).reinterpret(op.shape).row_major();
}

Literal bitcast_convert(const Instruction& op, const Literal& x) {
  const Shape shape(op.type(), op.shape.dims());
  if (x.type().is_complex() || op.type().is_complex()) return x.clone().reinterpret(shape);
  // Storage is packed with the low bits first, which is how elements split and join.
  const Literal source = x.size() == shape.size() ? x : x.clone().reinterpret(shape);
  Literal result(shape);
  for (int64_t i = 0, count = shape.size(); i < count; ++i) {
    result.set_code(i, source.code(i) & low_bits(op.type().bits));
  }
  return result;
}

Literal broadcast(const Literal& x, const Dims& sizes, const Dims& dims) {
  const Dims strides = x.shape().strides();
  Walk walk = {.strides = Dims(sizes.size(), 0)};
  for (int64_t dim = 0; dim < x.shape().rank(); ++dim) {
    if (x.shape().dim(dim) != 1) walk.strides[dims[dim]] = strides[dim];
  }
  return read_walk(x, sizes, walk);
}

Literal concatenate(const Instruction& op, Literals parts) {
  const int64_t dim = op.dims()[0];
  Literal result = new_array(op.shape);
  Walk walk = {.strides = result.shape().strides()};
  for (const Literal& part : parts) {
    write_walk(result, walk, part);
    walk.start += part.shape().dim(dim) * walk.strides[dim];
  }
  return result;
}

Literal dynamic_slice(const Instruction& op, const Literal& x, Literals starts) {
  return read_walk(x, op.shape.dims(), clamped_box(x, op.shape.dims(), starts));
}

Literal dynamic_update_slice(const Literal& x, const Literal& update, Literals starts) {
  Literal result = x.clone();
  write_walk(result, clamped_box(x, update.shape().dims(), starts), update);
  return result;
}

Literal iota(const Shape& shape, int64_t dim) {
  Literal line(Shape(S64, {shape.size() == 0 ? 1 : shape.dim(dim)}));
  for (int64_t i = 0; i < line.size(); ++i) line.set_code(i, i);
  return broadcast(convert(line, shape.type()), shape.dims(), {dim});
}

Literal pad(const Instruction& op, const Literal& x, const Literal& fill) {
  const auto& padding = op.attrs<PadAttrs>();
  Literal result = filled_array(op.shape, element_at(fill, 0));
  for_each_index(x.shape().dims(), [&](const Dims& index, int64_t position) {
    int64_t target = 0;
    for (int64_t dim = 0; dim < op.shape.rank(); ++dim) {
      const int64_t at = padding.low[dim] + index[dim] * (padding.interior[dim] + 1);
      if (at < 0 || at >= op.shape.dim(dim)) return;  // Negative padding cut it off.
      target = target * op.shape.dim(dim) + at;
    }
    set_element(result, target, element_at(x, position));
  });
  return result;
}

Literal reshape(const Literal& x, const Dims& sizes) {
  return x.reinterpret(Shape(x.type(), sizes));
}

Literal reverse(const Literal& x, const Dims& dims) {
  Walk walk = {.strides = x.shape().strides()};
  for (const int64_t dim : dims) {
    walk.start += (x.shape().dim(dim) - 1) * walk.strides[dim];
    walk.strides[dim] *= -1;
  }
  return read_walk(x, x.shape().dims(), walk);
}

Literal slice(const Instruction& op, const Literal& x) {
  const auto& attrs = op.attrs<SliceAttrs>();
  Walk walk = {.strides = x.shape().strides()};
  walk.start = walk.position(attrs.starts);
  for (int64_t dim = 0; dim < op.shape.rank(); ++dim) {
    if (op.shape.dim(dim) > 1) walk.strides[dim] *= attrs.strides[dim];
  }
  return read_walk(x, op.shape.dims(), walk);
}

Literal transpose(const Literal& x, const Dims& permutation) {
  if (std::ranges::is_sorted(permutation)) return x;
  return read_walk(x, pick(x.shape().dims(), permutation),
                   {.strides = pick(x.shape().strides(), permutation)});
}

}  // namespace ulpine::eval
