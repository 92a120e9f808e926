#include "ulpine/runtime/liveness.h"

#include <algorithm>
#include <optional>
#include <set>

namespace ulpine {
namespace {

// Walks the program backward. The work for a region is in proportion to what the region touches,
// not to all that is live around it.
class LivenessScan {
 public:
  explicit LivenessScan(size_t buffers) : live_until_(buffers) {
    result_.intervals.resize(buffers);
  }

  Liveness run(Program& program) && {
    read(program.results, earlier());
    scan(program.steps);
    write(program.arguments, earlier());
    return std::move(result_);
  }

 private:
  Position earlier() { return --now_; }
  bool is_live(BufferId buffer) const { return live_until_[buffer].has_value(); }

  void read(const BufferIds& buffers, Position position) {
    for (const BufferId buffer : buffers) {
      if (is_live(buffer) || buffer == kEmptyBuffer) continue;
      live_until_[buffer] = position;
      flips_.push_back(buffer);
    }
  }

  void write(const BufferIds& buffers, Position position) {
    for (const BufferId buffer : buffers) {
      result_.intervals[buffer].add(position, live_until_[buffer].value_or(position));
      if (is_live(buffer)) flips_.push_back(buffer);
      live_until_[buffer].reset();
    }
  }

  // The buffers that are live now and were not when `flips_` had that size, or the reverse.
  std::set<BufferId> flipped_since(size_t mark) const {
    std::set<BufferId> flipped;
    for (size_t i = mark; i < flips_.size(); ++i) {
      if (flipped.erase(flips_[i]) == 0) flipped.insert(flips_[i]);
    }
    return flipped;
  }

  void scan(Steps& steps) {
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
      const Position position = earlier();
      result_.sites.emplace(position, Liveness::Site{&*step, loop_depth_});
      if (step->is<LoopStep>()) {
        scan_loop(*step, position);
      } else if (step->is<BranchStep>()) {
        scan_branch(*step);
      } else {
        write(step->writes, position);
        read(step->reads, step->is<CopyStep>() ? earlier() : position);
      }
    }
  }

  void scan_loop(Step& loop, Position end) {
    read(loop.writes, end);
    const size_t mark = flips_.size();
    ++loop_depth_;
    scan(loop.regions[1]);
    // The loop may end after its condition, and the state is then its result.
    read(joined(loop.reads, loop.writes), earlier());
    scan(loop.regions[0]);
    --loop_depth_;
    // What the loop reads from outside, it reads again on the next turn.
    const Position start = earlier();
    for (const BufferId buffer : flipped_since(mark)) result_.intervals[buffer].add(start, end);
  }

  // Every region ends with the same buffers live. So an array that one region passes on is dead in
  // another from its last read there, and may be updated in place.
  void scan_branch(Step& branch) {
    BufferIds inputs, outputs;
    for (auto region = branch.regions.rbegin(); region != branch.regions.rend(); ++region) {
      read(std::exchange(outputs, {}), earlier());
      const size_t mark = flips_.size();
      scan(*region);
      BufferIds own_inputs;
      for (const BufferId buffer : flipped_since(mark)) {
        (is_live(buffer) ? own_inputs : outputs).push_back(buffer);
      }
      write(own_inputs, earlier());
      inputs = joined(std::move(inputs), own_inputs);
    }
    read(joined(std::move(inputs), branch.reads), earlier());
  }

  Liveness result_;
  std::vector<std::optional<Position>> live_until_;
  BufferIds flips_;  // A buffer is added whenever it starts or stops being live.
  Position now_ = 0;
  int loop_depth_ = 0;
};

}  // namespace

std::map<Position, Position>::const_iterator Intervals::from(Position position) const {
  const auto after = entries_.upper_bound(position);
  return after != entries_.begin() && std::prev(after)->second >= position ? std::prev(after)
                                                                           : after;
}

bool Intervals::contains(Position position) const {
  const auto entry = from(position);
  return entry != entries_.end() && entry->first <= position;
}

void Intervals::add(Position first, Position last) {
  for (auto entry = from(first); entry != entries_.end() && entry->first <= last;) {
    first = std::min(first, entry->first);
    last = std::max(last, entry->second);
    entry = entries_.erase(entry);
  }
  entries_.emplace(first, last);
}

Liveness find_liveness(Program& program) {
  return LivenessScan(program.buffers.size()).run(program);
}

}  // namespace ulpine
