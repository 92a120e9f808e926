// The transport among devices that are all threads of this process.
#pragma once

#include <memory>

#include "ulpine/host/transport.h"

namespace ulpine {

// A receiver copies straight from the sender's memory, so each message is copied once.
std::unique_ptr<Transport> make_local_transport(int64_t devices);

}  // namespace ulpine
