#include "ulpine/array/checkpoint.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "ulpine/support/error.h"
#include "ulpine/support/float_mode.h"
#include "ulpine/types/codes.h"

namespace ulpine {
namespace {

using StoredArrays = std::map<std::string, StoredArray>;

constexpr std::string_view kDescriptionPrefix = "ulpine.quantized.";

// What other tools write. Each holds fp4 as U8, and only whole blocks along the last axis.
struct KnownLayout {
  std::string_view name;
  BlockFormat format;
  std::string_view elements, scales, tensor_scale;  // What follows the array's name.
  bool inverts_tensor_scale = false;
};

constexpr auto kKnownLayouts = std::to_array<KnownLayout>({
    {"gpt-oss", MXFP4, "_blocks", "_scales"},
    {"gpt-oss-original", MXFP4, ".blocks", ".scales"},
    {"modelopt", NVFP4, "", "_scale", "_scale_2"},
    {"compressed-tensors", NVFP4, "_packed", "_scale", "_global_scale", true},
});

StoredArray in_known_layout(const std::string& name, const QuantizedShape& shape,
                            const KnownLayout& layout) {
  const auto part = [&](std::string_view suffix, ElementType type, const Dims& dims) {
    return StoredArray::Part{name + std::string(suffix), Shape(type, dims)};
  };
  const Dims grid = shape.grid();
  const int64_t block_bytes = layout.format.block_size / 2;
  if (layout.format == MXFP4) {
    return {shape,
            {part(layout.elements, U8, joined(grid, Dims{block_bytes})),
             part(layout.scales, U8, grid)}};
  }
  Dims rows = grid;
  rows.back() *= block_bytes;
  return {shape,
          {part(layout.elements, U8, rows), part(layout.scales, F8E4M3FN, grid),
           part(layout.tensor_scale, F32, layout.inverts_tensor_scale ? Dims{1} : Dims{})},
          layout.inverts_tensor_scale};
}

StoredArray in_own_layout(const std::string& name, const QuantizedShape& shape) {
  const auto shapes = BlockParts<Shape>::from_list(shape.format(), shape.parts());
  StoredArray stored = {shape, {{name + "_blocks", shapes.elements}}};
  if (shapes.scales) stored.parts.push_back({name + "_scales", *shapes.scales});
  if (shapes.zero_points) stored.parts.push_back({name + "_zero_points", *shapes.zero_points});
  if (shapes.tensor_scale) stored.parts.push_back({name + "_tensor_scale", *shapes.tensor_scale});
  return stored;
}

// The named layout, or else the format's first. Null if other tools would misread the array.
const KnownLayout* choose_layout(const QuantizedShape& shape, std::string_view wanted) {
  const bool is_regular = shape.axis() == shape.rank() - 1 &&
                          shape.dims().back() % shape.format().block_size == 0 &&
                          (!shape.format().has_tensor_scale || shape.parts().back().rank() == 0);
  const KnownLayout* chosen = nullptr;
  for (const KnownLayout& layout : kKnownLayouts) {
    const bool suits = is_regular && layout.format == shape.format();
    if (suits && (chosen == nullptr || layout.name == wanted)) chosen = &layout;
  }
  return chosen;
}

StoredArrays plan_storage(const std::map<std::string, QuantizedShape>& quantized,
                          std::string_view wanted) {
  if (!wanted.empty() && std::ranges::count(kKnownLayouts, wanted, &KnownLayout::name) == 0) {
    throw InvalidInput(
        "'{}' is not a layout: choose gpt-oss, gpt-oss-original, modelopt or compressed-tensors",
        wanted);
  }
  StoredArrays arrays;
  for (const auto& [name, shape] : quantized) {
    const KnownLayout* layout = choose_layout(shape, wanted);
    arrays.emplace(name, layout != nullptr ? in_known_layout(name, shape, *layout)
                                           : in_own_layout(name, shape));
  }
  return arrays;
}

TensorShapes with_stored_parts(TensorShapes shapes, const StoredArrays& arrays) {
  for (const auto& [name, stored] : arrays) {
    for (const auto& [part, shape] : stored.parts) {
      if (shapes.emplace(part, shape).second) continue;
      throw InvalidInput("'{}' would be stored in '{}', which is another tensor's name", name,
                         part);
    }
  }
  return shapes;
}

// A known layout needs no description.
TensorMetadata with_descriptions(TensorMetadata metadata, const StoredArrays& arrays) {
  for (const auto& [name, stored] : arrays) {
    const QuantizedShape& shape = stored.shape;
    if (choose_layout(shape, {}) != nullptr) continue;
    const nlohmann::json description = {{"format", to_string(shape.format())},
                                        {"shape", shape.dims()},
                                        {"axis", shape.axis()},
                                        {"batch_rank", shape.batch_rank()}};
    metadata[std::string(kDescriptionPrefix) + name] = description.dump();
  }
  return metadata;
}

QuantizedShape described_shape(const std::string& text) try {
  const auto description = nlohmann::json::parse(text);
  return {description.at("shape").get<Dims>(),
          {.format = block_format_named(description.at("format").get<std::string>()),
           .axis = description.at("axis").get<int64_t>(),
           .batch_rank = description.at("batch_rank").get<int64_t>()}};
} catch (const nlohmann::json::exception& error) {
  throw InvalidInput("a quantized array's description is malformed: {}", error.what());
}

Literal inverted_scale(const Literal& scale) {
  const DefaultFloatMode mode;
  return Literal::scalar(F32, 1 / decode_double(F32, scale.code(0)));
}

}  // namespace

CheckpointReader::CheckpointReader(const std::string& path) : file_(path), plain_(file_.shapes()) {
  try {
    claim_described_arrays();
    claim_known_layouts();
  } catch (const InvalidInput& error) {
    throw InvalidInput("cannot read {}: {}", path, error.what());
  }
}

// Takes the parts out of the plain tensors, if all are there and the name is free.
bool CheckpointReader::claim(const std::string& name, const StoredArray& stored) {
  const auto is_listed = [&](const StoredArray::Part& part) {
    const auto found = plain_.find(part.name);
    if (found == plain_.end()) return false;
    // Tools differ on whether a tensor scale has a dimension.
    const Shape& listed = found->second;
    return listed == part.shape || (listed.size() == 1 && part.shape.size() == 1 &&
                                    listed.type() == F32 && part.shape.type() == F32);
  };
  const bool is_free = !plain_.contains(name) || stored.parts[0].name == name;
  if (!is_free || quantized_.contains(name) || !std::ranges::all_of(stored.parts, is_listed)) {
    return false;
  }
  for (const StoredArray::Part& part : stored.parts) plain_.erase(part.name);
  quantized_.emplace(name, stored);
  return true;
}

void CheckpointReader::claim_described_arrays() {
  for (const auto& [key, text] : file_.metadata()) {
    if (!key.starts_with(kDescriptionPrefix)) {
      metadata_[key] = text;
      continue;
    }
    const std::string name = key.substr(kDescriptionPrefix.size());
    const QuantizedShape shape = described_shape(text);
    if (!claim(name, in_own_layout(name, shape))) {
      throw InvalidInput("the metadata makes '{}' {}, but its parts do not match", name, shape);
    }
  }
}

void CheckpointReader::claim_known_layouts() {
  for (const KnownLayout& layout : kKnownLayouts) {
    for (const auto& [listed, scales] : file_.shapes()) {
      if (!listed.ends_with(layout.scales) || scales.rank() == 0) continue;
      const std::string name = listed.substr(0, listed.size() - layout.scales.size());
      Dims dims = scales.dims();
      dims.back() *= layout.format.block_size;
      claim(name, in_known_layout(name, {dims, {layout.format}}, layout));
    }
  }
}

AnyArray CheckpointReader::read(const std::string& name) const {
  const auto found = quantized_.find(name);
  if (found == quantized_.end()) return file_.read(name);
  const StoredArray& stored = found->second;
  std::vector<Literal> parts;
  for (const Shape& shape : stored.shape.parts()) {
    parts.push_back(file_.read(stored.parts[parts.size()].name).reinterpret(shape));
  }
  if (stored.inverts_tensor_scale) parts.back() = inverted_scale(parts.back());
  return QuantizedArray(stored.shape, parts);
}

CheckpointWriter::CheckpointWriter(const std::string& path, const TensorShapes& plain,
                                   const std::map<std::string, QuantizedShape>& quantized,
                                   const TensorMetadata& metadata, std::string_view layout)
    : quantized_(plan_storage(quantized, layout)),
      file_(path, with_stored_parts(plain, quantized_), with_descriptions(metadata, quantized_)) {}

void CheckpointWriter::write(const std::string& name, const BlockParts<Literal>& piece) {
  const auto found = quantized_.find(name);
  if (found == quantized_.end()) throw InvalidInput("no quantized array is named '{}'", name);
  const StoredArray& stored = found->second;
  std::vector<Literal> parts = piece.list();
  if (stored.inverts_tensor_scale && piece.tensor_scale)
    parts.back() = inverted_scale(parts.back());
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto& [part_name, shape] = stored.parts.at(i);
    const Literal part = parts[i].row_major();
    const bool is_retyped = shape.type() != part.type();
    file_.write(part_name, is_retyped ? part.reinterpret(Shape(U8, {part.nbytes()})) : part);
  }
}

void write_checkpoint(const std::string& path, const std::map<std::string, AnyArray>& tensors,
                      const TensorMetadata& metadata, std::string_view layout) {
  TensorShapes plain;
  std::map<std::string, QuantizedShape> quantized;
  for (const auto& [name, tensor] : tensors) {
    if (const auto* array = std::get_if<Literal>(&tensor)) {
      plain[name] = array->shape();
    } else {
      quantized.emplace(name, std::get<QuantizedArray>(tensor).shape());
    }
  }
  CheckpointWriter writer(path, plain, quantized, metadata, layout);
  for (const auto& [name, tensor] : tensors) {
    if (const auto* array = std::get_if<Literal>(&tensor)) {
      writer.write(name, *array);
    } else {
      writer.write(name, std::get<QuantizedArray>(tensor).parts());
    }
  }
  writer.commit();
}

}  // namespace ulpine
