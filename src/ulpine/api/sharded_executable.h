// A program for several devices: what compile() gives for a module whose header has num_partitions
// or replica_count.
#pragma once

#include "ulpine/api/executable.h"
#include "ulpine/array/sharding.h"

namespace ulpine {

class Transport;

// One device's part in a run.
struct DeviceCall {
  int64_t device;
  std::vector<Literal> arguments;  // Its shards.
  std::vector<int64_t> donated;    // As in RunOptions.
};

// run() takes and returns whole arrays, which it copies to and from shards. Where each device has a
// value of its own, it gives all of them the argument and returns the first one's result.
class ShardedExecutable final : public Executable {
 public:
  ShardedExecutable(std::unique_ptr<Module> module, const CompileOptions& options);

  int64_t device_count() const { return device_count_; }
  // For each leaf: as the module states them, or else as propagation chose them.
  const std::vector<Sharding>& parameter_shardings() const { return parameter_shardings_; }
  const std::vector<Sharding>& result_shardings() const { return result_shardings_; }
  // The shapes of one device's shards.
  const std::vector<Shape>& parameter_shard_shapes() const { return local_->parameter_shapes(); }
  const Shape& result_shard_shape() const { return local_->result_shape(); }
  int64_t temporary_bytes() const override { return local_->temporary_bytes(); }  // Per device.

  // Returns the shards of the result, in the order of `calls`. There must be a call for every
  // device, unless `transport` reaches the others in other processes.
  std::vector<Literal> run_shards(std::span<const DeviceCall> calls,
                                  const std::function<void()>& check_interrupt = {},
                                  Transport* transport = nullptr) const;

 private:
  Literal execute(std::span<const Literal> arguments, const RunOptions& options) const override;

  int64_t device_count_;
  std::vector<Sharding> parameter_shardings_, result_shardings_;
  std::unique_ptr<Executable> local_;
};

}  // namespace ulpine
