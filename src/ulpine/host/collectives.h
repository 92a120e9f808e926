// The collectives that only move bytes. passes/sharding/collectives.h reduces the rest to these.
#pragma once

#include "ulpine/host/host_call.h"
#include "ulpine/host/transport.h"

namespace ulpine {

// While it lives, programs on this thread run as `device`.
class DeviceScope {
 public:
  DeviceScope(int64_t device, Transport& transport);
  ~DeviceScope();

  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;

  // The innermost on this thread, or null.
  static const DeviceScope* current();

  int64_t device() const { return device_; }
  Transport& transport() const { return transport_; }

 private:
  int64_t device_;
  Transport& transport_;
  const DeviceScope* outer_;
};

// For partition-id, or a collective of one array among groups of device numbers:
// - all-gather and all-to-all along the first dimension, in pieces of whole bytes;
// - collective-permute and collective-broadcast.
// A device that is sent nothing gets zeros. The function must be called in a DeviceScope.
HostFunction bind_collective(const Instruction& op);

}  // namespace ulpine
