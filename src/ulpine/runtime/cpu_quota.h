// The share of the machine that a container may use.
#pragma once

#include <optional>
#include <string>

namespace ulpine {

// The tightest limit on CPU time among this process's control group and its ancestors, in whole
// CPUs rounded up. The arguments are where Linux lists the process's groups and mounts them.
std::optional<int> cpu_quota(const std::string& membership = "/proc/self/cgroup",
                             const std::string& mount = "/sys/fs/cgroup");

}  // namespace ulpine
