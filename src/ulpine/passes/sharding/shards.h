// Builds the code with which each device turns one shard of an array into another.
#pragma once

#include "ulpine/hlo/builder.h"
#include "ulpine/passes/sharding/tiling.h"

namespace ulpine::spmd {

// A device's part of an array.
struct Shard {
  Instruction* value;
  Dims sizes;  // Of the whole array.
  Tiling tiling;
};

// The scalar that `values` has for the device that runs it.
Instruction* device_value(Builder& b, ElementType type, const Dims& values);

// The narrowest machine type for positions below `size`.
inline ElementType position_type(int64_t size) { return size <= INT32_MAX ? S32 : S64; }

class ShardBuilder : public Builder {
 public:
  ShardBuilder(Computation& computation, int64_t devices)
      : Builder(computation), devices_(devices) {}

  int64_t devices() const { return devices_; }

  // The same array under another tiling, with as little communication as it finds.
  Shard reshard(Shard x, const Tiling& to);

  // Combines the partial results of the devices that differ only in `over`. Where `wanted` splits a
  // dimension that way, each keeps only its part.
  Shard combine(Shard x, const Split& over, Op combiner, const Tiling& wanted);
  // Those partial results themselves, along a new first dimension.
  Instruction* stack(const Shard& x, const Split& over);

  // Where this device's piece starts, for pieces of `size` elements.
  Instruction* offset(const Split& split, int64_t size, ElementType type);
  // Each element's position along `dim` of the whole array.
  Instruction* positions(const Dims& shard_sizes, int64_t dim, const Split& split);
  // Makes what lies past the array's end along `dim` into `fill`.
  Instruction* fill_padding(const Shard& x, int64_t dim, Instruction* fill);
  Instruction* is_first_piece(const Split& split);

 private:
  Shard make_terms(Shard x, const Split& over);
  Shard permute(Shard x, const Tiling& to);
  Shard trade_splits(Shard x, const Tiling& to);
  Shard move_split(Shard x, int64_t from_dim, const Split& kept, int64_t to_dim);
  Shard gather(Shard x, int64_t dim, const Split& coarser);
  Shard cut(Shard x, int64_t dim, const Split& finer);
  CollectiveAttrs among(const Split& along, const Tiling& fixed, Dims dims = {}) const;

  int64_t devices_;
};

}  // namespace ulpine::spmd
