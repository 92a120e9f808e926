#include "ulpine/runtime/arena.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "ulpine/runtime/buffer_pool.h"

namespace ulpine {
namespace {

// The first and last moment at which each buffer needs its memory.
class Lifetimes {
 public:
  struct Span {
    int64_t first = std::numeric_limits<int64_t>::max(), last = -1;
  };

  Lifetimes(const Steps& steps, size_t buffers) : spans_(buffers) { scan(steps); }

  const Span& of(BufferId buffer) const { return spans_[buffer]; }

 private:
  void touch(const Step& step) {
    ++now_;
    for (const BufferId buffer : joined(step.reads, step.writes)) {
      spans_[buffer] = {std::min(spans_[buffer].first, now_), now_};
      touched_.push_back(buffer);
    }
  }

  void scan(const Steps& steps) {
    for (const Step& step : steps) {
      const size_t mark = touched_.size();
      touch(step);
      const int64_t start = now_;
      for (const Steps& region : step.regions) scan(region);
      if (!step.is<LoopStep>()) continue;
      // What was in use when the loop began is needed again on every turn.
      ++now_;
      for (size_t i = mark; i < touched_.size(); ++i) {
        if (spans_[touched_[i]].first <= start) spans_[touched_[i]].last = now_;
      }
    }
  }

  std::vector<Span> spans_;
  BufferIds touched_;
  int64_t now_ = 0;
};

// Takes the smallest hole that fits and, among equals, the newest, which is likeliest to be cached.
class HoleAllocator {
 public:
  int64_t size() const { return size_; }

  int64_t allocate(int64_t bytes) {
    const auto fit = by_size_.lower_bound({bytes, std::numeric_limits<int64_t>::min(), 0});
    if (fit != by_size_.end()) {
      const Hole hole = remove(*fit);
      if (hole.bytes > bytes) insert({hole.bytes - bytes, hole.age, hole.offset + bytes});
      return hole.offset;
    }
    const int64_t offset = size_ - remove_hole_ending_at(size_);
    if (__builtin_add_overflow(offset, bytes, &size_)) {
      throw SystemError("the program needs more temporary memory than any machine has");
    }
    return offset;
  }

  void release(int64_t offset, int64_t bytes) {
    const auto next = by_offset_.find(offset + bytes);
    if (next != by_offset_.end()) bytes += remove(next->second).bytes;
    const int64_t before = remove_hole_ending_at(offset);
    insert({before + bytes, --newest_age_, offset - before});
  }

 private:
  struct Hole {
    int64_t bytes, age, offset;
    auto operator<=>(const Hole&) const = default;
  };

  void insert(const Hole& hole) {
    by_size_.insert(hole);
    by_offset_.emplace(hole.offset, hole);
  }

  Hole remove(Hole hole) {
    by_size_.erase(hole);
    by_offset_.erase(hole.offset);
    return hole;
  }

  // Returns its size, or 0 if there is none.
  int64_t remove_hole_ending_at(int64_t end) {
    const auto next = by_offset_.lower_bound(end);
    if (next == by_offset_.begin()) return 0;
    const Hole& hole = std::prev(next)->second;
    return hole.offset + hole.bytes == end ? remove(hole).bytes : 0;
  }

  std::set<Hole> by_size_;
  std::map<int64_t, Hole> by_offset_;
  int64_t size_ = 0, newest_age_ = 0;
};

// Large neighbours are kept from starting at the same place in a page; see kStagger.
int64_t slot_bytes(int64_t bytes) {
  return bytes < 8 * kAliasPeriod ? round_up(bytes, kCacheLine)
                                  : round_up(bytes, kAliasPeriod) + kStagger;
}

}  // namespace

Arena plan_arena(const Program& program) {
  std::vector<bool> is_temporary(program.buffers.size(), true);
  for (const BufferId buffer : joined(program.arguments, program.results)) {
    is_temporary[buffer] = false;
  }
  return plan_arena(program, program.steps, is_temporary);
}

Arena plan_arena(const Program& program, const Steps& steps, const std::vector<bool>& chosen) {
  // At one moment buffers start before others end, and the large ones choose first.
  struct Event {
    int64_t time;
    bool ends;
    int64_t minus_bytes;
    BufferId buffer;
    auto operator<=>(const Event&) const = default;
  };
  std::vector<Event> events;
  const Lifetimes lifetimes(steps, program.buffers.size());
  for (BufferId id = 0; id < std::ssize(program.buffers); ++id) {
    const auto [first, last] = lifetimes.of(id);
    if (!chosen[id] || program.buffers[id].read_only || last < first) continue;
    const int64_t bytes = slot_bytes(program.buffers[id].bytes);
    events.insert(events.end(), {{first, false, -bytes, id}, {last, true, -bytes, id}});
  }
  std::ranges::sort(events);

  Arena arena;
  HoleAllocator allocator;
  std::vector<int64_t> offsets(program.buffers.size());
  for (const Event& event : events) {
    if (event.ends) {
      allocator.release(offsets[event.buffer], -event.minus_bytes);
    } else {
      offsets[event.buffer] = allocator.allocate(-event.minus_bytes);
      arena.slots.push_back({event.buffer, offsets[event.buffer]});
    }
  }
  arena.bytes = allocator.size();
  return arena;
}

}  // namespace ulpine
