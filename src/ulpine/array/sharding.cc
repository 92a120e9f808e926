#include "ulpine/array/sharding.h"

#include <fmt/ranges.h>

#include "ulpine/support/error.h"
#include "ulpine/support/format.h"

namespace ulpine {
namespace {

constexpr int64_t kMaxMeshDevices = 1 << 20;

// The product of `sizes`, or 0 if one is not positive or there would be too many devices.
int64_t device_product(const Dims& sizes) {
  int64_t count = 1;
  for (const int64_t size : sizes) {
    if (size < 1 || size > kMaxMeshDevices / count) return 0;
    count *= size;
  }
  return count;
}

void check_each_device_once(Dims devices) {
  std::ranges::sort(devices);
  if (devices != dims_between(0, std::ssize(devices))) {
    throw InvalidInput("the devices must be 0 to {}, each once, not {}", devices.size() - 1,
                       fmt::join(devices, ","));
  }
}

}  // namespace

Sharding Sharding::manual() {
  Sharding result;
  result.kind_ = Kind::manual;
  return result;
}

Sharding Sharding::on_device(int64_t device) {
  if (device < 0) throw InvalidInput("there is no device {}", device);
  Sharding result;
  result.kind_ = Kind::on_device;
  result.devices_ = {device};
  return result;
}

Sharding Sharding::tiled(Dims tiles, Dims devices) {
  return tiled(std::move(tiles), std::move(devices), {});
}

Sharding Sharding::tiled(Dims tiles, Dims devices, Subgroups subgroups) {
  const int64_t values = device_product(joined(tiles, Dims{subgroups.manual, subgroups.unreduced}));
  if (values == 0 || devices.empty() || std::ssize(devices) % values != 0) {
    throw InvalidInput("cannot spread [{}] tiles over {} devices", fmt::join(tiles, ","),
                       devices.size());
  }
  check_each_device_once(devices);
  if (values == 1) return {};
  if (subgroups.manual == std::ssize(devices)) return manual();

  const int64_t copies = std::ssize(devices) / values;
  for (auto first = devices.begin(); first != devices.end(); first += copies) {
    std::sort(first, first + copies);
  }
  Sharding result;
  result.kind_ = Kind::tiled;
  result.tiles_ = std::move(tiles);
  result.devices_ = std::move(devices);
  result.subgroups_ = subgroups;
  return result;
}

int64_t Sharding::copies() const {
  return std::ssize(devices_) / product(tiles_) / subgroups_.manual / subgroups_.unreduced;
}

Sharding Sharding::with_tiles(Dims tiles) const {
  if (!is_tiled()) return *this;
  if (product(tiles) != product(tiles_)) {
    throw InvalidInput("{} cannot become [{}] tiles", *this, fmt::join(tiles, ","));
  }
  return tiled(std::move(tiles), devices_, subgroups_);
}

void Sharding::check(const Shape& array, int64_t device_count) const {
  if (is_on_device() && devices_[0] >= device_count) {
    throw InvalidInput("the sharding {} is past the last of {} devices", *this, device_count);
  }
  if (!is_tiled()) return;
  if (std::ssize(tiles_) != array.rank()) {
    throw InvalidInput("the sharding {} has rank {}, but {} has rank {}", *this, tiles_.size(),
                       array, array.rank());
  }
  if (std::ssize(devices_) != device_count) {
    throw InvalidInput("the sharding {} is for {} devices, not {}", *this, devices_.size(),
                       device_count);
  }
}

Shape Sharding::shard_shape(const Shape& array) const {
  if (!is_tiled() || !array.is_array()) return array;
  Dims sizes = array.dims();
  for (int64_t dim = 0; dim < array.rank(); ++dim) sizes[dim] = ceil_div(sizes[dim], tiles_[dim]);
  return array.with_dims(std::move(sizes));
}

Dims Sharding::shard_origin(const Shape& array, int64_t device) const {
  Dims origin(array.rank());
  if (!is_tiled()) return origin;
  const int64_t position = std::ranges::find(devices_, device) - devices_.begin();
  int64_t tile = position / (std::ssize(devices_) / product(tiles_));
  for (int64_t dim = array.rank() - 1; dim >= 0; --dim) {
    origin[dim] = tile % tiles_[dim] * ceil_div(array.dim(dim), tiles_[dim]);
    tile /= tiles_[dim];
  }
  return origin;
}

std::string to_string(const Sharding& sharding) {
  if (sharding.is_replicated()) return "{replicated}";
  if (sharding.is_manual()) return "{manual}";
  if (sharding.is_on_device()) return fmt::format("{{maximal device={}}}", sharding.devices()[0]);

  Dims sizes = sharding.tiles();
  std::vector<std::string_view> names;
  for (const auto& [name, size] : {std::pair("manual", sharding.subgroups().manual),
                                   std::pair("unreduced", sharding.subgroups().unreduced),
                                   std::pair("replicated", sharding.copies())}) {
    if (size == 1) continue;
    sizes.push_back(size);
    names.emplace_back(name);
  }
  std::string suffix;
  if (!names.empty()) {
    suffix = names[0] == "replicated"
                 ? " last_tile_dim_replicate"
                 : fmt::format(" last_tile_dims={{{}}}", fmt::join(names, ", "));
  }
  return fmt::format("{{devices=[{}]{}{}}}", fmt::join(sizes, ","),
                     fmt::join(sharding.devices(), ","), suffix);
}

Mesh::Mesh(std::vector<Axis> axes, Dims devices)
    : axes_(std::move(axes)), devices_(std::move(devices)) {
  Dims sizes;
  for (const Axis& axis : axes_) {
    if (std::ranges::count(axes_, axis.name, &Axis::name) > 1) {
      throw InvalidInput("the mesh has two axes named '{}'", axis.name);
    }
    sizes.push_back(axis.size);
  }
  const int64_t count = device_product(sizes);
  if (count == 0) throw InvalidInput("a mesh cannot have sizes [{}]", fmt::join(sizes, ","));
  if (devices_.empty()) devices_ = dims_between(0, count);
  if (std::ssize(devices_) != count) {
    throw InvalidInput("the mesh needs {} devices, not {}", count, devices_.size());
  }
  check_each_device_once(devices_);
}

Sharding Mesh::sharding(const PartitionSpec& spec) const {
  Dims tiles, order, sizes;
  for (const std::vector<std::string>& names : spec) {
    tiles.push_back(1);
    for (const std::string& name : names) {
      const auto axis = std::ranges::find(axes_, name, &Axis::name);
      if (axis == axes_.end()) throw InvalidInput("the mesh has no axis '{}'", name);
      if (contains(order, axis - axes_.begin())) {
        throw InvalidInput("mesh axis '{}' is used twice", name);
      }
      order.push_back(axis - axes_.begin());
      tiles.back() *= axis->size;
    }
  }
  for (const Axis& axis : axes_) sizes.push_back(axis.size);
  order = joined(order, other_dims(std::ssize(axes_), order));
  return Sharding::tiled(std::move(tiles), transposed_grid(devices_, sizes, order));
}

Dims transposed_grid(const Dims& values, const Dims& sizes, const Dims& order) {
  Dims positions = {0};
  for (const int64_t dim : order) {
    const int64_t stride = product(std::span(sizes).subspan(dim + 1));
    Dims finer;
    for (const int64_t position : positions) {
      for (int64_t i = 0; i < sizes[dim]; ++i) finer.push_back(position + i * stride);
    }
    positions = std::move(finer);
  }
  return pick(values, positions);
}

}  // namespace ulpine
