#include "ulpine/pjrt/hlo_proto.h"

#include <atomic>

#include "ulpine/pjrt/protobuf.h"
#include "ulpine/support/error.h"

namespace ulpine::pjrt {
namespace {

// Field numbers.
constexpr int kHloModule = 1, kHloConfig = 2;  // HloModuleProtoWithConfig
constexpr int kProgramShape = 4;               // HloModuleProto
constexpr int kEntryLayout = 1;                // HloModuleConfigProto. jaxlib aborts without it.

std::atomic<std::string (*)(const std::string&)> hlo_serializer = nullptr;

}  // namespace

void set_hlo_serializer(std::string (*serialize)(const std::string&)) {
  hlo_serializer = serialize;
}

std::string serialize_hlo(const std::string& text) {
  const auto serialize = hlo_serializer.load();
  if (serialize == nullptr) throw Unsupported("only JAX can show a sharded program");
  const std::string module = serialize(text);
  const std::string config = message_field(kEntryLayout, read_message(module, kProgramShape));
  return message_field(kHloModule, module) + message_field(kHloConfig, config);
}

}  // namespace ulpine::pjrt
