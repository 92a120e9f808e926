// What the parts of the scheduler share while they build one kernel.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ulpine/kernel/builder.h"
#include "ulpine/schedule/index.h"

namespace ulpine {

// A rough count of the instructions that something takes, for choosing between loops.
struct Tally {
  double cost = 0;
  double irregular = 0;        // The part of it that better loops might save.
  std::vector<Index> strided;  // The loads whose lanes are far apart.
};

struct Emitter {
  explicit Emitter(const kernel::Machine& machine) : builder(machine), atoms(builder) {}

  const kernel::Machine& machine() const { return builder.machine(); }
  kernel::Value value(const Index& index) { return index.value(builder); }

  // Runs `body` for 0 up to `count`.
  void loop(int64_t count, const std::function<void(Index)>& body);
  // The same from `first` up to `last`, which at most is `count`.
  void loop(kernel::Value first, kernel::Value last, int64_t count,
            const std::function<void(Index)>& body);
  // Nested loops over every position.
  void loop(const Dims& sizes, const std::function<void(const Position&)>& body);

  // Where tile number `tile` starts, if tiles of `size` cover `extent` and the last overlaps the
  // one before. Redoing a little saves compiling a second, shorter copy of the work.
  Index tile_start(const Index& tile, int64_t size, int64_t extent);

  struct Tiling {
    int64_t size, extent;
    int64_t ahead = 1;  // In tiles.
  };
  // Runs `body` on an index equal to `start`, where a tile starts, and prefetches for a later tile.
  void looking_ahead(const Index& start, Tiling tiling,
                     const std::function<void(const Index&)>& body);

  // An index that stands for any from 0 up to `count`, within a measurement.
  Index unknown(int64_t count);
  // What `body` would take. It leaves nothing in the kernel.
  Tally measure(const std::function<void()>& body);
  void charge_irregular(double cost);

  kernel::Builder builder;
  Atoms atoms;
  Tally tally;

  // The innermost loop, if it steps through a dimension that some strided loads are contiguous in.
  // They then read a whole tile ahead of the loop, and transpose it.
  struct TransposedLoop {
    Index counter;
    int count;
  };
  std::optional<TransposedLoop> transposed;

  // While this is set, each vector load also prefetches what it would read with `variable` greater
  // by `distance`.
  struct Lookahead {
    Index variable;
    int64_t distance;
  };
  std::optional<Lookahead> lookahead;

  // Set once a store may change part of a byte whose rest belongs to another unit of work.
  bool shares_bytes = false;
};

// The outermost loop of a piece of work, which decides who runs its turns.
class Work {
 public:
  // Its turns are the kernel's units. There is one such loop in a kernel.
  static Work parallel(Emitter& emitter, int64_t& units) { return {emitter, &units, 0, 1}; }
  static Work serial(Emitter& emitter) { return share(emitter, 0, 1); }
  // Only part number `part` of `parts` equal parts of the turns runs.
  static Work share(Emitter& emitter, Index part, int64_t parts) {
    return {emitter, nullptr, std::move(part), parts};
  }

  bool is_parallel() const { return units_ != nullptr; }
  bool is_serial() const { return !is_parallel() && parts_ == 1; }

  void loop(int64_t count, const std::function<void(Index)>& body) const;
  // One loop over every position.
  void loop(const Dims& sizes, const std::function<void(const Position&)>& body) const;

 private:
  Work(Emitter& emitter, int64_t* units, Index part, int64_t parts)
      : emitter_(&emitter), units_(units), part_(std::move(part)), parts_(parts) {}

  Emitter* emitter_;
  int64_t* units_;
  Index part_;
  int64_t parts_;
};

}  // namespace ulpine
