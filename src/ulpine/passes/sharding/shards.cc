#include "ulpine/passes/sharding/shards.h"

#include <numeric>

#include "ulpine/passes/expr.h"
#include "ulpine/passes/helpers.h"

namespace ulpine::spmd {
namespace {

// Whether each piece of `coarse` is exactly some pieces of `fine`. Padding would shift them.
bool pieces_nest(int64_t size, const Split& coarse, const Split& fine) {
  return fine.starts_with(coarse) &&
         (coarse.is_whole() || coarse == fine || size % fine.count() == 0);
}

// The finest split from which both can be cut.
Split common_split(int64_t size, const Split& a, const Split& b) {
  const int64_t most = std::gcd(a.count(), b.count());
  for (int64_t count = most; count > 1; --count) {
    if (most % count != 0) continue;
    Split common = a.outer(count);
    if (pieces_nest(size, common, a) && pieces_nest(size, common, b)) return common;
  }
  return {};
}

Dims with_size(Dims sizes, int64_t dim, int64_t size) {
  sizes[dim] = size;
  return sizes;
}

}  // namespace

Instruction* device_value(Builder& b, ElementType type, const Dims& values) {
  Literal table(Shape(type, {std::ssize(values)}));
  for (int64_t i = 0; i < table.size(); ++i) table.set_code(i, values[i]);
  Instruction* device = b.add(Op::partition_id, Instructions{});
  return b.reshape(b.dynamic_slice(b.constant(std::move(table)), {device}, {1}), {});
}

Shard ShardBuilder::reshard(Shard x, const Tiling& to) {
  if (!x.value->shape.is_array()) return {x.value, {}, to};
  if (x.value->shape.size() == 0) {
    return {zeros(*this, to.shard_shape(x.value->shape.with_dims(x.sizes))), x.sizes, to};
  }
  if (x.tiling.unreduced != to.unreduced) {
    const Split over = std::exchange(x.tiling.unreduced, {});
    x = combine(std::move(x), over, Op::add, to);
  }
  if (x.tiling.unreduced != to.unreduced) x = make_terms(std::move(x), to.unreduced);
  x = permute(std::move(x), to);
  x = trade_splits(std::move(x), to);
  for (int64_t dim = 0; dim < std::ssize(x.sizes); ++dim) {
    const Split common = common_split(x.sizes[dim], x.tiling.dims[dim], to.dims[dim]);
    x = gather(std::move(x), dim, common);
  }
  for (int64_t dim = 0; dim < std::ssize(x.sizes); ++dim) x = cut(std::move(x), dim, to.dims[dim]);
  if (x.tiling.unreduced != to.unreduced) {
    const Expr keeps(*this, is_first_piece(to.unreduced));
    x.value = expr::select(keeps.broadcast(x.value->shape.dims()), Expr(*this, x.value), -0.0).op();
  }
  return {x.value, std::move(x.sizes), to};
}

// Pieces that are surrounded by zeros add up to the whole, so they need not travel.
Shard ShardBuilder::make_terms(Shard x, const Split& over) {
  for (int64_t dim = 0; dim < std::ssize(x.sizes); ++dim) {
    const Split& split = x.tiling.dims[dim];
    if (over.is_whole() || split != over || x.sizes[dim] % over.count() != 0) continue;
    const Dims sizes = x.value->shape.dims();
    Instructions starts(sizes.size(), scalar(S64, 0));
    starts[dim] = offset(over, sizes[dim], S64);
    Instruction* blank = full(Shape(x.value->type(), with_size(sizes, dim, x.sizes[dim])), -0.0);
    x.value = dynamic_update_slice(blank, x.value, starts);
    x.tiling.unreduced = std::exchange(x.tiling.dims[dim], {});
  }
  return x;
}

// Tiles of one shape only change hands.
Shard ShardBuilder::permute(Shard x, const Tiling& to) {
  const Tiling target = {to.dims, x.tiling.manual, x.tiling.unreduced};
  const bool has_same_grid =
      std::ranges::equal(x.tiling.dims, to.dims, {}, &Split::count, &Split::count);
  if (target == x.tiling || !has_same_grid || !target.is_valid()) return x;
  const Dims sources = devices_ordered_by(x.tiling.all(), devices_);
  const Dims targets = devices_ordered_by(target.all(), devices_);
  CollectiveAttrs pairs = {.channel_id = 1};
  for (int64_t i = 0; i < devices_; ++i) pairs.groups.push_back({sources[i], targets[i]});
  return {add(Op::collective_permute, x.value->shape, {x.value}, pairs), x.sizes, target};
}

// Takes the steps toward `to` that need no gather: cutting a dimension, and handing a split from
// one dimension to another.
Shard ShardBuilder::trade_splits(Shard x, const Tiling& to) {
  const auto is_step = [&](int64_t dim, const Split& split) {
    return pieces_nest(x.sizes[dim], x.tiling.dims[dim], split) &&
           pieces_nest(x.sizes[dim], split, to.dims[dim]);
  };
  for (int64_t dim = 0; dim < std::ssize(x.sizes); ++dim) {
    if (is_step(dim, to.dims[dim]) && x.tiling.with(dim, to.dims[dim]).is_valid()) {
      x = cut(std::move(x), dim, to.dims[dim]);
    }
  }
  for (int64_t from = 0; from < std::ssize(x.sizes); ++from) {
    const Split kept = common_split(x.sizes[from], x.tiling.dims[from], to.dims[from]);
    const Split spare = x.tiling.dims[from].after(kept);
    if (spare.is_whole() || x.sizes[from] % x.tiling.dims[from].count() != 0) continue;
    for (const int64_t dim : other_dims(std::ssize(x.sizes), Dims{from})) {
      const Split split = x.tiling.dims[dim] * spare;
      if (x.sizes[dim] % split.count() != 0 || !is_step(dim, split)) continue;
      x = move_split(std::move(x), from, kept, dim);
      break;
    }
  }
  return x;
}

// An all-to-all leaves what it receives where it took the pieces from, so they are moved after it.
Shard ShardBuilder::move_split(Shard x, int64_t from_dim, const Split& kept, int64_t to_dim) {
  const Split moving = x.tiling.dims[from_dim].after(kept);
  const Tiling rest = x.tiling.with(from_dim, kept);
  const Shape shape = x.value->shape;
  CollectiveAttrs attrs = among(moving, rest, {to_dim});
  attrs.use_global_device_ids = false;  // An all-to-all has no such attribute.
  Instruction* received = add(Op::all_to_all, shape, {x.value}, attrs);

  Dims sizes = with_size(shape.dims(), to_dim, shape.dim(to_dim) / moving.count());
  sizes.insert(sizes.begin() + to_dim, moving.count());
  Dims order = other_dims(std::ssize(sizes), Dims{to_dim});
  order.insert(order.begin() + from_dim, to_dim);
  x.tiling = rest.with(to_dim, rest.dims[to_dim] * moving);
  x.value = reshape(transpose(reshape(received, sizes), order),
                    x.tiling.shard_shape(shape.with_dims(x.sizes)).dims());
  return x;
}

Shard ShardBuilder::gather(Shard x, int64_t dim, const Split& coarser) {
  const Split along = x.tiling.dims[dim].after(coarser);
  if (along.is_whole()) return x;
  x.tiling.dims[dim] = coarser;
  const Dims sizes = x.value->shape.dims();
  Instruction* gathered =
      add(Op::all_gather, Shape(x.value->type(), with_size(sizes, dim, sizes[dim] * along.count())),
          {x.value}, among(along, x.tiling, {dim}));
  x.value =
      slice(gathered, Dims(sizes.size()), with_size(sizes, dim, x.sizes[dim] / coarser.count()));
  return x;
}

Shard ShardBuilder::cut(Shard x, int64_t dim, const Split& finer) {
  const Split along = finer.after(x.tiling.dims[dim]);
  if (along.is_whole()) return x;
  const Dims sizes = x.value->shape.dims(), none(sizes.size());
  const int64_t size = ceil_div(sizes[dim], along.count()), padded = size * along.count();
  const ElementType type = position_type(padded);
  Instructions starts(sizes.size(), scalar(type, 0));
  starts[dim] = offset(along, size, type);
  const PadAttrs padding = {none, with_size(none, dim, padded - sizes[dim])};
  x.value = dynamic_slice(pad(x.value, scalar(x.value->type(), 0), padding), starts,
                          with_size(sizes, dim, size));
  x.tiling.dims[dim] = finer;
  return x;
}

Shard ShardBuilder::combine(Shard x, const Split& over, Op combiner, const Tiling& wanted) {
  if (over.is_whole()) return x;
  const Shape shape = x.value->shape;
  Computation* computation = scalar_computation(combiner, shape.type());
  for (int64_t dim = 0; dim < shape.rank(); ++dim) {
    const Split split = x.tiling.dims[dim] * over;
    if (x.sizes[dim] % split.count() != 0 || !pieces_nest(x.sizes[dim], split, wanted.dims[dim])) {
      continue;
    }
    const Tiling scattered = x.tiling.with(dim, split);
    return {add(Op::reduce_scatter, scattered.shard_shape(shape.with_dims(x.sizes)), {x.value},
                among(over, x.tiling, {dim}), {computation}),
            x.sizes, scattered};
  }
  x.value = add(Op::all_reduce, shape, {x.value}, among(over, x.tiling), {computation});
  return x;
}

Instruction* ShardBuilder::stack(const Shard& x, const Split& over) {
  const Shape shape = x.value->shape;
  return add(Op::all_gather, shape.with_dims(joined(Dims{over.count()}, shape.dims())),
             {reshape(x.value, joined(Dims{1}, shape.dims()))}, among(over, x.tiling, {0}));
}

Instruction* ShardBuilder::offset(const Split& split, int64_t size, ElementType type) {
  if (split.is_whole()) return scalar(type, 0);
  Dims offsets;
  for (int64_t device = 0; device < devices_; ++device) {
    offsets.push_back(split.piece(device) * size);
  }
  return device_value(*this, type, offsets);
}

Instruction* ShardBuilder::positions(const Dims& shard_sizes, int64_t dim, const Split& split) {
  const ElementType type = position_type(shard_sizes[dim] * split.count());
  return binary(Op::add, iota(Shape(type, shard_sizes), dim),
                broadcast(offset(split, shard_sizes[dim], type), shard_sizes));
}

Instruction* ShardBuilder::fill_padding(const Shard& x, int64_t dim, Instruction* fill) {
  if (x.sizes[dim] % x.tiling.dims[dim].count() == 0) return x.value;
  const Dims sizes = x.value->shape.dims();
  const Expr position(*this, positions(sizes, dim, x.tiling.dims[dim]));
  return select((position < static_cast<double>(x.sizes[dim])).op(), x.value,
                broadcast(fill, sizes));
}

Instruction* ShardBuilder::is_first_piece(const Split& split) {
  return equal(Expr(*this, offset(split, 1, S32)), 0).op();
}

CollectiveAttrs ShardBuilder::among(const Split& along, const Tiling& fixed, Dims dims) const {
  return {.groups = groups_along(along, fixed.all(), devices_),
          .dims = std::move(dims),
          .channel_id = 1,
          .use_global_device_ids = true};
}

}  // namespace ulpine::spmd
