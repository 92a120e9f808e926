#include "ulpine/runtime/kernel_cache.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

#include "ulpine/kernel/builder.h"
#include "ulpine/runtime/disk_cache.h"

namespace ulpine {
namespace {

namespace fs = std::filesystem;

// Writes `number`, which it reads from a table of the given size.
kernel::Kernel writing(int64_t number, int64_t table_words = 1) {
  kernel::Builder builder(host_machine());
  const std::vector<int64_t> words(table_words, number);
  const kernel::Value table = builder.table(std::as_bytes(std::span(words)));
  builder.store(builder.buffer(0),
                builder.gather(kernel::Scalar::i64, table, builder.begin(), kernel::Memory::fixed));
  return builder.finish();
}

int64_t written_by(const LoadedKernel& kernel) {
  int64_t number = -1;
  void* buffer = &number;
  kernel.function()(&buffer, 0, 1, nullptr);
  return number;
}

TEST(KernelCache, SharesEqualKernelsOnly) {
  const std::array kernels = {writing(1), writing(2, 9), writing(1), writing(3)};
  const auto loaded = load_kernels(std::array{&kernels[0], &kernels[1], &kernels[2], &kernels[3]});
  EXPECT_EQ(loaded[0], loaded[2]);
  EXPECT_EQ(loaded[1], load_kernel(writing(2, 9)));
  EXPECT_EQ(written_by(*loaded[0]), 1);
  EXPECT_EQ(written_by(*loaded[1]), 2);
  EXPECT_EQ(written_by(*loaded[3]), 3);
}

TEST(KernelCache, ForgetsWhatIsNotUsed) {
  const std::weak_ptr<const LoadedKernel> idle = load_kernel(writing(-1));
  const std::weak_ptr<const LoadedKernel> busy = load_kernel(writing(-2));
  const auto held = load_kernel(writing(-3));
  for (int i = 0; i < 24; ++i) {
    load_kernel(writing(i, 1 << 15));
    load_kernel(writing(-2));
  }
  EXPECT_TRUE(idle.expired());
  EXPECT_FALSE(busy.expired());
  EXPECT_EQ(written_by(*held), -3);
}

class DiskCacheTest : public testing::Test {
 protected:
  static constexpr int64_t kCapacity = 1 << 20;

  void TearDown() override { fs::remove_all(folder); }

  std::vector<fs::path> files() const {
    std::vector<fs::path> paths;
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
      if (entry.is_regular_file()) paths.push_back(entry.path());
    }
    return paths;
  }

  const fs::path folder = fs::path(testing::TempDir()) / fmt::format("disk-cache-{}", getpid());
  const DiskCache cache{folder / "nested", kCapacity};
  const Digest key = digest_of("key");
};

TEST_F(DiskCacheTest, KeepsEntriesForOtherProcessesOfTheUser) {
  EXPECT_EQ(cache.find(key), std::nullopt);
  cache.store(key, "contents");
  EXPECT_EQ(DiskCache(folder / "nested", kCapacity).find(key), "contents");
  EXPECT_EQ(cache.find(digest_of("another")), std::nullopt);
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    EXPECT_EQ(entry.status().permissions() & ~fs::perms::owner_all, fs::perms::none) << entry;
  }
}

TEST_F(DiskCacheTest, DamagedEntryIsAMissUntilRewritten) {
  const std::function<void(const fs::path&)> damages[] = {
      [](const fs::path& path) { fs::resize_file(path, 0); },
      [](const fs::path& path) { fs::resize_file(path, fs::file_size(path) - 1); },
      [](const fs::path& path) { std::fstream(path).seekp(-1, std::ios::end) << '!'; },
      [](const fs::path& path) { fs::permissions(path, fs::perms::all); }};
  cache.store(key, "contents");
  for (const auto& damage : damages) {
    damage(files().at(0));
    EXPECT_EQ(cache.find(key), std::nullopt);
    cache.store(key, "contents");
    EXPECT_EQ(cache.find(key), "contents");
  }
}

TEST_F(DiskCacheTest, UnusableFolderIsNoError) {
  std::ofstream(folder / "file") << "not a folder";
  fs::permissions(folder / "nested/kernels", fs::perms::all);
  for (const fs::path& unusable : {folder / "file", folder / "nested", fs::path()}) {
    const DiskCache none(unusable, kCapacity);
    none.store(key, "contents");
    EXPECT_EQ(none.find(key), std::nullopt) << unusable;
  }
  EXPECT_EQ(files().size(), 1);
}

TEST_F(DiskCacheTest, StaysWithinItsCapacity) {
  for (int i = 0; i < 1000; ++i) cache.store(digest_of(std::to_string(i)), "a block's worth");
  EXPECT_EQ(files().size(), kCapacity / 4096);
}

TEST_F(DiskCacheTest, ReadersSeeWholeEntriesWhileOthersWrite) {
  const std::string contents(10000, 'x');
  cache.store(key, contents);
  const auto rewrite_and_read = [&] {
    for (int i = 0; i < 50; ++i) {
      cache.store(key, contents);
      EXPECT_EQ(cache.find(key), contents);
    }
  };
  const std::jthread other(rewrite_and_read);
  rewrite_and_read();
}

}  // namespace
}  // namespace ulpine
