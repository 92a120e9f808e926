#include "ulpine/array/safetensors.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "ulpine/array/bits.h"
#include "ulpine/array/strided.h"
#include "ulpine/support/error.h"
#include "ulpine/types/extended.h"
#include "ulpine/types/named.h"

namespace ulpine {
namespace {

using Json = nlohmann::json;

constexpr int64_t kLengthBytes = 8;
constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // The format's own limit.
constexpr int64_t kMaxJsonDepth = 64;
constexpr int64_t kTensorDataAlignment = 64;
constexpr const char* kMetadataKey = "__metadata__";
constexpr const char* kVersionKey = "ulpine.format_version";
constexpr const char* kFormatVersion = "1";

std::string packed_shape_key(const std::string& name) { return "ulpine.packed." + name; }

bool fills_whole_bytes(ElementType type, int64_t count) {
  return count * type.storage_bits() % 8 == 0;
}

std::string_view safetensors_name(ElementType type) {
  const std::optional<NamedType> named = find_named(type);
  return named ? named->safetensors : "";
}

// The shape under which the header lists an array.
Shape stored_shape(const Shape& shape) {
  const bool describable =
      !safetensors_name(shape.type()).empty() && fills_whole_bytes(shape.type(), shape.size());
  return describable ? shape : Shape(U8, {shape.nbytes()});
}

// Each open bracket costs the JSON parser a hundred bytes, so deep nesting is refused first.
Json parse_shallow_json(std::string_view text) {
  int64_t depth = 0;
  bool is_quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') is_quoted = !is_quoted;
    if (is_quoted) continue;
    if (c == ']' || c == '}') --depth;
    if ((c == '[' || c == '{') && ++depth > kMaxJsonDepth) {
      throw InvalidInput("its header nests more than {} deep", kMaxJsonDepth);
    }
  }
  return Json::parse(text);
}

Dims json_integers(const Json& list) {
  if (!list.is_array() || !std::ranges::all_of(list, &Json::is_number_integer)) {
    throw InvalidInput("a shape or its offsets are not a list of integers");
  }
  return list.get<Dims>();
}

Shape listed_shape(const Json& entry) {
  const auto name = entry.at("dtype").get<std::string>();
  const std::optional<ElementType> type = find_type(&NamedType::safetensors, name);
  if (!type) throw InvalidInput("the dtype '{}' is unknown", name);
  Shape shape(*type, json_integers(entry.at("shape")));
  if (!fills_whole_bytes(*type, shape.size())) throw InvalidInput("{} ends inside a byte", shape);
  return shape;
}

// Takes the tensor's entry out of the metadata, if it has one.
Shape true_shape(const std::string& name, const Shape& listed, TensorMetadata& metadata) {
  const auto node = metadata.extract(packed_shape_key(name));
  if (!node) return listed;
  const Json entry = parse_shallow_json(node.mapped());
  Shape shape(element_type_named(entry.at("type").get<std::string>()),
              json_integers(entry.at("shape")));
  if (!shape.is_array() || stored_shape(shape) != listed) {
    throw InvalidInput("the metadata makes '{}' {}, but it is stored as {}", name, shape, listed);
  }
  return shape;
}

int64_t listed_offset(const std::string& name, const Json& entry, const Shape& shape,
                      int64_t data_bytes) {
  const Dims range = json_integers(entry.at("data_offsets"));
  if (range.size() != 2 || range[0] < 0 || range[1] < range[0] ||
      range[1] - range[0] != shape.nbytes()) {
    throw InvalidInput("the offsets of '{}' do not span the {} bytes of {}", name, shape.nbytes(),
                       shape);
  }
  if (range[1] > data_bytes) throw InvalidInput("it is cut short before the end of '{}'", name);
  return range[0];
}

TensorMetadata take_metadata(Json& header) {
  const Json listed = std::move(header[kMetadataKey]);
  header.erase(kMetadataKey);
  TensorMetadata metadata = listed.is_null() ? TensorMetadata() : listed.get<TensorMetadata>();
  const auto version = metadata.extract(kVersionKey);
  if (version && version.mapped() != kFormatVersion) {
    throw InvalidInput("it is in version {} of ulpine's format, and this release reads version {}",
                       version.mapped(), kFormatVersion);
  }
  return metadata;
}

// Widest first, so that every tensor is aligned although the format allows no gaps.
std::vector<std::string> names_in_file_order(const TensorShapes& shapes) {
  std::vector<std::pair<int, std::string>> ranked;
  for (const auto& [name, shape] : shapes) ranked.emplace_back(-shape.type().storage_bits(), name);
  std::ranges::sort(ranked);
  std::vector<std::string> names;
  for (auto& [width, name] : ranked) names.push_back(std::move(name));
  return names;
}

void list_tensor(Json& header, const std::string& name, const Shape& shape, int64_t offset) {
  if (name == kMetadataKey) throw InvalidInput("safetensors reserves the name {}", name);
  if (!shape.is_array()) throw InvalidInput("cannot save '{}': {} is not an array", name, shape);
  refuse_extended(shape.type(), "save");
  const Shape stored = stored_shape(shape);
  header[name] = {{"dtype", safetensors_name(stored.type())},
                  {"shape", stored.dims()},
                  {"data_offsets", {offset, offset + stored.nbytes()}}};
  Json& metadata = header[kMetadataKey];
  metadata.erase(packed_shape_key(name));
  if (stored == shape) return;
  metadata[packed_shape_key(name)] =
      Json({{"type", to_string(shape.type())}, {"shape", shape.dims()}}).dump();
}

// The length, the JSON, and spaces up to the data.
std::string header_bytes(const Json& header) {
  std::string bytes(kLengthBytes, '\0');
  try {
    bytes += header.dump();
  } catch (const Json::exception& error) {
    throw InvalidInput("tensor names and metadata must be UTF-8: {}", error.what());
  }
  bytes.resize(round_up(std::ssize(bytes), kTensorDataAlignment), ' ');
  const uint64_t length = bytes.size() - kLengthBytes;
  if (length > kMaxHeaderBytes) throw InvalidInput("a safetensors header is limited to 100 MB");
  store_field(reinterpret_cast<std::byte*>(bytes.data()), 0, 64, length);
  return bytes;
}

}  // namespace

SafetensorsReader::SafetensorsReader(std::string path)
    : path_(std::move(path)), file_(map_file(path_)) {
  try {
    parse_header();
  } catch (const InvalidInput& error) {
    throw InvalidInput("cannot read {}: {}", path_, error.what());
  } catch (const Json::exception& error) {
    throw InvalidInput("cannot read {}: its header is malformed: {}", path_, error.what());
  }
}

void SafetensorsReader::parse_header() {
  const std::string_view text = chars_of(file_);
  if (file_.size() <= kLengthBytes || load_field(file_.data(), 0, 64) > kMaxHeaderBytes) {
    throw InvalidInput("it is not a safetensors file");
  }
  const auto length = static_cast<int64_t>(load_field(file_.data(), 0, 64));
  const int64_t data_start = kLengthBytes + length;
  if (data_start > file_.size()) throw InvalidInput("its header is cut short");
  Json header = parse_shallow_json(text.substr(kLengthBytes, length));
  metadata_ = take_metadata(header);
  for (const auto& [name, entry] : header.items()) {
    const Shape listed = listed_shape(entry);
    offsets_[name] = data_start + listed_offset(name, entry, listed, file_.size() - data_start);
    shapes_[name] = true_shape(name, listed, metadata_);
  }
}

Literal SafetensorsReader::view(const std::string& name) const {
  const auto found = shapes_.find(name);
  if (found == shapes_.end()) throw InvalidInput("{} has no tensor named '{}'", path_, name);
  return Literal::view(found->second, file_.data() + offsets_.at(name), file_.owner(), true);
}

Literal SafetensorsReader::read(const std::string& name) const {
  return to_literal(as_strided(view(name)));
}

SafetensorsWriter::SafetensorsWriter(const std::string& path, const TensorShapes& shapes,
                                     const TensorMetadata& metadata)
    : file_(path) {
  Json header;
  header[kMetadataKey] = metadata;
  header[kMetadataKey][kVersionKey] = kFormatVersion;
  int64_t offset = 0;
  for (const std::string& name : names_in_file_order(shapes)) {
    const Shape& shape = shapes.at(name);
    list_tensor(header, name, shape, offset);
    slots_[name] = {.shape = shape, .offset = offset};
    offset += shape.nbytes();
  }
  const std::string bytes = header_bytes(header);
  file_.write(0, bytes);
  data_start_ = std::ssize(bytes);
}

void SafetensorsWriter::write(const std::string& name, const Literal& piece) {
  const auto found = slots_.find(name);
  if (found == slots_.end()) throw InvalidInput("the header lists no tensor named '{}'", name);
  auto& [shape, offset, written] = found->second;
  if (piece.type() != shape.type() || written + piece.size() > shape.size() ||
      !fills_whole_bytes(shape.type(), written)) {
    throw InvalidInput("cannot add {} to '{}', which is {} and has {} elements so far",
                       piece.shape(), name, shape, written);
  }
  file_.write(data_start_ + offset + written * shape.type().storage_bits() / 8,
              chars_of(piece.row_major()));
  written += piece.size();
}

void SafetensorsWriter::commit() {
  for (const auto& [name, slot] : slots_) {
    if (slot.elements_written == slot.shape.size()) continue;
    throw InvalidInput("'{}' is {}, but only {} elements were written", name, slot.shape,
                       slot.elements_written);
  }
  file_.commit();
}

void write_safetensors(const std::string& path, const std::map<std::string, Literal>& tensors,
                       const TensorMetadata& metadata) {
  TensorShapes shapes;
  for (const auto& [name, tensor] : tensors) shapes[name] = tensor.shape();
  SafetensorsWriter writer(path, shapes, metadata);
  for (const auto& [name, tensor] : tensors) writer.write(name, tensor);
  writer.commit();
}

}  // namespace ulpine
