#include "ulpine/runtime/local_transport.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "ulpine/runtime/bell.h"
#include "ulpine/runtime/threads.h"
#include "ulpine/support/error.h"
#include "ulpine/support/interrupt.h"

namespace ulpine {
namespace {

// A sender waits until its message is copied, so one slot for each pair of devices is enough.
class LocalTransport final : public Transport {
 public:
  explicit LocalTransport(int64_t devices) : devices_(devices), slots_(devices * devices) {}

  void exchange(int64_t device, std::span<const Message> sends,
                std::span<const Message> receives) override {
    for (const Message& send : sends) {
      slot(device, send.peer) = &send;
      devices_[send.peer].bell.ring();
    }
    try {
      for (const Message& message : receives) receive(device, message);
      for (const Message& send : sends) {
        wait_for(device, send.peer, [&] { return slot(device, send.peer) == nullptr; });
      }
    } catch (...) {
      for (const Message& send : sends) withdraw(device, send);
      throw;
    }
  }

  void finish(int64_t device) override {
    devices_[device].has_finished = true;
    ring_all();
  }

  void abandon(std::string_view) override {
    is_abandoned_ = true;
    ring_all();
  }

 private:
  struct alignas(64) Device {
    Bell bell;
    std::atomic<bool> has_finished = false;
  };

  // Stands in a slot while the receiver copies.
  static constexpr Message kBeingCopied = {};

  std::atomic<const Message*>& slot(int64_t sender, int64_t receiver) {
    return slots_[sender * std::ssize(devices_) + receiver];
  }

  void receive(int64_t device, const Message& message) {
    std::atomic<const Message*>& posted = slot(message.peer, device);
    const Message* sent = nullptr;
    do {
      wait_for(device, message.peer, [&] { return (sent = posted) != nullptr; });
    } while (!posted.compare_exchange_strong(sent, &kBeingCopied));
    const int64_t sent_bytes = sent->bytes;
    if (sent_bytes == message.bytes) copy_memory(sent->data, message.data, message.bytes);
    posted = nullptr;
    devices_[message.peer].bell.ring();
    if (sent_bytes != message.bytes) {
      throw InvalidInput("devices {} and {} are in different collectives, of {} and {} bytes",
                         message.peer, device, sent_bytes, message.bytes);
    }
  }

  // The memory of a message is about to be freed, so nobody may be reading it.
  void withdraw(int64_t device, const Message& send) {
    std::atomic<const Message*>& posted = slot(device, send.peer);
    const Message* expected = &send;
    if (posted.compare_exchange_strong(expected, nullptr)) return;
    devices_[device].bell.wait([&] { return posted == nullptr; });
  }

  template <typename Condition>
  void wait_for(int64_t device, int64_t peer, Condition is_ready) {
    const auto is_over = [&] { return is_ready() || is_abandoned_ || devices_[peer].has_finished; };
    while (!devices_[device].bell.wait_briefly(is_over)) poll_interrupt();
    if (is_ready()) return;
    throw InvalidInput("device {} waits in a collective that device {} never joins", device, peer);
  }

  void ring_all() {
    for (Device& device : devices_) device.bell.ring();
  }

  std::vector<Device> devices_;
  std::vector<std::atomic<const Message*>> slots_;
  std::atomic<bool> is_abandoned_ = false;
};

}  // namespace

std::unique_ptr<Transport> make_local_transport(int64_t devices) {
  return std::make_unique<LocalTransport>(devices);
}

}  // namespace ulpine
