// Sharding: how one array lies over devices. Mesh: the usual way to make one.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ulpine/array/shape.h"

namespace ulpine {

// The array is cut into a grid of equal tiles. Where a size does not divide, the last tiles reach
// past the array's end, and what they hold there means nothing.
class Sharding {
 public:
  // The devices that hold the same tile, by how their values relate.
  struct Subgroups {
    int64_t manual = 1;     // Each has a value of its own, as inside a shard_map.
    int64_t unreduced = 1;  // The array is the sum of their values.
    bool operator==(const Subgroups&) const = default;
  };

  // Replicated: every device holds the whole array, whatever its rank.
  Sharding() = default;
  // Every device has a value of its own.
  static Sharding manual();
  // One device holds the whole array.
  static Sharding on_device(int64_t device);
  // `devices` lists each device once, row-major over {tiles..., manual, unreduced, copies}, where
  // the number of copies is whatever is left. Throws InvalidInput if they do not fit.
  static Sharding tiled(Dims tiles, Dims devices, Subgroups subgroups);
  static Sharding tiled(Dims tiles, Dims devices);

  bool is_replicated() const { return kind_ == Kind::replicated; }
  bool is_manual() const { return kind_ == Kind::manual; }
  bool is_on_device() const { return kind_ == Kind::on_device; }
  bool is_tiled() const { return kind_ == Kind::tiled; }

  const Dims& tiles() const { return tiles_; }  // For each dimension. Empty unless it is tiled.
  int64_t tiles(int64_t dim) const { return is_tiled() ? tiles_[dim] : 1; }
  const Dims& devices() const { return devices_; }  // Empty if it is replicated or manual.
  const Subgroups& subgroups() const { return subgroups_; }
  int64_t copies() const;  // Of each tile, if it is tiled.

  // The same devices in the same order under another grid of as many tiles, which is how
  // dimensions that are not split come and go. One that is not tiled stays as it is.
  Sharding with_tiles(Dims tiles) const;

  // Throws InvalidInput unless this can describe `array` on that many devices.
  void check(const Shape& array, int64_t device_count) const;
  Shape shard_shape(const Shape& array) const;
  // Where in `array` the shard of `device` starts.
  Dims shard_origin(const Shape& array, int64_t device) const;

  bool operator==(const Sharding&) const = default;

 private:
  enum class Kind : uint8_t { replicated, manual, on_device, tiled };

  Kind kind_ = Kind::replicated;
  Dims tiles_;
  Dims devices_;  // Copies of a tile are in ascending order, so equal shardings compare equal.
  Subgroups subgroups_;
};

// As in HLO text: "{devices=[2,1,2]0,2,1,3 last_tile_dim_replicate}".
std::string to_string(const Sharding& sharding);

// For each dimension, the mesh axes that split it, the major one first.
using PartitionSpec = std::vector<std::vector<std::string>>;

// Devices arranged in a grid with named axes.
class Mesh {
 public:
  struct Axis {
    std::string name;
    int64_t size = 1;
  };

  // `devices` is row-major over the axes, and 0, 1, 2, ... if it is left out.
  explicit Mesh(std::vector<Axis> axes, Dims devices = {});

  const std::vector<Axis>& axes() const { return axes_; }
  const Dims& devices() const { return devices_; }

  // Replicates along the axes that `spec` leaves out. Throws InvalidInput if it names an axis that
  // the mesh lacks, or one twice.
  Sharding sharding(const PartitionSpec& spec) const;

 private:
  std::vector<Axis> axes_;
  Dims devices_;
};

// `values`, row-major over `sizes`, as they come when the dimensions are taken in `order`.
Dims transposed_grid(const Dims& values, const Dims& sizes, const Dims& order);

}  // namespace ulpine
