#include "ulpine/passes/sharding/tiling.h"

namespace ulpine::spmd {

Split::Split(int64_t count, Dims pieces) : count_(count) {
  if (count > 1) pieces_ = std::move(pieces);
}

Split operator*(const Split& outer, const Split& inner) {
  if (inner.is_whole()) return outer;
  Dims pieces = inner.pieces_;
  for (int64_t device = 0; device < std::ssize(pieces); ++device) {
    pieces[device] += outer.piece(device) * inner.count_;
  }
  return {outer.count_ * inner.count_, std::move(pieces)};
}

Split Split::outer(int64_t count) const {
  Dims pieces = pieces_;
  for (int64_t& piece : pieces) piece /= count_ / count;
  return {count, std::move(pieces)};
}

Split Split::after(const Split& outer) const {
  const int64_t count = count_ / outer.count_;
  Dims pieces = pieces_;
  for (int64_t& piece : pieces) piece %= count;
  return {count, std::move(pieces)};
}

bool Split::starts_with(const Split& other) const {
  return other.is_whole() || (count_ % other.count_ == 0 && outer(other.count_) == other);
}

bool Split::is_balanced() const {
  if (is_whole()) return true;
  if (std::ssize(pieces_) % count_ != 0) return false;
  Dims room(count_, std::ssize(pieces_) / count_);
  return std::ranges::all_of(pieces_, [&](int64_t piece) { return room[piece]-- > 0; });
}

Split Tiling::tiles() const {
  Split result;
  for (const Split& split : dims) result = result * split;
  return result;
}

Tiling Tiling::with(int64_t dim, Split split) const {
  Tiling result = *this;
  result.dims[dim] = std::move(split);
  return result;
}

Shape Tiling::shard_shape(const Shape& whole) const {
  if (!whole.is_array()) return whole;
  Dims sizes = whole.dims();
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    sizes[dim] = ceil_div(sizes[dim], dims[dim].count());
  }
  return whole.with_dims(std::move(sizes));
}

Tiling to_tiling(const Sharding& sharding, const Shape& shape, int64_t devices) {
  sharding.check(shape, devices);
  Tiling tiling = Tiling::replicated(shape);
  if (sharding.is_manual()) tiling.manual = Split::by_device(devices);
  if (!sharding.is_tiled()) return tiling;

  Dims positions(devices);
  for (int64_t i = 0; i < devices; ++i) positions[sharding.devices()[i]] = i;
  Split rest(devices, std::move(positions));
  const auto take = [&](int64_t count) {
    Split taken = rest.outer(count);
    rest = rest.after(taken);
    return taken;
  };
  for (int64_t dim = 0; dim < shape.rank(); ++dim) tiling.dims[dim] = take(sharding.tiles(dim));
  tiling.manual = take(sharding.subgroups().manual);
  tiling.unreduced = take(sharding.subgroups().unreduced);
  return tiling;
}

Sharding to_sharding(const Tiling& tiling, int64_t devices) {
  Dims tiles;
  for (const Split& split : tiling.dims) tiles.push_back(split.count());
  return Sharding::tiled(std::move(tiles), devices_ordered_by(tiling.all(), devices),
                         {tiling.manual.count(), tiling.unreduced.count()});
}

Dims devices_ordered_by(const Split& split, int64_t devices) {
  Dims order = dims_between(0, devices);
  std::ranges::sort(order, {}, [&](int64_t it) { return std::pair(split.piece(it), it); });
  return order;
}

std::vector<Dims> groups_along(const Split& along, const Split& fixed, int64_t devices) {
  const int64_t size = along.count(), copies = devices / fixed.count() / size;
  const Dims members = transposed_grid(devices_ordered_by(fixed * along, devices),
                                       {fixed.count(), size, copies}, {0, 2, 1});
  std::vector<Dims> groups(devices / size);
  for (int64_t i = 0; i < devices; ++i) groups[i / size].push_back(members[i]);
  return groups;
}

}  // namespace ulpine::spmd
