// Files of array data. Failures throw SystemError with the path and the system's reason.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "ulpine/array/literal.h"

namespace ulpine {

// A file's bytes as a read-only u8 array. A regular file is mapped; a pipe is read to its end.
Literal map_file(const std::string& path);

// The bytes of an array, as characters.
inline std::string_view chars_of(const Literal& array) {
  return {reinterpret_cast<const char*>(array.data()), static_cast<size_t>(array.nbytes())};
}

// A file that takes the place of `path` all at once, on commit(), or else leaves no trace. It keeps
// the permissions of the file that it replaces, and follows symbolic links.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(int64_t offset, std::string_view bytes);
  void commit();

 private:
  std::string path_;
  std::string temporary_path_;
  int descriptor_ = -1;
};

}  // namespace ulpine
