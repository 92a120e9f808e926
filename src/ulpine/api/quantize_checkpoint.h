// Quantizing a safetensors file in pieces, in a few megabytes whatever the size of its tensors.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ulpine/array/shape.h"
#include "ulpine/types/block_format.h"

namespace ulpine {

struct QuantizationError {
  double relative = 0;  // The norm of the errors over that of the values.
  double largest = 0;
};

struct CheckpointJob {
  std::string input, output;  // They may be one file.
  Quantization how;           // Blocks run along the last axis.
  uint64_t key = 0;           // For stochastic rounding.
  std::string layout;         // See CheckpointWriter.
  // Shell patterns for the names of more tensors to copy as they are.
  std::vector<std::string> keep;

  // Either may throw, which leaves the output as it was. A copied tensor has no error.
  std::function<void(double fraction)> on_progress = [](double) {};
  std::function<void(const std::string& name, const Shape&, std::optional<QuantizationError>)>
      on_tensor = [](const std::string&, const Shape&, std::optional<QuantizationError>) {};
};

// Quantizes the float tensors of 16 bits or more that have at least two dimensions, and copies the
// rest. Throws InvalidInput if one holds a value that would become or stay an infinity or NaN.
void quantize_checkpoint(const CheckpointJob& job);

}  // namespace ulpine
