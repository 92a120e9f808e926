// How the devices of one run reach each other. Every collective is built on this.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace ulpine {

struct Message {
  int64_t peer;
  std::byte* data;
  int64_t bytes;
};

// Serves one run. Each device calls it from a thread of its own.
class Transport {
 public:
  virtual ~Transport() = default;

  // Returns when all have been sent and received. Each list names a peer at most once, and never
  // `device` itself. Messages between two devices arrive in order.
  virtual void exchange(int64_t device, std::span<const Message> sends,
                        std::span<const Message> receives) = 0;

  // `device` will exchange nothing more, so whoever waits for it gets an error.
  virtual void finish(int64_t device) = 0;
  // A device has failed, and no other may go on waiting.
  virtual void abandon(std::string_view reason) = 0;
};

}  // namespace ulpine
