#include "ulpine/array/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <random>
#include <system_error>
#include <utility>

#include "ulpine/support/error.h"

namespace ulpine {
namespace {

void check_call(bool succeeded, std::string_view action, const std::string& path) {
  if (succeeded) return;
  throw SystemError("cannot {} {}: {}", action, path, std::generic_category().message(errno));
}

Literal read_stream(std::FILE* file, const std::string& path) {
  auto bytes = std::make_shared<std::string>();
  std::array<char, 1 << 16> piece{};
  while (std::feof(file) == 0) {
    bytes->append(piece.data(), std::fread(piece.data(), 1, piece.size(), file));
    check_call(std::ferror(file) == 0, "read", path);
  }
  return Literal::view(Shape(U8, {std::ssize(*bytes)}), bytes->data(), bytes, true);
}

std::string follow_links(std::string path) {
  const std::unique_ptr<char, void (*)(void*)> real(realpath(path.c_str(), nullptr), std::free);
  return real ? real.get() : std::move(path);
}

}  // namespace

Literal map_file(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"),
                                                             std::fclose);
  struct stat status = {};
  check_call(file && fstat(fileno(file.get()), &status) == 0, "read", path);
  if (!S_ISREG(status.st_mode) || status.st_size == 0) return read_stream(file.get(), path);
  // Private and writable, because PyTorch ignores the read-only flag: a write must not crash.
  void* data = mmap(nullptr, status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE,
                    fileno(file.get()), 0);
  check_call(data != MAP_FAILED, "map", path);
  std::shared_ptr<void> owner(data, [size = status.st_size](void* start) { munmap(start, size); });
  return Literal::view(Shape(U8, {status.st_size}), data, std::move(owner), true);
}

AtomicFile::AtomicFile(std::string path) : path_(follow_links(std::move(path))) {
  struct stat replaced = {};
  const bool replaces = stat(path_.c_str(), &replaced) == 0;
  if (replaces && !S_ISREG(replaced.st_mode)) {
    throw SystemError("cannot write {}: it is not a regular file", path_);
  }
  const std::string folder = path_.substr(0, path_.rfind('/') + 1);
  temporary_path_ = fmt::format("{}.ulpine-{:08x}.tmp", folder, std::random_device()());
  const mode_t mode = replaces ? replaced.st_mode & 0777 : 0666;
  descriptor_ = open(temporary_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  check_call(descriptor_ >= 0, "write", path_);
  if (replaces) fchmod(descriptor_, mode);  // Undoes the umask, where the file system can.
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (!temporary_path_.empty()) unlink(temporary_path_.c_str());
}

void AtomicFile::write(int64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), offset);
    if (written < 0 && errno == EINTR) continue;
    check_call(written >= 0, "write", path_);
    bytes.remove_prefix(written);
    offset += written;
  }
}

void AtomicFile::commit() {
  check_call(fsync(descriptor_) == 0 && std::rename(temporary_path_.c_str(), path_.c_str()) == 0,
             "write", path_);
  temporary_path_.clear();
}

}  // namespace ulpine
