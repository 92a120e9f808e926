// Shardy's meshes and shardings, which JAX puts on programs, restated as HLO shardings.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "ulpine/stablehlo/attribute.h"

namespace ulpine::stablehlo {

// Mesh attributes, by their symbols.
using Meshes = std::unordered_map<std::string_view, Attribute>;
using AxisNames = std::vector<std::string_view>;

// How one array lies over a mesh.
class MeshSharding {
 public:
  // One for each value that the attribute describes.
  static std::vector<MeshSharding> read_all(const Attribute& attribute, const Meshes& meshes);

  // Such as "{devices=[2,1,2]0,2,1,3 last_tile_dim_replicate}". Along the `manual` axes each
  // device has a value of its own, and they split nothing.
  std::string text(const AxisNames& manual) const;

  // Into how many pieces the `manual` axes cut a dimension.
  int64_t manual_pieces(int64_t dim, const AxisNames& manual) const;

  // The dimensions that a partitioner may split further.
  const Dims& open_dims() const { return open_dims_; }

 private:
  // An axis of the mesh or a part of one: a digit of a device's position.
  struct Axis {
    std::string_view name;
    int64_t size = 1;
    int64_t stride = 1;
  };
  using Axes = std::vector<Axis>;

  MeshSharding(const Attribute& attribute, const Meshes& meshes);
  void read_mesh(const Attribute& mesh);
  Axes read_axes(const Attribute& owner, Cursor& cursor) const;
  Dims devices_ordered_by(const std::vector<Axes>& tile_dims) const;

  Axes mesh_;
  Dims device_ids_;
  std::vector<Axes> dims_;
  Axes unreduced_;
  Dims open_dims_;
};

AxisNames read_manual_axes(const Attribute& attribute);

}  // namespace ulpine::stablehlo
