#include "ulpine/pjrt/client.h"

#include <algorithm>
#include <numeric>

#include "ulpine/pjrt/table.h"
#include "ulpine/support/error.h"
#include "ulpine/support/flags.h"

namespace ulpine::pjrt {
namespace {

constexpr std::string_view kPlatform = "ulpine";
constexpr std::string_view kPlatformVersion = "ulpine " ULPINE_VERSION;

void add_device_functions(Table table) {
  table[Slot::device_description] = query<Device>([](Device& it) { return &it; });
  table[Slot::device_id] = query<Device>([](Device& it) { return it.id; });
  table[Slot::device_hardware_id] = query<Device>([](Device& it) { return it.local_id; });
  table[Slot::device_process_index] = query<Device>([](Device& it) { return it.process; });
  table[Slot::device_is_local] = query<Device>([](Device& it) { return it.local_id >= 0; });
  table[Slot::device_kind] = query<Device>([](Device&) { return list_of(kPlatform); });
  table[Slot::device_to_string] = table[Slot::device_debug_string] =
      query<Device>([](Device& it) { return list_of(it.name); });
  table[Slot::device_memories] = query<Device>([](Device& it) { return list_of(it.memories); });
  table[Slot::device_default_memory] = query<Device>([](Device& it) { return it.memories[0]; });
  table[Slot::device_description_attributes] =
      query<Device>([](Device&) { return CountedList<NamedValue>{}; });
  table[Slot::device_attributes] =
      query<Device>([](Device&) { return Owned<NamedValue>{.destroy = [](void*) {}}; });
}

void add_memory_functions(Table table) {
  table[Slot::memory_id] = query<Memory>([](Memory& it) { return it.id; });
  table[Slot::memory_kind_id] = query<Memory>([](Memory& it) { return it.kind; });
  table[Slot::memory_kind] =
      query<Memory>([](Memory& it) { return list_of(kMemoryKinds[it.kind]); });
  table[Slot::memory_to_string] = table[Slot::memory_debug_string] =
      query<Memory>([](Memory& it) { return list_of(it.name); });
  table[Slot::memory_devices] =
      query<Memory>([](Memory& it) { return List<Device*>{&it.device, 1}; });
}

void assign_first_devices(DefaultAssignmentArgs& args) {
  const int64_t count = int64_t{args.replicas} * args.partitions;
  args.subject->device(count - 1);
  std::iota(args.device_ids, args.device_ids + std::min<size_t>(count, args.capacity), 0);
}

int integer_option(List<NamedValue> options, std::string_view name, int absent) {
  for (const NamedValue& option : options) {
    if (view_of(option.name) == name) return static_cast<int>(option.integer);
  }
  return absent;
}

// JAX makes a client whenever ulpine is installed. So unless the client is sure to be used, the job
// is joined only when a program first spans processes.
Client* create_client(List<NamedValue> options) {
  const JobShape job = {.process = integer_option(options, "node_id", 0),
                        .processes = integer_option(options, "num_nodes", 1),
                        .devices_per_process = flags().devices};
  if (job.processes > 1 && integer_option(options, "is_selected", 0) != 0) join_job(job);
  return new Client(job);
}

}  // namespace

int find_memory_kind(std::string_view name) {
  const auto* found = std::ranges::find(kMemoryKinds, name);
  if (found == kMemoryKinds.end()) throw InvalidInput("there is no memory of kind '{}'", name);
  return static_cast<int>(found - kMemoryKinds.begin());
}

Client::Client(const JobShape& job) : job(job) {
  for (int id = 0; id < job.processes * job.devices_per_process; ++id) {
    const int process = id / job.devices_per_process;
    owned_devices_.push_back(
        {.id = id,
         .process = process,
         .local_id = process == job.process ? id % job.devices_per_process : -1,
         .name = fmt::format("UlpineDevice(id={})", id)});
    Device& device = owned_devices_.back();
    devices.push_back(&device);
    for (int kind = 0; kind < std::ssize(kMemoryKinds); ++kind) {
      owned_memories_.push_back(
          {.id = static_cast<int>(owned_memories_.size()),
           .kind = kind,
           .device = &device,
           .name = fmt::format("UlpineMemory(device={}, kind={})", id, kMemoryKinds[kind])});
      device.memories[kind] = &owned_memories_.back();
    }
    if (device.local_id < 0) continue;
    local_devices.push_back(&device);
    local_memories.insert(local_memories.end(), device.memories.begin(), device.memories.end());
  }
}

Device* Client::device(int64_t id) const {
  if (id < 0 || id >= std::ssize(devices)) {
    throw InvalidInput("there is no device {}: ULPINE_DEVICES is {}", id, job.devices_per_process);
  }
  return devices[id];
}

void add_client_functions(Table table) {
  table[Slot::client_create] = function<CreateClientArgs>(
      [](CreateClientArgs& args) { args.client = create_client(args.options); });
  table[Slot::client_destroy] = destructor<Client>();
  table[Slot::client_platform_name] = query<Client>([](Client&) { return list_of(kPlatform); });
  table[Slot::client_platform_version] =
      query<Client>([](Client&) { return list_of(kPlatformVersion); });
  table[Slot::client_process_index] = query<Client>([](Client& it) { return it.job.process; });
  table[Slot::client_update_processes] = no_op();
  table[Slot::client_devices] = query<Client>([](Client& it) { return list_of(it.devices); });
  table[Slot::client_local_devices] =
      query<Client>([](Client& it) { return list_of(it.local_devices); });
  table[Slot::client_find_device] =
      request<Client, int>([](Client& it, int id) { return it.device(id); });
  table[Slot::client_find_local_device] =
      request<Client, int>([](Client& it, int id) { return it.local_devices.at(id); });
  table[Slot::client_memories] =
      query<Client>([](Client& it) { return list_of(it.local_memories); });
  table[Slot::client_default_assignment] = function<DefaultAssignmentArgs>(
      [](DefaultAssignmentArgs& args) { assign_first_devices(args); });
  add_device_functions(table);
  add_memory_functions(table);
}

}  // namespace ulpine::pjrt
