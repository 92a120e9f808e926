#include "ulpine/runtime/disk_cache.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include "ulpine/support/flags.h"
#include "ulpine/support/integers.h"

namespace ulpine {
namespace {

// Entries are spread over subfolders, so that trimming lists few of them at a time.
constexpr int64_t kShards = 32;
// A shard is trimmed about this many times while its capacity's worth is written.
constexpr int64_t kTrimsPerFill = 8;
constexpr size_t kChecksumBytes = 32;

// Entries become code, so nobody else may be able to change them.
bool is_private(const struct stat& status) {
  return status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

// Makes `folder` and its missing parents, and says whether it is the user's own.
bool make_private_folder(const std::filesystem::path& folder) {
  std::filesystem::path prefix;
  for (const auto& part : folder) mkdir((prefix /= part).c_str(), S_IRWXU);
  struct stat status = {};
  return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && is_private(status);
}

int64_t bytes_on_disk(int64_t size) { return round_up(size, 4096); }

// It covers the key too, so that a whole entry under another's name is a miss.
std::string entry_checksum(const Digest& key, std::string_view contents) {
  return to_string(digest_of(to_string(key) + to_string(digest_of(contents))));
}

// Empty if the file is missing, unreadable, too large or not the user's own.
std::string read_private_file(const std::string& path, int64_t max_bytes) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0) return {};
  std::string bytes;
  struct stat status = {};
  if (fstat(file, &status) == 0 && is_private(status) && status.st_size <= max_bytes) {
    bytes.resize(status.st_size);
    if (read(file, bytes.data(), bytes.size()) != status.st_size) bytes.clear();
  }
  close(file);
  return bytes;
}

// Readers see all of the file or none of it. Returns whether it could be created.
bool publish_file(const std::string& path, std::string_view bytes) {
  std::string temporary = path + ".XXXXXX";
  const int file = mkostemp(temporary.data(), O_CLOEXEC);
  if (file < 0) return false;
  const bool whole = write(file, bytes.data(), bytes.size()) == std::ssize(bytes);
  close(file);
  if (!whole || rename(temporary.c_str(), path.c_str()) != 0) unlink(temporary.c_str());
  return true;
}

void trim_shard(const std::string& shard, int64_t capacity) {
  struct Entry {
    time_t last_used;
    int64_t bytes;
    std::string path;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator file(shard, error), end; !error && file != end;
       file.increment(error)) {
    struct stat status = {};
    if (file->path().extension() == ".kernel" || file->path().stem().extension() == ".kernel") {
      if (lstat(file->path().c_str(), &status) != 0) continue;
      entries.push_back({std::max(status.st_atime, status.st_mtime), bytes_on_disk(status.st_size),
                         file->path()});
    }
  }
  std::ranges::sort(entries, std::greater(), &Entry::last_used);
  for (const Entry& entry : entries) {
    capacity -= entry.bytes;
    if (capacity < 0) unlink(entry.path.c_str());
  }
}

}  // namespace

std::string default_cache_folder() {
  if (const std::optional<std::string>& folder = flags().cache_dir) return *folder;
  const auto is_absolute = [](const char* path) { return path != nullptr && path[0] == '/'; };
  const char* caches = std::getenv("XDG_CACHE_HOME");
  if (is_absolute(caches)) return fmt::format("{}/ulpine", caches);
  const char* home = std::getenv("HOME");
  return is_absolute(home) ? fmt::format("{}/.cache/ulpine", home) : "";
}

DiskCache::DiskCache(const std::string& folder, int64_t capacity)
    : shard_capacity_(capacity / kShards) {
  if (folder.empty()) return;
  std::error_code error;
  const std::filesystem::path root = std::filesystem::absolute(folder, error) / "kernels";
  if (!error && make_private_folder(root)) root_ = root;
}

std::string DiskCache::shard_of(const Digest& key) const {
  return fmt::format("{}/{:02}", root_, key.high % kShards);
}

std::optional<std::string> DiskCache::find(const Digest& key) const {
  if (root_.empty()) return std::nullopt;
  const std::string entry = read_private_file(
      fmt::format("{}/{}.kernel", shard_of(key), to_string(key)), shard_capacity_);
  if (entry.size() < kChecksumBytes) return std::nullopt;
  std::string contents = entry.substr(kChecksumBytes);
  if (!entry.starts_with(entry_checksum(key, contents))) return std::nullopt;
  return contents;
}

void DiskCache::store(const Digest& key, std::string_view contents) const {
  const int64_t bytes = bytes_on_disk(std::ssize(contents) + int64_t{kChecksumBytes});
  if (root_.empty() || bytes > shard_capacity_) return;
  const std::string shard = shard_of(key);
  const std::string path = fmt::format("{}/{}.kernel", shard, to_string(key));
  const std::string entry = entry_checksum(key, contents).append(contents);
  if (!publish_file(path, entry) && make_private_folder(shard)) publish_file(path, entry);
  // The key serves as a die, so processes need no shared count of what they have written.
  if (static_cast<int64_t>(key.low % shard_capacity_) < bytes * kTrimsPerFill) {
    trim_shard(shard, shard_capacity_);
  }
}

}  // namespace ulpine
