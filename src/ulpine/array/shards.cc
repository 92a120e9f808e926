#include "ulpine/array/shards.h"

#include <cstring>

#include "ulpine/array/bits.h"
#include "ulpine/support/error.h"
#include "ulpine/support/format.h"

namespace ulpine {
namespace {

void copy_elements(const Literal& from, int64_t source, const Literal& to, int64_t target,
                   int64_t count) {
  const int bits = from.type().storage_bits();
  if (bits >= 8) {
    const int64_t width = bits / 8;
    std::memcpy(to.data() + target * width, from.data() + source * width, count * width);
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    store_field(to.data(), target + i, bits, load_field(from.data(), source + i, bits));
  }
}

// Calls `visit(position in whole, position in shard, count)` for each row that the two share.
template <typename Visitor>
void for_each_shared_row(const Shape& whole, const Sharding& sharding, int64_t device,
                         Visitor visit) {
  const Shape shard = sharding.shard_shape(whole);
  const Dims origin = sharding.shard_origin(whole, device);
  const Dims whole_strides = whole.with_dims(whole.dims()).strides(), strides = shard.strides();
  Dims sizes = shard.dims();
  for (int64_t dim = 0; dim < whole.rank(); ++dim) {
    sizes[dim] = std::clamp<int64_t>(whole.dim(dim) - origin[dim], 0, sizes[dim]);
  }
  for (int64_t first = 0, count = product(sizes); first < count; first += sizes.back()) {
    int64_t in_whole = 0, in_shard = 0;
    for (int64_t dim = whole.rank() - 1, rest = first; dim >= 0; rest /= sizes[dim--]) {
      in_whole += (origin[dim] + rest % sizes[dim]) * whole_strides[dim];
      in_shard += rest % sizes[dim] * strides[dim];
    }
    visit(in_whole, in_shard, sizes.back());
  }
}

bool cuts_into_tiles(const Sharding& sharding) {
  if (sharding.subgroups().unreduced > 1) {
    throw Unsupported("an array that is unreduced, as {} is, exists only as shards", sharding);
  }
  return product(sharding.tiles()) > 1;
}

}  // namespace

Literal take_shard(const Literal& whole, const Sharding& sharding, int64_t device) {
  if (!cuts_into_tiles(sharding)) return whole;
  Literal shard(sharding.shard_shape(whole.shape()));
  for_each_shared_row(whole.shape(), sharding, device, [&](int64_t from, int64_t to, int64_t n) {
    copy_elements(whole, from, shard, to, n);
  });
  return shard;
}

Literal join_shards(const Shape& whole, const Sharding& sharding, std::span<const Literal> shards) {
  if (!cuts_into_tiles(sharding))
    return shards[sharding.is_on_device() ? sharding.devices()[0] : 0];
  Literal result(whole.with_dims(whole.dims()));
  const size_t per_tile = shards.size() / product(sharding.tiles());
  for (size_t i = 0; i < shards.size(); i += per_tile) {
    const int64_t device = sharding.devices()[i];
    for_each_shared_row(whole, sharding, device, [&](int64_t to, int64_t from, int64_t n) {
      copy_elements(shards[device], from, result, to, n);
    });
  }
  return result;
}

}  // namespace ulpine
