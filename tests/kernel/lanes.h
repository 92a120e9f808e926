// Runs lane-wise kernel code over lists of bit patterns.
#pragma once

#include <functional>
#include <vector>

#include "ulpine/codegen/jit.h"
#include "ulpine/kernel/builder.h"
#include "ulpine/support/integers.h"

namespace ulpine::test {

using Bits = std::vector<uint64_t>;
using LaneValues = std::vector<kernel::Value>;

struct Column {
  kernel::Scalar scalar;
  Bits bits;
};

// The machine that the code is built for, and how many lanes it takes at a time.
struct LaneOptions {
  kernel::Machine machine = host_machine();
  int lanes = machine.lanes();
};

inline kernel::Value load_bits(kernel::Value pointer, kernel::Scalar scalar, int lanes) {
  using kernel::Scalar;
  const kernel::Value words =
      pointer.builder().load({Scalar::u64, lanes}, pointer, kernel::Memory::fixed);
  if (scalar == Scalar::boolean) return cast(words, scalar);
  return bitcast(cast(words, kernel::integer_scalar(bits_of(scalar), false)), scalar);
}

inline kernel::Value widened_bits(kernel::Value value) {
  if (value.scalar() != kernel::Scalar::boolean) {
    value = bitcast(value, kernel::integer_scalar(bits_of(value.scalar()), false));
  }
  return cast(value, kernel::Scalar::u64);
}

// The bits of each result of `body`, for each row of the inputs.
inline std::vector<Bits> map_lanes(std::vector<Column> inputs,
                                   const std::function<LaneValues(const LaneValues&)>& body,
                                   const LaneOptions& options = {}) {
  const int64_t rows = std::ssize(inputs[0].bits);
  const int lanes = options.lanes;
  std::vector<Bits> outputs;
  kernel::Builder builder(options.machine);
  builder.loop(builder.begin(), builder.end(), [&](kernel::Value unit) {
    int64_t buffers = 0;
    const auto next_pointer = [&] { return offset(builder.buffer(buffers++), unit * (8 * lanes)); };
    LaneValues arguments;
    for (const Column& input : inputs)
      arguments.push_back(load_bits(next_pointer(), input.scalar, lanes));
    for (const kernel::Value result : body(arguments)) {
      builder.store(next_pointer(), splat(widened_bits(result), lanes));
      outputs.emplace_back(round_up(rows, lanes));
    }
  });

  std::vector<void*> buffers;
  for (Column& input : inputs) {
    input.bits.resize(round_up(rows, lanes));
    buffers.push_back(input.bits.data());
  }
  for (Bits& output : outputs) buffers.push_back(output.data());
  LoadedKernel(compile_kernel(builder.finish()))
      .function()(buffers.data(), 0, ceil_div(rows, lanes), nullptr);
  for (Bits& output : outputs) output.resize(rows);
  return outputs;
}

inline Bits all_codes(int bits) {
  Bits codes(size_t{1} << bits);
  for (size_t i = 0; i < codes.size(); ++i) codes[i] = i;
  return codes;
}

}  // namespace ulpine::test
