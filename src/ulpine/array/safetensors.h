// Safetensors files: read through a memory map, written piece by piece.
//
// An array that the format cannot describe (s4, a declared format, an odd number of fp4 values) is
// stored as its packed bytes, a U8 vector, with its shape in the metadata. Such entries and the
// format version are added and removed here, so callers see only their own metadata.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "ulpine/array/file.h"
#include "ulpine/array/literal.h"

namespace ulpine {

using TensorMetadata = std::map<std::string, std::string>;
using TensorShapes = std::map<std::string, Shape>;

class SafetensorsReader {
 public:
  // Checks the header, and touches no tensor's data.
  explicit SafetensorsReader(std::string path);

  const TensorShapes& shapes() const { return shapes_; }
  const TensorMetadata& metadata() const { return metadata_; }

  // A read-only view of the file that outlives this reader. A copy, if the file misaligns it.
  Literal read(const std::string& name) const;
  // Never a copy, so it may be misaligned, and is only for reading as bytes.
  Literal view(const std::string& name) const;

 private:
  void parse_header();

  std::string path_;
  Literal file_;
  TensorShapes shapes_;
  TensorMetadata metadata_;
  std::map<std::string, int64_t> offsets_;
};

// Nothing appears at `path` until commit(), so it may be the file that the data is read from.
class SafetensorsWriter {
 public:
  SafetensorsWriter(const std::string& path, const TensorShapes& shapes,
                    const TensorMetadata& metadata = {});

  // A whole tensor, or its next elements in row-major order. Each piece but a tensor's last must
  // fill whole bytes. Tensors may come in any order.
  void write(const std::string& name, const Literal& piece);
  // Throws InvalidInput if a tensor is incomplete.
  void commit();

 private:
  struct Slot {
    Shape shape;
    int64_t offset = 0;
    int64_t elements_written = 0;
  };

  AtomicFile file_;
  std::map<std::string, Slot> slots_;
  int64_t data_start_ = 0;
};

void write_safetensors(const std::string& path, const std::map<std::string, Literal>& tensors,
                       const TensorMetadata& metadata = {});

}  // namespace ulpine
