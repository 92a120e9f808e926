// When each buffer of a program holds a value that may still be read.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "ulpine/runtime/program.h"

namespace ulpine {

// A position in the text of a program, with its regions laid out one after another. A copy reads at
// one position and writes at the next. Any other step reads and writes at the same one.
using Position = int64_t;

// Disjoint intervals: the last position of each, by its first.
class Intervals {
 public:
  void add(Position first, Position last);
  bool contains(Position position) const;
  const std::map<Position, Position>& entries() const { return entries_; }
  // The intervals from the first one that reaches `position`.
  std::map<Position, Position>::const_iterator from(Position position) const;

 private:
  std::map<Position, Position> entries_;
};

struct Liveness {
  struct Site {
    Step* step;
    int loop_depth;
  };

  std::vector<Intervals> intervals;  // By buffer.
  // Each step by the position at which it writes; a loop by the end of its body.
  std::map<Position, Site> sites;
};

// For a program as lower_to_program gives it, in which a loop writes no buffer from outside it but
// its state.
Liveness find_liveness(Program& program);

}  // namespace ulpine
