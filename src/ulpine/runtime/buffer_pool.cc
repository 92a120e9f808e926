#include "ulpine/runtime/buffer_pool.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <deque>
#include <mutex>
#include <utility>

#include "ulpine/support/error.h"
#include "ulpine/support/flags.h"
#include "ulpine/support/integers.h"

namespace ulpine {
namespace {

constexpr int64_t kHugePage = 2 << 20;
// Below this, malloc reuses memory well and is quicker than a lock.
constexpr int64_t kSmallestPooled = 32 << 10;
// Idle memory may reach the most that was ever in use at once, within these bounds.
constexpr int64_t kLowestCap = int64_t{64} << 20, kHighestCap = int64_t{2} << 30;

std::byte* align_pointer(void* pointer, int64_t alignment) {
  const uintptr_t padding = -reinterpret_cast<uintptr_t>(pointer) % alignment;
  return static_cast<std::byte*>(pointer) + padding;
}

SystemError allocation_failure(int64_t bytes) {
  return SystemError("cannot allocate {} bytes: {}", bytes, std::strerror(errno));
}

// Eight sizes for each power of two, so that near sizes share blocks and waste is small.
int64_t size_class(int64_t bytes) {
  return round_up(bytes, static_cast<int64_t>(std::bit_floor<uint64_t>(bytes) / 8));
}

class BlockPool {
 public:
  struct Block {
    void* mapping;
    int64_t mapped_bytes;
    std::byte* data;
    int64_t bytes;
  };

  // Never destroyed, because results may outlive everything else.
  static BlockPool& instance() {
    static BlockPool& pool = *new BlockPool;
    return pool;
  }

  Block take(int64_t bytes) {
    const std::lock_guard lock(mutex_);
    // The block that was used last is the likeliest to be in a cache.
    const auto found = std::ranges::find(idle_, size_class(bytes), &Block::bytes);
    const Block block = found == idle_.end() ? map(bytes) : reuse(found);
    used_bytes_ += block.bytes;
    cap_ = std::clamp(used_bytes_, cap_, kHighestCap);
    return block;
  }

  void give_back(const Block& block) {
    const std::lock_guard lock(mutex_);
    used_bytes_ -= block.bytes;
    idle_bytes_ += block.bytes;
    idle_.push_front(block);
    trim(cap_);
  }

  int64_t idle_bytes() {
    const std::lock_guard lock(mutex_);
    return idle_bytes_;
  }

 private:
  BlockPool() {
    const auto unlock = [] { instance().mutex_.unlock(); };
    pthread_atfork([] { instance().mutex_.lock(); }, unlock, unlock);
  }

  Block reuse(const std::deque<Block>::iterator& position) {
    const Block block = *position;
    idle_.erase(position);
    idle_bytes_ -= block.bytes;
    return block;
  }

  Block map(int64_t wanted) {
    const int64_t bytes = size_class(wanted);
    const int64_t alignment = bytes >= kHugePage ? kHugePage : kAliasPeriod;
    const int64_t mapped_bytes = bytes + alignment + kAliasPeriod;
    void* mapping = nullptr;
    while ((mapping = mmap(nullptr, mapped_bytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) == MAP_FAILED) {
      if (idle_.empty()) throw allocation_failure(wanted);
      trim(0);
    }
    std::byte* start = align_pointer(mapping, alignment);
    if (alignment == kHugePage) madvise(start, bytes, MADV_HUGEPAGE);
    stagger_ = (stagger_ + kStagger) % kAliasPeriod;
    return {mapping, mapped_bytes, start + stagger_, bytes};
  }

  void trim(int64_t limit) {
    for (; idle_bytes_ > limit; idle_.pop_back()) {
      idle_bytes_ -= idle_.back().bytes;
      munmap(idle_.back().mapping, idle_.back().mapped_bytes);
    }
  }

  std::mutex mutex_;
  std::deque<Block> idle_;  // The most recently used first.
  int64_t idle_bytes_ = 0, used_bytes_ = 0, cap_ = kLowestCap, stagger_ = 0;
};

// Sanitizers cannot see generated code, but a page that may not be touched stops it. The memory is
// filled with a pattern, so that reading what was never written gives a wrong result every time.
std::shared_ptr<void> allocate_guarded(int64_t bytes) {
  const int64_t page = sysconf(_SC_PAGESIZE), open_bytes = round_up(bytes, page);
  const int64_t mapped_bytes = open_bytes + 2 * page;
  void* mapping = mmap(nullptr, mapped_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw allocation_failure(bytes);
  std::shared_ptr<void> owner(mapping, [=](void* pages) { munmap(pages, mapped_bytes); });
  std::byte* open = static_cast<std::byte*>(mapping) + page;
  if (mprotect(open, open_bytes, PROT_READ | PROT_WRITE) != 0) throw allocation_failure(bytes);
  std::memset(open, 0xa5, open_bytes);
  return {std::move(owner), open + open_bytes - bytes};
}

}  // namespace

std::shared_ptr<void> allocate_buffer(int64_t bytes) {
  if (flags().guard_pages) return allocate_guarded(bytes);
  if (bytes < kSmallestPooled) {
    auto owner = std::make_shared_for_overwrite<std::byte[]>(bytes + kCacheLine);
    std::byte* data = align_pointer(owner.get(), kCacheLine);
    return {std::move(owner), data};
  }
  const BlockPool::Block block = BlockPool::instance().take(bytes);
  return {block.data, [block](void*) { BlockPool::instance().give_back(block); }};
}

Literal allocate_literal(const Shape& shape) {
  if (!shape.is_array()) return {};
  const int64_t bytes = shape.nbytes();
  std::shared_ptr<void> memory = allocate_buffer(bytes);
  auto* data = static_cast<std::byte*>(memory.get());
  if (shape.type().is_sub_byte() && bytes > 0) data[bytes - 1] = {};
  return Literal::view(shape, data, std::move(memory));
}

int64_t idle_buffer_bytes() { return BlockPool::instance().idle_bytes(); }

}  // namespace ulpine
