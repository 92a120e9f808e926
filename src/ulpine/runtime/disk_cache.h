// Files found by the hash of what they were made from, shared by all of a user's processes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ulpine/runtime/digest.h"

namespace ulpine {

// ULPINE_CACHE_DIR, or else a folder in the user's cache folder. Empty if there is to be no cache.
std::string default_cache_folder();

// It never fails: what cannot be read or trusted is a miss, and what cannot be written is dropped.
// Any number of threads and processes may use one folder at once.
class DiskCache {
 public:
  // Holds nothing if `folder` is empty. The least recently used entries go once there are about
  // `capacity` bytes.
  DiskCache(const std::string& folder, int64_t capacity);

  std::optional<std::string> find(const Digest& key) const;
  void store(const Digest& key, std::string_view contents) const;

 private:
  std::string shard_of(const Digest& key) const;

  std::string root_;
  int64_t shard_capacity_;
};

}  // namespace ulpine
