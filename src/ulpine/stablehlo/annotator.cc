#include "ulpine/stablehlo/annotator.h"

#include <fmt/ranges.h>

namespace ulpine::stablehlo {
namespace {

Instruction* add_marker(Builder& builder, const char* target, const Shape& shape,
                        Instruction* value, const MeshSharding& sharding, const AxisNames& manual) {
  Instruction* marker = builder.add(Op::custom_call, shape, {value}, CustomCallAttrs{target});
  marker->annotations.set("sharding", sharding.text(manual));
  if (!sharding.open_dims().empty()) {
    marker->annotations.set("backend_config", fmt::format("\"unspecified_dims=[{}]\"",
                                                          fmt::join(sharding.open_dims(), ",")));
  }
  return marker;
}

// `resize` gets each size, and the number of pieces into which the manual axes cut it.
template <typename Resize>
Shape resized_by_pieces(const Shape& shape, const MeshSharding& sharding, const AxisNames& manual,
                        Resize resize) {
  if (!shape.is_array()) return shape;
  Dims sizes = shape.dims();
  for (int64_t dim = 0; dim < shape.rank(); ++dim) {
    sizes[dim] = resize(sizes[dim], sharding.manual_pieces(dim, manual));
  }
  return shape.with_dims(std::move(sizes));
}

std::string frontend_attributes_text(const Attribute& dictionary) {
  std::vector<std::string> entries;
  for (const auto& [key, value] : dictionary.entries()) {
    entries.push_back(fmt::format("{}={}", key, value.text()));
  }
  return fmt::format("{{{}}}", fmt::join(entries, ","));
}

}  // namespace

void Annotator::add_mesh(const Operation& op) {
  const auto [mesh, symbol] = op.properties<2>();
  meshes_.insert_or_assign(symbol.string(), mesh);
}

void Annotator::annotate(const std::optional<Attribute>& dictionary,
                         Annotations& annotations) const {
  if (!dictionary) return;
  for (const auto& [name, value] : dictionary->entries()) {
    if (name == "mhlo.frontend_attributes") {
      annotations.set("frontend_attributes", frontend_attributes_text(value));
    } else if (name == "mhlo.sharding") {
      annotations.set("sharding", std::string(value.string()));
    } else if (name == "sdy.sharding") {
      std::vector<std::string> texts;
      for (const MeshSharding& sharding : MeshSharding::read_all(value, meshes_)) {
        texts.push_back(sharding.text(manual_axes_));
      }
      annotations.set("sharding",
                      texts.size() == 1 ? texts[0] : fmt::format("{{{}}}", fmt::join(texts, ", ")));
    }
  }
}

Instruction* Annotator::translate_constraint(Builder& builder, const Operation& op,
                                             Instruction* value) const {
  // These two only guide Shardy's own propagation.
  if (op.name == "propagation_barrier" || op.name == "sharding_group") return value;
  if (op.name != "sharding_constraint" && op.name != "reshard") {
    throw Unsupported("the op sdy.{} is not supported", op.name);
  }
  const MeshSharding sharding = entry_at(MeshSharding::read_all(op.property(), meshes_), 0);
  return add_marker(builder, "Sharding", value->shape, value, sharding, manual_axes_);
}

Instructions Annotator::translate_manual(
    Builder& builder, const Operation& op, const Instructions& operands,
    const std::function<Computation*(const std::vector<Shape>&)>& make_body) {
  const auto [in_attribute, axes_attribute, out_attribute] = op.properties<3>();
  const AxisNames own = read_manual_axes(axes_attribute);
  const AxisNames outer = manual_axes_, inner = joined(outer, own);

  Instructions locals;
  std::vector<Shape> local_shapes;
  for (const MeshSharding& sharding : MeshSharding::read_all(in_attribute, meshes_)) {
    Instruction* whole = entry_at(operands, locals.size());
    whole = add_marker(builder, "Sharding", whole->shape, whole, sharding, outer);
    local_shapes.push_back(resized_by_pieces(whole->shape, sharding, own, std::divides()));
    locals.push_back(
        add_marker(builder, "SPMDFullToShardShape", local_shapes.back(), whole, sharding, inner));
  }

  manual_axes_ = inner;
  Instruction* call = builder.add(Op::call, locals, {}, {make_body(local_shapes)});
  manual_axes_ = outer;

  Instructions results;
  for (const MeshSharding& sharding : MeshSharding::read_all(out_attribute, meshes_)) {
    Instruction* local =
        op.result_count == 1 ? call : builder.get_tuple_element(call, std::ssize(results));
    local = add_marker(builder, "Sharding", local->shape, local, sharding, inner);
    const Shape whole = resized_by_pieces(local->shape, sharding, own, std::multiplies());
    results.push_back(add_marker(builder, "SPMDShardToFullShape", whole, local, sharding, outer));
  }
  return results;
}

}  // namespace ulpine::stablehlo
