// PJRT clients read a compiled program as one of XLA's protocol buffers, which only XLA can write.
#pragma once

#include <string>

namespace ulpine::pjrt {

// `serialize` turns HLO text into an xla.HloModuleProto.
void set_hlo_serializer(std::string (*serialize)(const std::string& text));

// As an xla.HloModuleProtoWithConfig. Throws Unsupported if no serializer has been set.
std::string serialize_hlo(const std::string& text);

}  // namespace ulpine::pjrt
