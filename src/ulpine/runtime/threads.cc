#include "ulpine/runtime/threads.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "ulpine/runtime/cpu_quota.h"
#include "ulpine/support/flags.h"
#include "ulpine/support/float_mode.h"
#include "ulpine/support/integers.h"

namespace ulpine {
namespace {

using RangeBody = std::function<void(int64_t, int64_t)>;

// A thread is worth waking for this much work.
constexpr double kNanosecondsPerThread = 4000;
// Each share is claimed in this many pieces at most, which bounds the wait for the last thread.
constexpr int64_t kPiecesPerShare = 16;
constexpr double kNanosecondsPerPiece = 2000;

// A child of fork has none of its parent's threads, and may inherit locks that they held.
std::atomic<bool> lost_threads_in_fork = false;

thread_local int64_t sharing_callers = 1;

// Linux may wake a worker on the CPU of the thread that woke it while another is idle, and in
// virtual machines it was seen to leave the two there for half a second, at half speed.
void leave_cpu(int cpu) {
  cpu_set_t allowed;
  if (sched_getcpu() != cpu || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(cpu, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}

class Workers {
 public:
  Workers() : arena_(thread_count()) {
    // oneTBB makes no more threads than CPUs unless told to. A lower limit would bind the rest of
    // the process too.
    if (thread_count() > tbb::info::default_concurrency()) {
      limit_.emplace(tbb::global_control::max_allowed_parallelism, thread_count());
    }
    pthread_atfork(nullptr, nullptr, [] { lost_threads_in_fork = true; });
  }

  // Runs `work` on this thread and on up to `helpers` others.
  void run(int64_t helpers, const std::function<void()>& work) {
    arena_.execute([&] {
      tbb::task_group group;
      const auto help = [&, caller = pthread_self(), cpu = sched_getcpu()] {
        if (!limit_ && pthread_self() != caller) leave_cpu(cpu);
        work();
      };
      for (int64_t i = 0; i < helpers; ++i) group.run(help);
      group.run_and_wait([&] { work(); });
    });
  }

 private:
  std::optional<tbb::global_control> limit_;
  tbb::task_arena arena_;
};

// Never destroyed, because other threads may still be running programs when the process exits.
Workers& workers() {
  static Workers& instance = *new Workers;
  return instance;
}

// Each thread starts on the same share of a job every time, and so finds its data in its own cache.
// Then it takes what is left of the others, so a thread that comes late or never holds up nobody.
class SharedJob {
 public:
  SharedJob(int64_t units, int64_t threads, double nanoseconds) : shares_(threads) {
    const double pieces =
        std::clamp<double>(nanoseconds / kNanosecondsPerPiece, threads, kPiecesPerShare * threads);
    piece_ = ceil_div(units, static_cast<int64_t>(pieces) / threads * threads);
    for (int64_t i = 0; i < threads; ++i) {
      shares_[i].next = i == 0 ? 0 : shares_[i - 1].end;
      shares_[i].end = shares_[i].next + units / threads + (i < units % threads ? 1 : 0);
    }
  }

  void work(int thread, const RangeBody& body) {
    for (size_t i = 0; i < shares_.size(); ++i) {
      Share& share = shares_[(thread + i) % shares_.size()];
      for (int64_t begin = 0; (begin = share.next.fetch_add(piece_)) < share.end;) {
        body(begin, std::min(begin + piece_, share.end));
      }
    }
  }

 private:
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };

  std::vector<Share> shares_;
  int64_t piece_;
};

}  // namespace

int thread_count() {
  static const int count = [] {
    const int allowed = tbb::info::default_concurrency();  // Respects the affinity mask.
    return flags().threads.value_or(std::min(allowed, cpu_quota().value_or(allowed)));
  }();
  return lost_threads_in_fork ? 1 : count;
}

ThreadShare::ThreadShare(int64_t callers)
    : outer_callers_(std::exchange(sharing_callers, callers)) {}

ThreadShare::~ThreadShare() { sharing_callers = outer_callers_; }

bool is_worth_threads(int64_t units, double nanoseconds) {
  return units > 1 && nanoseconds >= 2 * kNanosecondsPerThread;
}

void parallel_for(int64_t units, double nanoseconds, const RangeBody& body) {
  if (!is_worth_threads(units, nanoseconds) || thread_count() < 2 * sharing_callers) {
    const DefaultFloatMode mode;
    if (units > 0) body(0, units);
    return;
  }
  const double useful = std::min<double>(units, nanoseconds / kNanosecondsPerThread);
  const int64_t own_threads = thread_count() / sharing_callers;
  const auto threads = static_cast<int64_t>(std::min<double>(own_threads, useful));
  SharedJob job(units, threads, nanoseconds);
  workers().run(threads - 1, [&] {
    const DefaultFloatMode mode;
    job.work(tbb::this_task_arena::current_thread_index(), body);
  });
}

void copy_memory(const void* from, void* to, int64_t bytes) {
  constexpr int64_t kUnitBytes = 4096, kBytesPerNanosecond = 32;
  const auto copy_units = [&](int64_t begin, int64_t end) {
    const int64_t offset = begin * kUnitBytes;
    std::memcpy(static_cast<std::byte*>(to) + offset, static_cast<const std::byte*>(from) + offset,
                std::min(end * kUnitBytes, bytes) - offset);
  };
  const int64_t units = ceil_div(bytes, kUnitBytes);
  const double nanoseconds = static_cast<double>(bytes) / kBytesPerNanosecond;
  if (is_worth_threads(units, nanoseconds)) {
    parallel_for(units, nanoseconds, std::cref(copy_units));
  } else if (bytes > 0) {
    copy_units(0, units);
  }
}

}  // namespace ulpine
