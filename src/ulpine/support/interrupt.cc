#include "ulpine/support/interrupt.h"

#include <ctime>
#include <utility>

#include "ulpine/support/float_mode.h"

namespace ulpine {
namespace {

// A check may have to wait 5 ms for Python's lock, so it is kept rare.
constexpr int64_t kMillisecondsBetweenChecks = 100;

thread_local InterruptScope* innermost_scope = nullptr;

int64_t coarse_milliseconds() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

}  // namespace

InterruptScope::InterruptScope(const std::function<void()>& check)
    : check_(check), outer_(std::exchange(innermost_scope, this)) {}

InterruptScope::~InterruptScope() { innermost_scope = outer_; }

void poll_interrupt() {
  InterruptScope* scope = innermost_scope;
  if (scope == nullptr || !scope->check_) return;
  const int64_t now = coarse_milliseconds();
  if (now < scope->due_milliseconds_) return;
  if (std::exchange(scope->due_milliseconds_, now + kMillisecondsBetweenChecks) == 0) return;
  const DefaultFloatMode mode;  // Undoes any change that the check makes.
  scope->check_();
}

}  // namespace ulpine
