// Random programs on rank-3 arrays of awkward sizes, with random shardings.
#pragma once

#include <array>

#include "support/check.h"
#include "ulpine/hlo/builder.h"
#include "ulpine/hlo/sharding_annotation.h"
#include "ulpine/passes/helpers.h"

namespace ulpine::test {

// Float programs have no sums, so that every order of evaluation gives the same bits.
class RandomProgram {
 public:
  RandomProgram(uint64_t seed, int64_t devices, ElementType type)
      : random_(seed), devices_(devices), type_(type) {}

  std::unique_ptr<Module> build() && {
    auto module = std::make_unique<Module>();
    module->entry = module->add_computation("main");
    Builder b(*module->entry);
    Instructions results;
    Instruction* x = argument(b, {size(), size(), size()});
    for (int step = 0; step < 5; ++step) {
      x = next(b, x, /*may_nest=*/true);
      if (chance(3)) x = constrained(b, x);
      if (chance(3)) results.push_back(x);
    }
    module->entry->root = b.tuple(joined(results, Instructions{x}));
    return module;
  }

 private:
  bool chance(int64_t one_in) { return random_.integer(1, one_in) == 1; }
  int64_t size() { return std::array{1, 2, 3, 4, 4, 5, 6, 8, 8}[random_.integer(0, 8)]; }
  int64_t axis() { return random_.integer(0, 2); }
  Op combiner() { return type_.is_float() || chance(3) ? Op::maximum : Op::add; }

  Dims shuffled(int64_t count) {
    Dims values = dims_between(0, count);
    for (int64_t i = 1; i < count; ++i) std::swap(values[i], values[random_.integer(0, i)]);
    return values;
  }

  Sharding sharding(int64_t rank) {
    Dims tiles(rank, 1);
    for (int64_t left = devices_, factor = 2; left > 1;) {
      while (left % factor != 0) ++factor;
      if (!chance(4)) tiles[random_.integer(0, rank - 1)] *= factor;
      left /= factor;
    }
    return Sharding::tiled(tiles, chance(4) ? shuffled(devices_) : dims_between(0, devices_));
  }

  Instruction* constrained(Builder& b, Instruction* x) {
    x = b.add(Op::custom_call, x->shape, {x}, CustomCallAttrs{"Sharding"});
    write_shardings(*x, {sharding(x->shape.rank())});
    return x;
  }

  // A parameter of the entry, or a constant inside a loop or branch.
  Instruction* argument(Builder& b, const Shape& shape) {
    if (&b.computation() != b.module().entry) {
      return constrained(b, b.constant(random_literal(shape, random_)));
    }
    Instruction* x = b.parameter(shape);
    if (!chance(5)) write_shardings(*x, {sharding(shape.rank())});
    return x;
  }
  Instruction* argument(Builder& b, Dims sizes) { return argument(b, Shape(type_, sizes)); }

  // Some are out of range on each side.
  Instruction* indices(Builder& b, Dims sizes) {
    Instruction* any = argument(b, Shape(S32, sizes));
    return b.binary(Op::remainder, any, b.full(any->shape, 9));
  }

  static Dims resized(const Instruction* x, int64_t dim, int64_t size) {
    Dims sizes = x->shape.dims();
    sizes[dim] = size;
    return sizes;
  }

  Instruction* next(Builder& b, Instruction* x, bool may_nest) {
    const int64_t dim = axis(), length = x->shape.dim(dim);
    const Dims sizes = x->shape.dims(), none(3);
    const auto along = [&](int64_t value, int64_t others) {
      Dims values(3, others);
      values[dim] = value;
      return values;
    };
    switch (random_.integer(0, may_nest ? 17 : 15)) {
      case 0: return b.binary(Op::subtract, x, argument(b, sizes));
      case 1: return b.binary(Op::maximum, x, b.iota(x->shape, dim));
      case 2: return b.transpose(x, shuffled(3));
      case 3:
        return b.reshape(chance(2) ? constrained(b, b.reshape(x, {x->shape.size()})) : x,
                         pick(sizes, shuffled(3)));
      case 4: return reduce(b, x);
      case 5: return argmax(b, x, dim);
      case 6: return dot(b, x);
      case 7: return gather(b, x, dim);
      case 8: return scatter(b, x, dim);
      case 9: return b.slice(x, along(length / 2, 0), sizes, along(random_.integer(1, 2), 1));
      case 10: return b.pad(x, b.scalar(type_, 1), {along(1, 0), along(size() / 2, 0)});
      case 11: return b.concatenate({b.reverse(x, {axis()}), argument(b, resized(x, dim, 2))}, dim);
      case 12: return update(b, x, dim);
      case 13: return sort(b, x, dim);
      case 14: return window(b, x, dim);
      case 15: return convolution(b, x);
      case 16: return loop(b, x);
      default: return branch(b, x);
    }
  }

  Instruction* reduce(Builder& b, Instruction* x) {
    const Dims dims = chance(2) ? Dims{axis()} : other_dims(3, Dims{axis()});
    Instruction* total = b.reduce(combiner(), x, b.scalar(type_, 1), dims);
    return b.binary(Op::subtract, x, b.broadcast(total, x->shape.dims(), other_dims(3, dims)));
  }

  Instruction* argmax(Builder& b, Instruction* x, int64_t dim) {
    const Shape scalar(S32, {});
    Computation* best = build_computation(
        b.module(), "best", {scalar, scalar, scalar, scalar},
        [](Builder& c, const Instructions& p) {
          Instruction* tie = c.binary(Op::and_, c.compare(Direction::eq, p[0], p[2]),
                                      c.compare(Direction::lt, p[1], p[3]));
          Instruction* first = c.binary(Op::or_, c.compare(Direction::gt, p[0], p[2]), tie);
          return c.tuple({c.select(first, p[0], p[2]), c.select(first, p[1], p[3])});
        });
    Instruction* keys = b.convert(x, S32);
    Instruction* found =
        b.add(Op::reduce, {keys, b.iota(keys->shape, dim), b.scalar(S32, -2), b.scalar(S32, 99)},
              DimsAttrs{{dim}}, {best});
    return b.broadcast(b.convert(b.get_tuple_element(found, 1), type_), x->shape.dims(),
                       other_dims(3, Dims{dim}));
  }

  Instruction* dot(Builder& b, Instruction* x) {
    if (type_.is_float()) return b.unary(Op::negate, x);
    const Dims order = shuffled(3);
    Instruction* y = argument(b, {x->shape.dim(order[1]), size(), x->shape.dim(order[0])});
    return b.dot(x, y, {{order[0]}, {2}, {order[1]}, {0}}, type_);
  }

  Instruction* convolution(Builder& b, Instruction* x) {
    if (type_.is_float()) return b.unary(Op::abs, x);
    const int64_t features = size();
    const ConvolutionAttrs attrs = {{{.size = 2, .pad_low = 1}}, 0, 2, 1, 2, 0, 2, {1}, {0}, {1}};
    return b.add(Op::convolution, Shape(type_, resized(x, 2, features)),
                 {x, argument(b, {2, x->shape.dim(2), features})}, attrs);
  }

  Instruction* gather(Builder& b, Instruction* x, int64_t dim) {
    IndexingAttrs attrs = {.window_dims = other_dims(3, Dims{dim}),
                           .collapsed_dims = {dim},
                           .index_map = {dim},
                           .index_vector_dim = 1,
                           .slice_sizes = resized(x, dim, 1)};
    if (chance(2)) return b.add(Op::gather, {x, indices(b, {size()})}, attrs);
    // One dimension is a batch, and both of the others are indexed.
    const Dims rest = other_dims(3, Dims{dim});
    attrs = {{2}, {rest[0]}, rest, {dim}, {0}, 1, {1, 1, 1}};
    attrs.slice_sizes[rest[1]] = random_.integer(0, 1) * (x->shape.dim(rest[1]) - 1) + 1;
    return b.add(Op::gather, {x, indices(b, {x->shape.dim(dim), 2, size()})}, attrs);
  }

  Instruction* scatter(Builder& b, Instruction* x, int64_t dim) {
    const int64_t count = size();
    const IndexingAttrs attrs = {other_dims(3, Dims{dim}), {dim}, {dim}, {}, {}, 1};
    return b.add(Op::scatter, {x, indices(b, {count}), argument(b, resized(x, dim, count))}, attrs,
                 {b.scalar_computation(combiner(), type_)});
  }

  Instruction* update(Builder& b, Instruction* x, int64_t dim) {
    const Instructions from(3, b.scalar(S32, 1)), to(3, b.scalar(S32, 2));
    Instruction* part = b.dynamic_slice(x, from, resized(x, dim, (x->shape.dim(dim) + 1) / 2));
    return b.dynamic_update_slice(x, b.unary(Op::negate, part), to);
  }

  Instruction* sort(Builder& b, Instruction* x, int64_t dim) {
    const Shape scalar(type_, {});
    Computation* less = build_computation(
        b.module(), "less", {scalar, scalar}, [&](Builder& c, const Instructions& p) {
          return c.add(Op::compare, p, CompareAttrs{Direction::lt, type_.is_float()});
        });
    return b.add(Op::sort, {x}, SortAttrs{dim, true}, {less});
  }

  Instruction* window(Builder& b, Instruction* x, int64_t dim) {
    Window window(3);
    window[dim] = {.size = 2, .pad_low = 1};
    return b.add(Op::reduce_window, {x, b.scalar(type_, 0)}, WindowAttrs{window},
                 {b.scalar_computation(combiner(), type_)});
  }

  // Something with the shape of `x`.
  Instruction* similar(Builder& b, Instruction* x) {
    Instruction* y = next(b, x, /*may_nest=*/false);
    return y->shape == x->shape ? y : reduce(b, x);
  }

  Instruction* loop(Builder& b, Instruction* x) {
    Instruction* start = b.tuple({b.scalar(S32, 0), x});
    Computation* test = build_computation(
        b.module(), "test", {start->shape}, [](Builder& c, const Instructions& p) {
          return c.compare(Direction::lt, c.get_tuple_element(p[0], 0), c.scalar(S32, 2));
        });
    Computation* body = build_computation(
        b.module(), "body", {start->shape}, [&](Builder& c, const Instructions& p) {
          return c.tuple({c.binary(Op::add, c.get_tuple_element(p[0], 0), c.scalar(S32, 1)),
                          similar(c, c.get_tuple_element(p[0], 1))});
        });
    return b.get_tuple_element(b.add(Op::while_, {start}, {}, {test, body}), 1);
  }

  Instruction* branch(Builder& b, Instruction* x) {
    const auto arm = [&] {
      return build_computation(b.module(), "arm", {x->shape},
                               [&](Builder& c, const Instructions& p) { return similar(c, p[0]); });
    };
    Instruction* which = b.reduce(Op::xor_, indices(b, {4}), b.scalar(S32, 0), {0});
    return b.add(Op::conditional, {b.compare(Direction::lt, which, b.scalar(S32, 0)), x, x}, {},
                 {arm(), arm()});
  }

  Random random_;
  int64_t devices_;
  ElementType type_;
};

}  // namespace ulpine::test
