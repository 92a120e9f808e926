// Lets threads wait for each other's atomic variables.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace ulpine {

class Bell {
 public:
  // After a change that somebody may be waiting for.
  void ring() {
    {
      const std::scoped_lock lock(mutex_);
    }
    rung_.notify_all();
  }

  // Returns whether `is_ready` became true within about a tenth of a second.
  template <typename Condition>
  bool wait_briefly(Condition is_ready) {
    if (spin(is_ready)) return true;
    std::unique_lock lock(mutex_);
    return rung_.wait_for(lock, std::chrono::milliseconds(100), is_ready);
  }

  template <typename Condition>
  void wait(Condition is_ready) {
    if (spin(is_ready)) return;
    std::unique_lock lock(mutex_);
    rung_.wait(lock, is_ready);
  }

 private:
  // Devices run the same code, so most waits are shorter than a sleeping thread takes to wake.
  // Yielding lets the others run where there are more devices than cores.
  template <typename Condition>
  static bool spin(Condition& is_ready) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
    while (!is_ready()) {
      if (std::chrono::steady_clock::now() > deadline) return false;
      std::this_thread::yield();
    }
    return true;
  }

  std::mutex mutex_;
  std::condition_variable rung_;
};

}  // namespace ulpine
