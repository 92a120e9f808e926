#include "ulpine/api/sharded_executable.h"

#include "ulpine/array/shards.h"
#include "ulpine/hlo/sharding_annotation.h"
#include "ulpine/passes/sharding/collectives.h"
#include "ulpine/passes/sharding/partition.h"
#include "ulpine/runtime/devices.h"
#include "ulpine/runtime/local_transport.h"
#include "ulpine/support/float_mode.h"

namespace ulpine {
namespace {

// Replicas state none, since each has its own arguments and results.
std::vector<Sharding> stated_shardings(const Instructions& ops) {
  std::vector<Sharding> shardings;
  for (const Instruction* op : ops) {
    for (const std::optional<Sharding>& leaf : read_shardings(*op)) {
      shardings.push_back(leaf.value_or(Sharding::manual()));
    }
  }
  return shardings;
}

Dims called_devices(std::span<const DeviceCall> calls, int64_t count, bool needs_all) {
  Dims devices;
  std::vector<bool> is_called(count);
  for (const DeviceCall& call : calls) {
    if (call.device < 0 || call.device >= count || is_called[call.device]) {
      throw InvalidInput("device {} is not one of {}, or is called twice", call.device, count);
    }
    is_called[call.device] = true;
    devices.push_back(call.device);
  }
  if (devices.empty() || (needs_all && std::ssize(devices) != count)) {
    throw InvalidInput("the program runs on {} devices, but got arguments for {}", count,
                       devices.size());
  }
  return devices;
}

}  // namespace

ShardedExecutable::ShardedExecutable(std::unique_ptr<Module> module, const CompileOptions& options)
    : Executable(*module->entry), device_count_(read_device_counts(*module).total()) {
  const DefaultFloatMode mode;
  partition(*module);
  expand_collectives(*module);
  parameter_shardings_ = stated_shardings(module->entry->parameters());
  result_shardings_ = stated_shardings({module->entry->root});
  local_ = compile_for_one_device(std::move(module), options);
}

std::vector<Literal> ShardedExecutable::run_shards(std::span<const DeviceCall> calls,
                                                   const std::function<void()>& check_interrupt,
                                                   Transport* transport) const {
  const Dims devices = called_devices(calls, device_count_, transport == nullptr);
  const auto own = transport == nullptr ? make_local_transport(device_count_) : nullptr;
  std::vector<Literal> results(calls.size());
  run_on_devices(devices, own ? *own : *transport, check_interrupt,
                 [&](int64_t i, const std::function<void()>& check) {
                   results[i] = local_->run(calls[i].arguments, {calls[i].donated, check});
                 });
  return results;
}

Literal ShardedExecutable::execute(std::span<const Literal> arguments,
                                   const RunOptions& options) const {
  const std::vector<Literal> leaves = Literal::tuple({arguments.begin(), arguments.end()}).leaves();
  std::vector<DeviceCall> calls;
  for (int64_t device = 0; device < device_count_; ++device) {
    std::vector<Literal> shards;
    for (size_t i = 0; i < leaves.size(); ++i) {
      shards.push_back(take_shard(leaves[i], parameter_shardings_[i], device));
    }
    calls.push_back(
        {device, Literal::from_leaves(Shape::tuple(parameter_shard_shapes()), shards).elements()});
  }

  std::vector<std::vector<Literal>> shards_by_leaf(result_shardings_.size());
  for (const Literal& result : run_shards(calls, options.check_interrupt)) {
    auto shards = shards_by_leaf.begin();
    for (const Literal& leaf : result.leaves()) (shards++)->push_back(leaf);
  }
  std::vector<Literal> results;
  for (const Shape& shape : result_shape().leaves()) {
    const size_t i = results.size();
    results.push_back(join_shards(shape, result_shardings_[i], shards_by_leaf[i]));
  }
  return Literal::from_leaves(result_shape(), results);
}

}  // namespace ulpine
