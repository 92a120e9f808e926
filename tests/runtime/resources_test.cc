// The threads and the buffer pool.
#include <gtest/gtest.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <cstdlib>
#include <fstream>
#include <thread>
#include <vector>

#include "ulpine/runtime/buffer_pool.h"
#include "ulpine/runtime/cpu_quota.h"
#include "ulpine/runtime/threads.h"
#include "ulpine/support/error.h"

namespace ulpine {
namespace {

constexpr double kLongJob = 1e7;

bool covers_each_unit_once(int64_t units, double nanoseconds = kLongJob) {
  std::vector<std::atomic<int>> visits(units);
  parallel_for(units, nanoseconds, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) ++visits.at(i);
  });
  return std::count(visits.begin(), visits.end(), 1) == units;
}

// Flags are read once, so a test of one needs a new process.
class NewProcess : public testing::Test {
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

TEST(Threads, CoverEachUnitOnceForManyCallers) {
  std::vector<std::jthread> callers;
  for (const double nanoseconds : {0.0, 9e3, 5e4, 1e30}) {
    callers.emplace_back([=] {
      for (int64_t units = 0; units < 300; ++units) {
        EXPECT_TRUE(covers_each_unit_once(units, nanoseconds)) << units;
      }
    });
  }
}

TEST(Threads, NestUseTheDefaultModeAndPassOnErrors) {
  std::fesetround(FE_UPWARD);
  parallel_for(8, kLongJob, [](int64_t, int64_t) {
    EXPECT_EQ(std::fegetround(), FE_TONEAREST);
    EXPECT_TRUE(covers_each_unit_once(50));
  });
  std::fesetround(FE_TONEAREST);
  const auto fail_last = [](int64_t, int64_t end) {
    if (end == 64) throw InvalidInput("the last unit");
  };
  EXPECT_THROW(parallel_for(64, kLongJob, fail_last), InvalidInput);
}

TEST(Threads, AForkedChildWorksWhileItsParentIsBusy) {
  const auto work = [] { return covers_each_unit_once(99) && allocate_buffer(1 << 20); };
  ASSERT_TRUE(work());
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) work();
  });
  for (int i = 0; i < 20; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(20);
      std::_Exit(work() ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ASSERT_EQ(status, 0);
  }
}

// Each unit waits for all the others, so this ends only if five threads run at once.
TEST_F(NewProcess, UlpineThreadsSetsTheCount) {
  const auto meet = [] {
    setenv("ULPINE_THREADS", "5", 1);
    alarm(20);
    std::atomic<int> arrived = 0;
    parallel_for(5, kLongJob, [&](int64_t, int64_t) {
      for (++arrived; arrived < 5;) std::this_thread::yield();
    });
    std::_Exit(thread_count());
  };
  EXPECT_EXIT(meet(), testing::ExitedWithCode(5), "");
}

TEST_F(NewProcess, AffinityLimitsTheCount) {
  const auto count_on_one_cpu = [] {
    unsetenv("ULPINE_THREADS");
    cpu_set_t one = {};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    std::_Exit(thread_count());
  };
  EXPECT_EXIT(count_on_one_cpu(), testing::ExitedWithCode(1), "");
}

TEST(CpuQuota, IsTheTightestOnThePathInEitherVersion) {
  std::string root = testing::TempDir() + "cgroupXXXXXX";
  ASSERT_NE(mkdtemp(root.data()), nullptr);
  const std::vector<std::string> folders = {"/pod", "/pod/job", "/cpu"};
  const std::vector<std::pair<std::string, const char*>> files = {
      {"/cpu.max", "max 100000\n"},
      {"/pod/cpu.max", "250000 100000\n"},
      {"/pod/job/cpu.max", "800000 100000\n"},
      {"/cpu/cpu.cfs_quota_us", "50000\n"},
      {"/cpu/cpu.cfs_period_us", "100000\n"},
      {"/self", ""}};
  for (const std::string& folder : folders) mkdir((root + folder).c_str(), 0700);
  for (const auto& [name, text] : files) std::ofstream(root + name) << text;
  const auto quota_for = [&](const char* membership) {
    std::ofstream(root + "/self") << membership;
    return cpu_quota(root + "/self", root);
  };
  EXPECT_EQ(quota_for("0::/pod/job\n"), 3);
  EXPECT_EQ(quota_for("0::/\n"), std::nullopt);
  EXPECT_EQ(quota_for("4:cpu,cpuacct:/docker/unseen\n0::/\n"), 1);
  EXPECT_EQ(quota_for("3:cpuset:/\n"), std::nullopt);
  for (const auto& [name, text] : files) unlink((root + name).c_str());
  for (const char* folder : {"/pod/job", "/pod", "/cpu", ""}) rmdir((root + folder).c_str());
}

TEST(BufferPool, AlignsStaggersAndReuses) {
  const auto address = [](const auto& buffer) { return reinterpret_cast<uintptr_t>(buffer.get()); };
  for (const int64_t bytes : {0, 1, 100, 40'000, 5'000'000}) {
    EXPECT_EQ(address(allocate_buffer(bytes)) % 64, 0) << bytes;
  }
  const auto first = allocate_buffer(7 << 20);
  const uintptr_t second = address(allocate_buffer(7 << 20));
  EXPECT_NE(address(first) % 4096, second % 4096);
  EXPECT_EQ(address(allocate_buffer((7 << 20) - 100)), second);
}

TEST(BufferPool, KeepsNoMoreThanWasOnceInUse) {
  for (int64_t bytes = 1 << 20; bytes < 200 << 20; bytes += bytes / 8) allocate_buffer(bytes);
  EXPECT_GT(idle_buffer_bytes(), 100 << 20);
  EXPECT_LT(idle_buffer_bytes(), 256 << 20);
}

TEST_F(NewProcess, AGuardPageStopsAReadPastTheEnd) {
  const auto read_byte = [](int position) {
    setenv("ULPINE_GUARD_PAGES", "1", 1);
    std::_Exit(static_cast<volatile uint8_t*>(allocate_buffer(100).get())[position]);
  };
  EXPECT_EXIT(read_byte(99), testing::ExitedWithCode(0xa5), "");
  EXPECT_EXIT(read_byte(100), [](int status) { return WEXITSTATUS(status) != 0xa5 && status; }, "");
}

}  // namespace
}  // namespace ulpine
