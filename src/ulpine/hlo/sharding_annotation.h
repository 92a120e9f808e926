// The shardings that a module states: `sharding=` on instructions, and the header's device counts.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ulpine/array/sharding.h"
#include "ulpine/hlo/module.h"

namespace ulpine {

// "{devices=[2,1]<=[2]}" gives one, and a tuple's "{{replicated}, {manual}}" one for each leaf.
// Nothing stands for "{unknown}". Throws InvalidInput on any other text.
std::vector<std::optional<Sharding>> parse_shardings(std::string_view text);

// One for each leaf of the result, which is nothing where none is given. Errors name `op`.
std::vector<std::optional<Sharding>> read_shardings(const Instruction& op);
void write_shardings(Instruction& op, const std::vector<Sharding>& leaves);

// Throws InvalidInput if the sharding of the first leaf splits any of that many last dimensions.
void check_trailing_dims_are_whole(const Instruction& op, int64_t trailing_rank);

// The dimensions that a sharding constraint leaves for the partitioner to split further.
Dims read_open_dims(const Instruction& op);

// A program runs on several devices as partitions of one computation, or as replicas of it.
struct DeviceCounts {
  int64_t replicas = 1;
  int64_t partitions = 1;

  int64_t total() const { return replicas * partitions; }
};

// Throws InvalidInput or Unsupported for counts that no run can have.
DeviceCounts read_device_counts(const Module& module);
void write_device_counts(Module& module, DeviceCounts counts);

}  // namespace ulpine
