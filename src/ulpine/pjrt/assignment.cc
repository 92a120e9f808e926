#include "ulpine/pjrt/assignment.h"

#include "ulpine/pjrt/protobuf.h"
#include "ulpine/support/error.h"

namespace ulpine::pjrt {
namespace {

// Field numbers.
constexpr int kBuildOptions = 3;                                      // CompileOptionsProto
constexpr int kReplicas = 4, kPartitions = 5, kDeviceAssignment = 9;  // ExecutableBuildOptionsProto
constexpr int kReplicaCount = 1, kPartitionCount = 2, kColumns = 3;   // DeviceAssignmentProto
constexpr int kDeviceIds = 1;  // A column: the devices of one partition, by replica.

int read_count(std::string_view message, int field) {
  const std::vector<int64_t> values = read_integers(message, field);
  return values.empty() ? 1 : std::max(static_cast<int>(values.back()), 1);
}

int64_t assigned_id(const std::vector<std::string_view>& columns, LogicalId id) {
  if (id.partition < std::ssize(columns)) {
    const std::vector<int64_t> ids = read_integers(columns[id.partition], kDeviceIds);
    if (id.replica < std::ssize(ids)) return ids[id.replica];
  }
  throw InvalidInput("replica {} of partition {} has no device", id.replica, id.partition);
}

}  // namespace

Assignment read_assignment(std::string_view compile_options, const Client& client) {
  const std::string_view build = read_message(compile_options, kBuildOptions);
  const auto columns = read_messages(read_message(build, kDeviceAssignment), kColumns);
  Assignment result = {read_count(build, kReplicas), read_count(build, kPartitions)};
  for (int replica = 0; replica < result.replicas; ++replica) {
    for (int partition = 0; partition < result.partitions; ++partition) {
      const LogicalId id = {replica, partition};
      result.devices.push_back(
          client.device(columns.empty() ? std::ssize(result.devices) : assigned_id(columns, id)));
      if (result.devices.back()->local_id < 0) continue;
      result.local_devices.push_back(result.devices.back());
      result.local_positions.push_back(std::ssize(result.devices) - 1);
      result.logical_ids.push_back(id);
    }
  }
  return result;
}

std::string serialize(const Assignment& assignment) {
  std::string message = integer_field(kReplicaCount, assignment.replicas) +
                        integer_field(kPartitionCount, assignment.partitions);
  for (int partition = 0; partition < assignment.partitions; ++partition) {
    std::string column;
    for (int replica = 0; replica < assignment.replicas; ++replica) {
      const Device* device = assignment.devices[replica * assignment.partitions + partition];
      column += integer_field(kDeviceIds, device->id);
    }
    message += message_field(kColumns, column);
  }
  return message;
}

}  // namespace ulpine::pjrt
