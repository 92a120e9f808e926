// The ULPINE_* environment variables, all read in one place.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace ulpine {

// Each field comes from the variable of its name: `threads` from ULPINE_THREADS.
struct Flags {
  std::string backend = "cpu";  // What runs the programs that JAX sends.
  std::optional<int> threads;
  int devices = 1;
  std::optional<int> vector_bits;
  std::optional<std::string> cache_dir;  // Set but empty: no disk cache.
  std::string dump_dir;                  // Empty: no dumps.
  std::vector<std::string> disable_passes;
  bool time_passes = false;
  bool verify = false;
  bool guard_pages = false;
};

// The process's flags, read on first use. Throws InvalidInput, naming the variable, on a bad value.
const Flags& flags();

// Reads flags through `lookup`, which returns null for a variable that is not set.
Flags read_flags(const std::function<const char*(const char*)>& lookup);

}  // namespace ulpine
