// Runs the devices of one program at once, each on a thread of its own.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "ulpine/host/transport.h"

namespace ulpine {

// Gets a position in `devices`, and a check for its loops to poll.
using DeviceBody = std::function<void(int64_t position, const std::function<void()>& check)>;

// Calls `body` for each device in that device's DeviceScope, with an equal share of the compute
// threads. The first device runs on the calling thread, which also calls `check_interrupt`. The
// first failure stops the other devices, and is thrown once they have all returned.
void run_on_devices(std::span<const int64_t> devices, Transport& transport,
                    const std::function<void()>& check_interrupt, const DeviceBody& body);

}  // namespace ulpine
