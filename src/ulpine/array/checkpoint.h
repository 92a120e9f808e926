// Safetensors files that hold quantized arrays, each as a few tensors with related names.
// docs/block-formats.md lists the layouts.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ulpine/array/quantized.h"
#include "ulpine/array/safetensors.h"

namespace ulpine {

// How a file holds one quantized array.
struct StoredArray {
  struct Part {
    std::string name;
    Shape shape;  // As listed. It has the bytes of the array's part.
  };

  QuantizedShape shape;
  std::vector<Part> parts;
  bool inverts_tensor_scale = false;
};

class CheckpointReader {
 public:
  explicit CheckpointReader(const std::string& path);

  const SafetensorsReader& file() const { return file_; }
  const std::map<std::string, StoredArray>& quantized() const { return quantized_; }
  const TensorShapes& plain() const { return plain_; }  // Those that are no array's parts.
  const TensorMetadata& metadata() const { return metadata_; }

  AnyArray read(const std::string& name) const;

 private:
  bool claim(const std::string& name, const StoredArray& stored);
  void claim_described_arrays();
  void claim_known_layouts();

  SafetensorsReader file_;
  std::map<std::string, StoredArray> quantized_;
  TensorShapes plain_;
  TensorMetadata metadata_;
};

class CheckpointWriter {
 public:
  // `layout` names the one to use where a format has several, and may be empty.
  CheckpointWriter(const std::string& path, const TensorShapes& plain,
                   const std::map<std::string, QuantizedShape>& quantized,
                   const TensorMetadata& metadata = {}, std::string_view layout = {});

  // As SafetensorsWriter's. A quantized array comes as its next blocks, with its tensor scale once.
  void write(const std::string& name, const Literal& piece) { file_.write(name, piece); }
  void write(const std::string& name, const BlockParts<Literal>& piece);
  void commit() { file_.commit(); }

 private:
  std::map<std::string, StoredArray> quantized_;
  SafetensorsWriter file_;
};

void write_checkpoint(const std::string& path, const std::map<std::string, AnyArray>& tensors,
                      const TensorMetadata& metadata = {}, std::string_view layout = {});

}  // namespace ulpine
