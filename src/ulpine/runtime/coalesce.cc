#include "ulpine/runtime/coalesce.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "ulpine/runtime/liveness.h"

namespace ulpine {
namespace {

// A smaller copy costs no more than the step that makes it.
constexpr int64_t kSmallestSwap = 1024;

class Coalescer {
 public:
  explicit Coalescer(Program& program)
      : program_(program), liveness_(find_liveness(program)), is_joined_(program.buffers.size()) {}

  // An earlier join may rule out a later one, so those that save the most come first.
  void run() {
    join_copies();
    for (const auto& [argument, result] : program_.donations) try_join(argument, result);
    join_overwrites();
    mark_swaps();
    for (const BufferId argument : program_.arguments) {
      if (!is_joined_[argument]) program_.buffers[argument].read_only = true;
    }
    aliases_.apply(program_);
  }

 private:
  void join_copies() {
    std::multimap<int, const Step*, std::greater<>> innermost_first;
    for (const auto& [position, site] : liveness_.sites) {
      if (site.step->is<CopyStep>()) innermost_first.emplace(site.loop_depth, site.step);
    }
    for (const auto& [depth, copy] : innermost_first) try_join(copy->reads[0], copy->writes[0]);
  }

  void join_overwrites() {
    for (const auto& [position, site] : liveness_.sites) {
      const auto* kernels = std::get_if<KernelStep>(&site.step->action);
      if (kernels == nullptr) continue;
      for (const auto [operand, result] : kernels->schedule->may_overwrite) {
        try_join(site.step->reads[operand], site.step->writes[result]);
      }
    }
  }

  void try_join(BufferId a, BufferId b) {
    a = aliases_.resolve(a);
    b = aliases_.resolve(b);
    const Buffer &first = program_.buffers[a], &second = program_.buffers[b];
    if (a == b || first.read_only || second.read_only || first.bytes != second.bytes) return;
    // Moving the shorter list each time keeps the whole at n log n.
    std::vector<Intervals>& intervals = liveness_.intervals;
    if (intervals[a].entries().size() > intervals[b].entries().size()) std::swap(a, b);
    if (interfere(a, b)) return;
    for (const auto& [begin, end] : intervals[a].entries()) intervals[b].add(begin, end);
    intervals[a] = {};
    aliases_.redirect(a, b);
    is_joined_[a] = is_joined_[b] = true;
  }

  bool interfere(BufferId a, BufferId b) {
    const Intervals& others = liveness_.intervals[b];
    for (const auto& [first, last] : liveness_.intervals[a].entries()) {
      for (auto other = others.from(first); other != others.entries().end() && other->first <= last;
           ++other) {
        const bool hands_over = (last == other->first && may_overwrite(last, a, b)) ||
                                (first == other->second && may_overwrite(first, b, a));
        if (!hands_over) return true;
      }
    }
    return false;
  }

  // Whether the step at `position` may write `result` over `operand`, wherever it reads that.
  bool may_overwrite(Position position, BufferId operand, BufferId result) {
    const auto site = liveness_.sites.find(position);
    if (site == liveness_.sites.end() || !site->second.step->is<KernelStep>()) return false;
    const Step& step = *site->second.step;
    const auto count = [&](const BufferIds& buffers, BufferId wanted) {
      return std::ranges::count(buffers, wanted, [&](BufferId id) { return aliases_.resolve(id); });
    };
    if (count(step.writes, operand) != 0 || count(step.reads, result) != 0) return false;
    std::set<int64_t> allowed;
    for (const auto pair : std::get<KernelStep>(step.action).schedule->may_overwrite) {
      if (aliases_.resolve(step.reads[pair.operand]) == operand &&
          aliases_.resolve(step.writes[pair.result]) == result) {
        allowed.insert(pair.operand);
      }
    }
    return !allowed.empty() && std::ssize(allowed) == count(step.reads, operand);
  }

  void mark_swaps() {
    std::unordered_map<const Step*, Position> positions;
    for (const auto& [position, site] : liveness_.sites) positions.emplace(site.step, position);
    for (const auto& [end, site] : liveness_.sites) {
      if (site.step->is<LoopStep>()) mark_swaps(*site.step, end, positions);
    }
  }

  // A stencil cannot write over its input, so each turn ends with a copy of its whole state. The
  // loop undoes an odd number of swaps, which is right only if no buffer is in two of them.
  void mark_swaps(Step& loop, Position end,
                  const std::unordered_map<const Step*, Position>& positions) {
    std::set<BufferId> swapped;
    for (Step& step : loop.regions[1]) {
      if (!step.is<CopyStep>()) continue;
      const BufferId from = aliases_.resolve(step.reads[0]), to = aliases_.resolve(step.writes[0]);
      const Buffer& source = program_.buffers[from];
      const Intervals& live = liveness_.intervals[from];
      if (source.read_only || source.bytes < kSmallestSwap) continue;
      if (live.contains(positions.at(&step)) || live.contains(end)) continue;
      if (swapped.contains(from) || swapped.contains(to)) continue;
      step.action = CopyStep{.may_swap = true};
      swapped.insert({from, to});
    }
    loop.writes.insert(loop.writes.end(), swapped.begin(), swapped.end());
  }

  Program& program_;
  Liveness liveness_;
  BufferAliases aliases_;
  std::vector<bool> is_joined_;
};

}  // namespace

void coalesce_buffers(Program& program) { Coalescer(program).run(); }

}  // namespace ulpine
