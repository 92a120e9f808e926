// The devices that the plugin offers, and their memories. In a job of several processes, each
// lists the devices of all, in the order of the processes.
#pragma once

#include <array>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "ulpine/pjrt/abi.h"
#include "ulpine/runtime/processes.h"

namespace ulpine::pjrt {

// The kinds of memory among which JAX programs place their arrays. The first is the default.
inline constexpr std::array<std::string_view, 3> kMemoryKinds = {"device", "pinned_host",
                                                                 "unpinned_host"};

// A position in kMemoryKinds. Throws InvalidInput for any other name.
int find_memory_kind(std::string_view name);

struct Memory {
  int id;
  int kind;  // A position in kMemoryKinds.
  Device* device;
  std::string name;
};

struct Device {
  int id;
  int process;
  int local_id;  // Negative if it belongs to another process.
  std::string name;
  std::array<Memory*, kMemoryKinds.size()> memories;
};

struct Client {
  explicit Client(const JobShape& job);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  // Throws InvalidInput if there is none with that id.
  Device* device(int64_t id) const;

  JobShape job;
  std::vector<Device*> devices;
  std::vector<Device*> local_devices;
  std::vector<Memory*> local_memories;

 private:
  std::deque<Device> owned_devices_;
  std::deque<Memory> owned_memories_;
};

}  // namespace ulpine::pjrt
