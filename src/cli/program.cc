#include "cli/commands.h"
#include "ulpine/array/file.h"
#include "ulpine/hlo/text.h"

namespace ulpine::cli {

std::unique_ptr<Module> read_program(const std::string& path) {
  const bool is_piped = path == "-";
  const Literal bytes = map_file(is_piped ? "/dev/stdin" : path);
  return parse_hlo(chars_of(bytes), is_piped ? "<stdin>" : path);
}

}  // namespace ulpine::cli
