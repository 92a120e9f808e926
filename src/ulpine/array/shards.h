// Between a whole array and its shards, in host memory.
#pragma once

#include <span>

#include "ulpine/array/literal.h"
#include "ulpine/array/sharding.h"

namespace ulpine {

// Both take row-major arrays, and throw Unsupported for an unreduced sharding.

// What `device` holds of `whole`, with zeros for padding. Where that is all of it, it is no copy.
Literal take_shard(const Literal& whole, const Sharding& sharding, int64_t device);

// `shards` has one for each device. Of devices that share a tile, the first one's is taken.
Literal join_shards(const Shape& whole, const Sharding& sharding, std::span<const Literal> shards);

}  // namespace ulpine
