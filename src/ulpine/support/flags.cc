#include "ulpine/support/flags.h"

#include <bit>
#include <charconv>
#include <cstdlib>
#include <sstream>
#include <string_view>

#include "ulpine/support/error.h"

namespace ulpine {
namespace {

// An empty variable counts as unset, except for `text`.
class FlagReader {
 public:
  explicit FlagReader(const std::function<const char*(const char*)>& lookup) : lookup_(lookup) {}

  std::optional<std::string> text(const char* name) const {
    const char* value = lookup_(name);
    return value ? std::optional<std::string>(value) : std::nullopt;
  }

  std::optional<int> integer(const char* name, int least, int most) const {
    const std::string value = text(name).value_or("");
    if (value.empty()) return std::nullopt;
    int number = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
    if (error != std::errc{} || *end != '\0' || number < least || number > most) {
      throw InvalidInput("{} must be a whole number from {} to {}, but is '{}'", name, least, most,
                         value);
    }
    return number;
  }

  std::optional<int> power_of_two(const char* name, int least, int most) const {
    const std::optional<int> number = integer(name, least, most);
    if (number && !std::has_single_bit(static_cast<unsigned>(*number))) {
      throw InvalidInput("{} must be a power of two, but is {}", name, *number);
    }
    return number;
  }

  bool boolean(const char* name) const {
    const std::string value = text(name).value_or("");
    if (value == "1" || value == "true") return true;
    if (value.empty() || value == "0" || value == "false") return false;
    throw InvalidInput("{} must be 0, 1, false or true, but is '{}'", name, value);
  }

  std::vector<std::string> list(const char* name) const {
    std::vector<std::string> items;
    std::istringstream stream(text(name).value_or(""));
    for (std::string item; std::getline(stream >> std::ws, item, ',');) {
      if (!item.empty()) items.push_back(item);
    }
    return items;
  }

 private:
  const std::function<const char*(const char*)>& lookup_;
};

}  // namespace

Flags read_flags(const std::function<const char*(const char*)>& lookup) {
  const FlagReader read(lookup);
  const std::string backend = read.text("ULPINE_BACKEND").value_or("");
  return {.backend = backend.empty() ? "cpu" : backend,
          .threads = read.integer("ULPINE_THREADS", 1, 1024),
          .devices = read.integer("ULPINE_DEVICES", 1, 256).value_or(1),
          .vector_bits = read.power_of_two("ULPINE_VECTOR_BITS", 128, 512),
          .cache_dir = read.text("ULPINE_CACHE_DIR"),
          .dump_dir = read.text("ULPINE_DUMP_DIR").value_or(""),
          .disable_passes = read.list("ULPINE_DISABLE_PASSES"),
          .time_passes = read.boolean("ULPINE_TIME_PASSES"),
          .verify = read.boolean("ULPINE_VERIFY"),
          .guard_pages = read.boolean("ULPINE_GUARD_PAGES")};
}

const Flags& flags() {
  static const Flags process_flags = read_flags([](const char* name) { return std::getenv(name); });
  return process_flags;
}

}  // namespace ulpine
