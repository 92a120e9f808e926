#include "ulpine/runtime/kernel_cache.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <utility>

#include "ulpine/codegen/lower.h"
#include "ulpine/runtime/digest.h"
#include "ulpine/runtime/disk_cache.h"
#include "ulpine/runtime/threads.h"
#include "ulpine/support/dump.h"
#include "ulpine/support/flags.h"
#include "ulpine/support/integers.h"

namespace ulpine {
namespace {

using SharedKernel = std::shared_ptr<const LoadedKernel>;

constexpr int64_t kDiskCacheBytes = 256 << 20;
constexpr int64_t kGenerationBytes = 2 << 20;
constexpr double kNanosecondsPerCompile = 1e6;

// Stands for everything that the kernel's machine code depends on.
Digest kernel_key(const kernel::Kernel& kernel) {
  static const std::string compiler = compiler_identity();
  std::string bytes = compiler;
  const auto append = [&](const auto* values, size_t count) {
    bytes.append(reinterpret_cast<const char*>(values), count * sizeof(*values));
  };
  for (const kernel::Node& node : kernel.nodes) {
    const std::array head = {static_cast<int>(node.opcode), static_cast<int>(node.type.scalar),
                             node.type.lanes, static_cast<int>(node.data.size())};
    append(head.data(), head.size());
    append(node.operands.data(), node.operands.size());
    append(node.data.data(), node.data.size());
  }
  return digest_of(bytes);
}

// The kernels used lately, in two generations: when the young one fills, the old one is forgotten.
// A program keeps its own kernels alive.
class RecentKernels {
 public:
  SharedKernel find(const Digest& key) {
    const std::lock_guard lock(mutex_);
    if (const auto found = young_.find(key); found != young_.end()) return found->second;
    const auto old = old_.extract(key);
    if (old.empty()) return nullptr;
    add_young(key, old.mapped());
    return old.mapped();
  }

  void add(const Digest& key, const SharedKernel& kernel) {
    const std::lock_guard lock(mutex_);
    add_young(key, kernel);
  }

 private:
  void add_young(const Digest& key, const SharedKernel& kernel) {
    if (young_bytes_ >= kGenerationBytes) {
      old_ = std::exchange(young_, {});
      young_bytes_ = 0;
    }
    if (young_.emplace(key, kernel).second) young_bytes_ += kernel->bytes();
  }

  std::mutex mutex_;
  std::map<Digest, SharedKernel> young_, old_;
  int64_t young_bytes_ = 0;
};

struct KernelCaches {
  RecentKernels memory;
  DiskCache disk{default_cache_folder(), kDiskCacheBytes};
};

// Never destroyed, because other threads may still be compiling when the process exits.
KernelCaches& kernel_caches() {
  static KernelCaches& instance = *new KernelCaches;
  return instance;
}

void dump_kernel(const Digest& key, const kernel::Kernel& kernel, std::string_view object,
                 const LoadedKernel& loaded) {
  const std::string name = "kernel-" + to_string(key).substr(0, 12);
  write_dump(flags().dump_dir, name + ".txt", to_string(kernel));
  write_dump(flags().dump_dir, name + ".ll",
             codegen::lower_to_text(kernel, codegen::host_target()));
  write_dump(flags().dump_dir, name + ".o", object);
  // A line of the symbol map that perf reads.
  const auto address = reinterpret_cast<uintptr_t>(loaded.function());
  write_dump(flags().dump_dir, name + ".map",
             fmt::format("{:x} {:x} {}\n", address, object.size(), name));
}

SharedKernel read_or_compile(const Digest& key, const kernel::Kernel& kernel) {
  KernelCaches& caches = kernel_caches();
  std::optional<std::string> object = caches.disk.find(key);
  if (!object) {
    object = compile_kernel(kernel);
    caches.disk.store(key, *object);
  }
  auto loaded = std::make_shared<const LoadedKernel>(*object);
  if (!flags().dump_dir.empty()) dump_kernel(key, kernel, *object, *loaded);
  caches.memory.add(key, loaded);
  return loaded;
}

}  // namespace

std::vector<SharedKernel> load_kernels(std::span<const kernel::Kernel* const> kernels) {
  std::vector<Digest> keys;
  std::map<Digest, SharedKernel> distinct;
  std::vector<size_t> missing;
  for (size_t i = 0; i < kernels.size(); ++i) {
    const Digest& key = keys.emplace_back(kernel_key(*kernels[i]));
    if (distinct.contains(key)) continue;
    distinct[key] = kernel_caches().memory.find(key);
    if (distinct[key] == nullptr) missing.push_back(i);
  }

  // Largest first, so that the threads finish together.
  std::ranges::sort(missing, std::greater(), [&](size_t i) { return kernels[i]->nodes.size(); });
  std::atomic<size_t> next = 0;
  const int64_t count = std::ssize(missing);
  parallel_for(count, static_cast<double>(count) * kNanosecondsPerCompile, [&](int64_t, int64_t) {
    for (size_t turn = 0; (turn = next++) < missing.size();) {
      const size_t i = missing[turn];
      distinct.at(keys[i]) = read_or_compile(keys[i], *kernels[i]);
    }
  });

  std::vector<SharedKernel> loaded;
  loaded.reserve(keys.size());
  for (const Digest& key : keys) loaded.push_back(distinct.at(key));
  return loaded;
}

SharedKernel load_kernel(const kernel::Kernel& kernel) {
  return load_kernels(std::array{&kernel}).front();
}

}  // namespace ulpine
