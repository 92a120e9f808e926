#include "ulpine/runtime/devices.h"

#include <pthread.h>

#include <atomic>
#include <exception>
#include <vector>

#include "ulpine/host/collectives.h"
#include "ulpine/runtime/bell.h"
#include "ulpine/runtime/threads.h"

namespace ulpine {
namespace {

// Devices wait for each other, so they cannot be tasks of the compute pool. These threads are kept
// for later runs, and are never destroyed.
class DeviceThread {
 public:
  DeviceThread() {
    std::thread([this] { serve(); }).detach();
  }

  void start(std::function<void()> job) {
    job_ = std::move(job);
    is_busy_ = true;
    bell_.ring();
  }

  bool wait_briefly() {
    return bell_.wait_briefly([&] { return !is_busy_; });
  }

 private:
  [[noreturn]] void serve() {
    while (true) {
      bell_.wait([&] { return is_busy_.load(); });
      job_();
      is_busy_ = false;
      bell_.ring();
    }
  }

  std::function<void()> job_;
  std::atomic<bool> is_busy_ = false;
  Bell bell_;
};

// Lends idle threads to one run. The next run gets the same ones, and so finds each device's
// data in the same thread's cache.
class BorrowedThreads {
 public:
  explicit BorrowedThreads(size_t count) {
    const std::scoped_lock lock(idle()->mutex);
    std::vector<DeviceThread*>& spare = idle()->threads;
    while (spare.size() < count) spare.push_back(new DeviceThread);
    threads_.assign(spare.end() - static_cast<ptrdiff_t>(count), spare.end());
    spare.resize(spare.size() - count);
  }

  ~BorrowedThreads() {
    const std::scoped_lock lock(idle()->mutex);
    idle()->threads.insert(idle()->threads.end(), threads_.begin(), threads_.end());
  }

  const std::vector<DeviceThread*>& threads() const { return threads_; }

 private:
  struct Idle {
    std::mutex mutex;
    std::vector<DeviceThread*> threads;
  };

  // A child of fork has none of its parent's threads, so it starts afresh.
  static Idle*& idle() {
    static Idle* instance = [] {
      pthread_atfork(nullptr, nullptr, [] { idle() = new Idle; });
      return new Idle;
    }();
    return instance;
  }

  std::vector<DeviceThread*> threads_;
};

// Keeps the first failure of a run. The later ones only follow from it.
class FirstFailure {
 public:
  explicit FirstFailure(Transport& transport) : transport_(transport) {}

  template <typename Action>
  void guard(Action action) {
    try {
      action();
    } catch (const std::exception& error) {
      if (has_failed_.exchange(true)) return;
      failure_ = std::current_exception();
      transport_.abandon(error.what());
    }
  }

  void stop_if_failed() const {
    if (has_failed_) throw InternalError("another device has failed");
  }

  // Only after all the devices have returned.
  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  Transport& transport_;
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr failure_;
};

}  // namespace

void run_on_devices(std::span<const int64_t> devices, Transport& transport,
                    const std::function<void()>& check_interrupt, const DeviceBody& body) {
  FirstFailure failure(transport);
  const auto check = [&](int64_t position) {
    failure.stop_if_failed();
    if (position == 0 && check_interrupt) check_interrupt();
  };
  const auto run_device = [&](int64_t position) {
    const DeviceScope scope(devices[position], transport);
    const ThreadShare share(std::ssize(devices));
    failure.guard([&] { body(position, [&check, position] { check(position); }); });
    transport.finish(devices[position]);
  };

  const BorrowedThreads others(devices.size() - 1);
  for (int64_t position = 1; position < std::ssize(devices); ++position) {
    others.threads()[position - 1]->start([&run_device, position] { run_device(position); });
  }
  run_device(0);
  for (DeviceThread* thread : others.threads()) {
    while (!thread->wait_briefly()) failure.guard([&] { check(0); });
  }
  failure.rethrow();
}

}  // namespace ulpine
