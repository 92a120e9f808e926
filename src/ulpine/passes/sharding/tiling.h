// Shardings as the partitioner reasons about them: by which piece of each dimension a device has.
//
// This needs no common mesh, so shardings from different meshes and device orders mix freely.
#pragma once

#include <vector>

#include "ulpine/array/sharding.h"

namespace ulpine::spmd {

// Cuts something into pieces and gives one to each device, as an axis of a mesh does.
class Split {
 public:
  // Leaves it whole.
  Split() = default;
  Split(int64_t count, Dims pieces);
  // Every device has a piece of its own.
  static Split by_device(int64_t devices) { return {devices, dims_between(0, devices)}; }

  int64_t count() const { return count_; }
  bool is_whole() const { return count_ == 1; }
  int64_t piece(int64_t device) const { return is_whole() ? 0 : pieces_[device]; }

  // Cuts each piece of `outer` again, by `inner`.
  friend Split operator*(const Split& outer, const Split& inner);
  // The first cut of such a product, which makes `count` pieces, and what remains after it.
  Split outer(int64_t count) const;
  Split after(const Split& outer) const;
  bool starts_with(const Split& outer) const;

  // Whether each piece is on as many devices. A product is not if its parts share a mesh axis.
  bool is_balanced() const;

  bool operator==(const Split&) const = default;

 private:
  int64_t count_ = 1;
  Dims pieces_;  // By device.
};

inline const Split& finer_of(const Split& a, const Split& b) {
  return b.count() > a.count() ? b : a;
}

// How one array lies over the devices. Those that agree in every split hold copies.
struct Tiling {
  std::vector<Split> dims;
  Split manual;     // Devices that differ in it have unrelated arrays.
  Split unreduced;  // The array is the sum over it.

  static Tiling replicated(const Shape& shape) { return {std::vector<Split>(shape.rank())}; }

  Split tiles() const;  // The product of `dims`.
  Split all() const { return tiles() * manual * unreduced; }
  bool is_valid() const { return all().is_balanced(); }
  Tiling with(int64_t dim, Split split) const;
  Shape shard_shape(const Shape& whole) const;

  bool operator==(const Tiling&) const = default;
};

// An array on one device counts as replicated.
Tiling to_tiling(const Sharding& sharding, const Shape& shape, int64_t devices);
Sharding to_sharding(const Tiling& tiling, int64_t devices);

// The devices by their pieces, and then by number.
Dims devices_ordered_by(const Split& split, int64_t devices);

// Groups that each hold the pieces of `along` in order, and agree in `fixed`.
std::vector<Dims> groups_along(const Split& along, const Split& fixed, int64_t devices);

}  // namespace ulpine::spmd
