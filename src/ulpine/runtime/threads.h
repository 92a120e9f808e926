// The process's compute threads.
#pragma once

#include <cstdint>
#include <functional>

namespace ulpine {

// ULPINE_THREADS, or else the CPUs that the affinity mask and the control group allow.
int thread_count();

// While it lives, this thread is one of `callers` that divide the compute threads among them.
class ThreadShare {
 public:
  explicit ThreadShare(int64_t callers);
  ~ThreadShare();

  ThreadShare(const ThreadShare&) = delete;
  ThreadShare& operator=(const ThreadShare&) = delete;

 private:
  int64_t outer_callers_;
};

// Whether parallel_for shares such a job where there are threads to share it with.
bool is_worth_threads(int64_t units, double nanoseconds);

// Calls `body(begin, end)` on disjoint ranges that cover 0 up to `units`, in the default
// floating-point mode. `nanoseconds` is a rough time for all of it on one thread: short jobs stay
// on the caller. An exception from `body` reaches the caller.
void parallel_for(int64_t units, double nanoseconds,
                  const std::function<void(int64_t begin, int64_t end)>& body);

// memcpy, on as many threads as it is worth.
void copy_memory(const void* from, void* to, int64_t bytes);

}  // namespace ulpine
