// The libFuzzer target for the reader that ULPINE_READER names. An input may be refused, but only
// with an error that blames it.
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <map>

#include "ulpine/array/npy.h"
#include "ulpine/array/safetensors.h"
#include "ulpine/hlo/text.h"
#include "ulpine/hlo/verifier.h"
#include "ulpine/stablehlo/import.h"

namespace ulpine::fuzz {
namespace {

// A file that is read onto the heap, where ASan sees its end. A regular file would be mapped.
class Pipe {
 public:
  explicit Pipe(std::string_view bytes) {
    bytes = bytes.substr(0, 1 << 16);  // What a pipe holds.
    if (pipe(ends_.data()) != 0 || write(ends_[1], bytes.data(), bytes.size()) < 0) std::abort();
    close(ends_[1]);
  }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() { close(ends_[0]); }

  std::string path() const { return fmt::format("/dev/fd/{}", ends_[0]); }

 private:
  std::array<int, 2> ends_{};
};

// What is accepted must print as text that reads back the same.
void try_hlo(std::string_view text) {
  const std::string printed = to_string(*parse_hlo(text));
  try {
    if (to_string(*parse_hlo(printed)) != printed) throw Error("it reads back differently");
  } catch (const Error& error) {
    throw InternalError("{}\n{}", error.what(), printed);
  }
}

void try_npy(std::string_view bytes) {
  const auto types = named_array_types();
  read_npy(Pipe(bytes).path(), types[bytes.size() % types.size()]).row_major();
}

void try_safetensors(std::string_view bytes) {
  const SafetensorsReader reader(Pipe(bytes).path());
  for (const auto& [name, shape] : reader.shapes()) reader.read(name).clone();
}

void try_stablehlo(std::string_view bytes) { verify(*stablehlo::import_bytecode(bytes).module); }

auto chosen_reader() {
  const std::map<std::string_view, void (*)(std::string_view)> readers = {
      {"hlo", try_hlo},
      {"npy", try_npy},
      {"safetensors", try_safetensors},
      {"stablehlo", try_stablehlo}};
  const char* name = std::getenv("ULPINE_READER");
  return readers.at(name != nullptr ? name : "hlo");
}

}  // namespace
}  // namespace ulpine::fuzz

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const auto read = ulpine::fuzz::chosen_reader();
  try {
    read({reinterpret_cast<const char*>(data), size});
  } catch (const ulpine::InvalidInput&) {  // NOLINT(bugprone-empty-catch)
  } catch (const ulpine::Unsupported&) {   // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
