#include "ulpine/stablehlo/shardy.h"

#include <fmt/ranges.h>

namespace ulpine::stablehlo {
namespace {

// The codes with which Shardy's attributes start.
constexpr uint64_t kManualAxes = 0, kMeshAxis = 1, kMesh = 2, kSubAxis = 3, kAxisReference = 4,
                   kDimension = 5, kSharding = 6, kShardingList = 7, kUnreducedSharding = 15,
                   kUnreducedShardingList = 16;

constexpr int64_t kMaxMeshSize = 1 << 20;

bool has_axis(const AxisNames& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

}  // namespace

std::vector<MeshSharding> MeshSharding::read_all(const Attribute& attribute, const Meshes& meshes) {
  const uint64_t code = attribute.shardy_code();
  if (code != kShardingList && code != kUnreducedShardingList) return {{attribute, meshes}};
  Cursor cursor = attribute.shardy_fields(code);
  std::vector<MeshSharding> result;
  for (const Attribute& element : attribute.children(cursor)) result.push_back({element, meshes});
  return result;
}

MeshSharding::MeshSharding(const Attribute& attribute, const Meshes& meshes) {
  const bool has_unreduced = attribute.shardy_code() == kUnreducedSharding;
  Cursor cursor = attribute.shardy_fields(has_unreduced ? kUnreducedSharding : kSharding);
  const Attribute mesh = attribute.child(cursor);
  if (mesh.is_symbol() && !meshes.contains(mesh.symbol())) {
    throw InvalidInput("there is no mesh @{}", mesh.symbol());
  }
  read_mesh(mesh.is_symbol() ? meshes.at(mesh.symbol()) : mesh);
  for (const Attribute& dimension : attribute.children(cursor)) {
    Cursor fields = dimension.shardy_fields(kDimension);
    dims_.push_back(read_axes(dimension, fields));
    if (fields.byte() == 0) open_dims_.push_back(std::ssize(dims_) - 1);
  }
  attribute.children(cursor);  // Axes that must stay replicated, as all the unused ones do.
  if (has_unreduced) unreduced_ = read_axes(attribute, cursor);
}

void MeshSharding::read_mesh(const Attribute& mesh) {
  Cursor cursor = mesh.shardy_fields(kMesh);
  int64_t size = 1;
  for (const Attribute& attribute : mesh.children(cursor)) {
    Cursor fields = attribute.shardy_fields(kMeshAxis);
    const Axis axis = {.name = attribute.next_string(fields), .size = fields.signed_number()};
    if (axis.size < 1 || axis.size > kMaxMeshSize / size) {
      throw Unsupported("mesh axis '{}' has size {}", axis.name, axis.size);
    }
    for (Axis& major : mesh_) major.stride *= axis.size;
    mesh_.push_back(axis);
    size *= axis.size;
  }
  device_ids_.resize(cursor.count());
  for (int64_t& id : device_ids_) id = cursor.signed_number();
  if (device_ids_.empty() && !mesh_.empty()) device_ids_ = dims_between(0, size);
}

MeshSharding::Axes MeshSharding::read_axes(const Attribute& owner, Cursor& cursor) const {
  Axes axes;
  for (const Attribute& reference : owner.children(cursor)) {
    Cursor fields = reference.shardy_fields(kAxisReference);
    const std::string_view name = reference.next_string(fields);
    const auto whole = std::ranges::find(mesh_, name, &Axis::name);
    if (whole == mesh_.end()) throw InvalidInput("the mesh has no axis '{}'", name);
    axes.push_back(*whole);
    const auto [index, is_part] = fields.flagged();
    if (!is_part) continue;
    Cursor part = reference.sibling(index).shardy_fields(kSubAxis);
    const int64_t before = part.signed_number(), size = part.signed_number();
    if (before < 1 || size < 1 || size > whole->size / before) {
      throw InvalidInput("a part of axis '{}' does not fit in it", name);
    }
    axes.back() = {name, size, whole->stride * (whole->size / before / size)};
  }
  return axes;
}

int64_t MeshSharding::manual_pieces(int64_t dim, const AxisNames& manual) const {
  int64_t pieces = 1;
  for (const Axis& axis : entry_at(dims_, dim))
    pieces *= has_axis(manual, axis.name) ? axis.size : 1;
  return pieces;
}

// Row-major over the tiles. The devices that share a tile keep the mesh's order.
Dims MeshSharding::devices_ordered_by(const std::vector<Axes>& tile_dims) const {
  Dims positions = dims_between(0, std::ssize(device_ids_));
  std::ranges::sort(positions, {}, [&](int64_t position) {
    int64_t tile = 0;
    for (const Axes& axes : tile_dims) {
      for (const Axis& axis : axes) tile = tile * axis.size + position / axis.stride % axis.size;
    }
    return std::pair(tile, position);
  });
  return pick(device_ids_, positions);
}

std::string MeshSharding::text(const AxisNames& manual) const {
  if (mesh_.empty() && !device_ids_.empty()) {
    return fmt::format("{{maximal device={}}}", device_ids_[0]);
  }
  const auto is_manual = [&](const Axis& axis) { return has_axis(manual, axis.name); };
  if (!mesh_.empty() && std::ranges::all_of(mesh_, is_manual)) return "{manual}";

  std::vector<Axes> tile_dims;
  Dims sizes;
  std::vector<std::string_view> groups;
  const auto add_tile_dim = [&](Axes axes, bool keep_manual) {
    std::erase_if(axes, [&](const Axis& axis) { return is_manual(axis) != keep_manual; });
    sizes.push_back(1);
    for (const Axis& axis : axes) sizes.back() *= axis.size;
    tile_dims.push_back(std::move(axes));
  };
  for (const Axes& axes : dims_) add_tile_dim(axes, false);
  if (std::ranges::any_of(mesh_, is_manual)) {
    add_tile_dim(mesh_, true);
    groups.push_back("manual");
  }
  if (!unreduced_.empty()) {
    add_tile_dim(unreduced_, false);
    groups.push_back("unreduced");
  }
  if (groups.empty() && product(sizes) == 1) return "{replicated}";

  if (const int64_t copies = std::ssize(device_ids_) / product(sizes); copies > 1) {
    sizes.push_back(copies);
    groups.push_back("replicated");
  }
  const std::string suffix = groups.empty() ? ""
                             : groups[0] == "replicated"
                                 ? " last_tile_dim_replicate"
                                 : fmt::format(" last_tile_dims={{{}}}", fmt::join(groups, ", "));
  return fmt::format("{{devices=[{}]{}{}}}", fmt::join(sizes, ","),
                     fmt::join(devices_ordered_by(tile_dims), ","), suffix);
}

AxisNames read_manual_axes(const Attribute& attribute) {
  Cursor cursor = attribute.shardy_fields(kManualAxes);
  AxisNames names;
  for (const Attribute& name : attribute.children(cursor)) names.push_back(name.string());
  return names;
}

}  // namespace ulpine::stablehlo
