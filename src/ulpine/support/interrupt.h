// Lets the caller of a program stop a loop that runs for too long, or for ever.
#pragma once

#include <cstdint>
#include <functional>

namespace ulpine {

// While it lives, poll_interrupt() on this thread calls `check`, which may be empty.
class InterruptScope {
 public:
  explicit InterruptScope(const std::function<void()>& check);
  ~InterruptScope();

  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  friend void poll_interrupt();

  const std::function<void()>& check_;
  InterruptScope* outer_;
  int64_t due_milliseconds_ = 0;  // 0 until the first poll.
};

// Cheap enough for every turn of a loop. It calls the check ten times a second, and throws what the
// check throws.
void poll_interrupt();

}  // namespace ulpine
