#include "ulpine/support/dump.h"

#include <filesystem>
#include <fstream>

#include "ulpine/support/error.h"

namespace ulpine {

void write_dump(const std::string& folder, const std::string& name, std::string_view contents) {
  const std::filesystem::path path = std::filesystem::path(folder) / name;
  std::error_code reported_by_the_write;
  std::filesystem::create_directories(folder, reported_by_the_write);
  std::ofstream file(path, std::ios::binary);
  file << contents << std::flush;
  if (!file) throw SystemError("ULPINE_DUMP_DIR: cannot write {}", path.string());
}

}  // namespace ulpine
