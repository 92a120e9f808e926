#include "ulpine/api/cached.h"

#include <mutex>
#include <unordered_map>
#include <utility>

#include "ulpine/support/float_mode.h"

namespace ulpine {

// A search over formats may ask for any number of programs, so the cache starts afresh when full.
std::shared_ptr<Executable> compile_cached(const std::string& key,
                                           const std::function<Instruction*(Builder&)>& build) {
  constexpr size_t kMostCached = 256;
  static std::mutex mutex;
  static auto& cache = *new std::unordered_map<std::string, std::shared_ptr<Executable>>;
  if (const std::scoped_lock lock(mutex); cache.contains(key)) return cache[key];

  const DefaultFloatMode mode;
  auto module = std::make_unique<Module>();
  Computation& entry = *(module->entry = module->add_computation("main"));
  Builder builder(entry);
  entry.root = build(builder);
  std::shared_ptr<Executable> compiled = compile(std::move(module));

  const std::scoped_lock lock(mutex);
  if (cache.size() >= kMostCached) cache.clear();
  return cache[key] = std::move(compiled);
}

}  // namespace ulpine
