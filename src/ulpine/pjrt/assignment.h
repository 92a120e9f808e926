// Which devices a program runs on.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ulpine/pjrt/client.h"

namespace ulpine::pjrt {

struct Assignment {
  int replicas = 1;
  int partitions = 1;
  // All the partitions of replica 0, then those of replica 1.
  std::vector<Device*> devices;
  // Those of them that are in this process, with their positions in `devices` and their roles.
  std::vector<Device*> local_devices;
  std::vector<int64_t> local_positions;
  std::vector<LogicalId> logical_ids;
};

// From a serialized xla.CompileOptionsProto. If that names no devices, the first ones serve.
Assignment read_assignment(std::string_view compile_options, const Client& client);

// As an xla.DeviceAssignmentProto.
std::string serialize(const Assignment& assignment);

}  // namespace ulpine::pjrt
