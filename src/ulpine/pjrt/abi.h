// The parts of the PJRT C ABI, version 0.104, that the plugin uses.
//
// A plugin is a table of functions. Each takes one struct, reads its leading fields, writes its
// answers into the others and returns null or an error. Only the layouts are fixed: the objects
// behind the pointers, and all the names, are the plugin's own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string_view>

namespace ulpine::pjrt {

struct Client;
struct Device;  // Serves as its own description too.
struct Memory;
struct Event;
struct Failure;
class Buffer;
class Program;
struct ProgramHandle;  // Both a loaded executable and an unloaded one.

inline constexpr int kMinorVersion = 104;
inline constexpr size_t kSlotCount = 135;

// Positions in the table. Each enumerator without a number follows the one before.
// clang-format off
enum class Slot : size_t {
  error_destroy = 0, error_message, error_code,
  plugin_initialize, plugin_attributes,
  event_destroy, event_is_ready, event_error, event_await, event_on_ready,
  client_create, client_destroy, client_platform_name, client_process_index,
  client_platform_version, client_devices, client_local_devices, client_find_device,
  client_find_local_device, client_memories, client_compile, client_default_assignment,
  client_buffer_from_host,
  device_id, device_process_index, device_description_attributes, device_kind, device_debug_string,
  device_to_string, device_description, device_is_local, device_hardware_id, device_memories,
  device_default_memory,
  memory_id = 35, memory_kind, memory_debug_string, memory_to_string, memory_devices,
  program_destroy, program_name, program_replicas, program_partitions, program_output_count,
  program_code_size, program_cost, program_output_memory_kinds, program_code, program_serialize,
  loaded_destroy, loaded_program, loaded_devices, loaded_delete, loaded_is_deleted, loaded_execute,
  client_deserialize,
  buffer_destroy = 58, buffer_type, buffer_dims, buffer_unpadded_dims, buffer_dynamic_dims,
  buffer_size = 64, buffer_device, buffer_memory, buffer_delete, buffer_is_deleted,
  buffer_copy_to_device, buffer_to_host, buffer_is_on_cpu, buffer_ready_event,
  buffer_unsafe_pointer, buffer_hold, buffer_release, buffer_pointer,
  program_output_types = 90, program_output_dims, buffer_copy_to_memory, client_buffer_view,
  program_memory_stats = 96, memory_kind_id,
  client_uninitialized_buffer = 112, client_update_processes,
  loaded_assignment = 117,
  device_attributes = 128,
  loaded_logical_ids = 130,
  error_payloads = 132,
  program_parameter_memory_kinds = 134,
};
// clang-format on

// Takes a pointer to the function's own struct.
using Function = Failure* (*)(void* arguments);

enum class ErrorCode : int {
  invalid_argument = 3,
  resource_exhausted = 8,
  unimplemented = 12,
  internal = 13,
};

// A position in the ABI's list of element types.
enum class TypeCode : int {};

template <typename T>
struct List {
  const T* data = nullptr;
  size_t size = 0;

  const T* begin() const { return data; }
  const T* end() const { return data + size; }
};
using Text = List<char>;

// Points into `range`, which must outlive the caller's use of it.
template <typename Range>
auto list_of(const Range& range) {
  return List<typename Range::value_type>{std::data(range), std::size(range)};
}

inline std::string_view view_of(Text text) { return {text.data, text.size}; }

// A list whose size comes first.
template <typename T>
struct CountedList {
  size_t size = 0;
  const T* data = nullptr;
};

// A list of lists. Strings have a pointer each, and dimensions are run together.
template <typename T>
struct RaggedList {
  size_t size = 0;
  const T* data = nullptr;
  const size_t* sizes = nullptr;
};

// An answer that the caller frees, with `destroy(owner)`.
template <typename T>
struct Owned {
  List<T> list;
  void* owner;
  void (*destroy)(void* owner);
};

// Optional groups of functions, chained from the table.
enum class ExtensionKind : int { layouts = 4, shardings = 19 };

struct ExtensionHeader {
  size_t size;
  ExtensionKind kind;
  const ExtensionHeader* next;
};

template <size_t Count>
struct Extension {
  ExtensionHeader header;
  Function functions[Count];
};

// Starts every struct.
struct Header {
  size_t size;
  const ExtensionHeader* extensions;
};

struct Api {
  Header header;
  Header version_header;
  int major_version;
  int minor_version;
  Function functions[kSlotCount];
};

struct NamedValue : Header {
  enum class Kind : int { text, integer, integers, real, boolean };

  Text name;
  Kind kind;
  union {
    const char* text;
    int64_t integer;
    const int64_t* integers;
    float real;
  };
  size_t count;
};

// Most functions name one object, and either act on it or give one answer about it.
template <typename Subject>
struct Command : Header {
  Subject* subject;
};

template <typename Subject, typename Answer>
struct Query : Command<Subject> {
  Answer answer;
};

template <typename Subject, typename Argument, typename Answer>
struct Request : Command<Subject> {
  Argument argument;
  Answer answer;
};

struct PluginAttributesArgs : Header {
  List<NamedValue> attributes;
};

struct OnReadyArgs : Command<Event> {
  void (*callback)(Failure* failure, void* context);
  void* context;
};

struct CreateClientArgs : Header {
  List<NamedValue> options;
  void* key_value_store[4];  // Callbacks that hold garbage unless several processes run.
  Client* client;
};

struct DefaultAssignmentArgs : Command<Client> {
  int replicas;
  int partitions;
  size_t capacity;
  int* device_ids;
};

struct MemoryLayout : Header {
  // The fields of the tiled form. The strided form is shorter, and JAX does not use it.
  Header tiled_header;
  List<int64_t> minor_to_major;
  const int64_t* tile_dims;
  const size_t* tile_ranks;
  size_t tile_count;
  enum class Kind : int { tiled, strided } kind;
};

struct BufferFromHostArgs : Command<Client> {
  const void* data;
  TypeCode type;
  List<int64_t> dims;
  List<int64_t> byte_strides;  // Empty if the array is row-major.
  int lifetime;                // How long the caller promises to leave `data` alone.
  Device* device;
  Memory* memory;  // If null, the device's default.
  const MemoryLayout* layout;
  Event* done_with_data;
  Buffer* buffer;
};

struct BufferViewArgs : Command<Client> {
  void* data;
  List<int64_t> dims;
  TypeCode type;
  const MemoryLayout* layout;
  Device* device;
  void (*release)(void* data, void* context);
  void* context;
  intptr_t stream;
  Buffer* buffer;
  Memory* memory;
};

struct UninitializedBufferArgs : Command<Client> {
  List<int64_t> dims;
  TypeCode type;
  const MemoryLayout* layout;
  Device* device;
  Memory* memory;
  Buffer* buffer;
};

struct ToHostArgs : Command<Buffer> {
  const MemoryLayout* layout;
  void* destination;  // If null, only `bytes` is wanted.
  size_t bytes;
  Event* done;
};

struct Code : Header {
  char* data;
  size_t bytes;
  Text format;
};

struct CompileArgs : Command<Client> {
  const Code* code;
  Text options;  // A serialized xla.CompileOptionsProto.
  ProgramHandle* program;
};

struct DeserializeArgs : Command<Client> {
  Text serialized;
  ProgramHandle* program;
  Text options;  // If not empty, they replace those that were serialized.
};

// Asked twice: first with no `data`, to learn the size.
struct GetCodeArgs : Command<ProgramHandle> {
  Code* code;
};

struct ExecuteOptions : Header {
  void* send_and_receive[4];
  int launch_id;
  List<int64_t> kept_arguments;  // Not to be donated this time.
};

struct ExecuteArgs : Command<ProgramHandle> {
  const ExecuteOptions* options;
  Buffer* const* const* arguments;  // For each device, `argument_count` buffers.
  size_t device_count;
  size_t argument_count;
  Buffer** const* results;  // For each device, room for every result.
  Event** done;             // If not null, room for an event for each device.
  Device* device;           // If not null, the one device to run on.
};

struct LogicalId {
  int replica;
  int partition;
};

// In bytes.
struct MemoryUse {
  int64_t code, arguments, results, aliased, temporaries;
};

struct MemoryStats {
  MemoryUse device, host;
  int64_t peak, total;
};

struct DefaultLayoutArgs : Command<Client> {
  TypeCode type;
  List<int64_t> dims;
  void* layout;
};

}  // namespace ulpine::pjrt

// The one name that a PJRT client looks up.
extern "C" const ulpine::pjrt::Api* GetPjrtApi();
