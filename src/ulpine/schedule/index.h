// Positions in arrays, kept symbolic so that a kernel can see how they vary from lane to lane.
//
// An index is a constant plus multiples of atoms. An atom is a run-time integer, the lane number,
// or the floor of an index over a constant. A remainder is x - n * (x / n), so the pieces into
// which a reshape cuts an index cancel when they are put together again.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "ulpine/kernel/builder.h"
#include "ulpine/support/integers.h"

namespace ulpine {

struct Atom;
class Atoms;

// Both ends are included.
struct Range {
  int64_t low = 0, high = 0;
};

class Index {
 public:
  struct Term {
    const Atom* atom;
    int64_t factor;
    bool operator==(const Term&) const = default;
    std::strong_ordering operator<=>(const Term& other) const;
  };

  Index(int64_t constant = 0) : constant_(constant) {}
  explicit Index(const Atom* atom) : terms_{{atom, 1}} {}

  int64_t constant() const { return constant_; }
  const std::vector<Term>& terms() const { return terms_; }
  Range range() const;
  bool within(int64_t size) const { return range().low >= 0 && range().high < size; }

  // The index is the sum of these two. The first has the constant, and is equal in all lanes.
  Index uniform() const;
  Index varying() const;
  bool varies() const;
  // Its value in a lane, if it depends on nothing else.
  std::optional<int64_t> in_lane(int lane) const;
  // The greatest number that divides the factor of every term. Zero if there are none.
  int64_t step() const;
  bool is_multiple_of(int64_t n) const { return step() % n == 0 && constant_ % n == 0; }
  // The factor of the atom that `variable` consists of.
  int64_t factor_of(const Index& variable) const;
  // Whether it needs a value that is built inside the loop of `counter`.
  bool is_inside(kernel::Value counter) const;

  // An i64, or if it varies a vector of i32 or i64.
  kernel::Value value(kernel::Builder& builder) const;

  friend Index operator+(const Index& a, const Index& b);
  friend Index operator*(Index a, int64_t factor);
  friend Index operator-(const Index& a, const Index& b) { return a + b * -1; }
  friend Index operator/(const Index& a, int64_t divisor);  // Rounds down.
  friend Index operator%(const Index& a, int64_t divisor) { return a - a / divisor * divisor; }
  auto operator<=>(const Index&) const = default;

 private:
  template <typename Predicate>
  Index terms_where(Predicate keep) const;

  std::vector<Term> terms_;  // In the order in which their atoms were made.
  int64_t constant_ = 0;
};

struct Atom {
  Atoms* owner;
  size_t number;
  Range range;
  kernel::Value value;  // Undefined for a quotient.
  bool is_lane = false;
  bool varies = false;
  Index dividend;
  int64_t divisor = 0;
};

// The shape of a vector. Lanes past the first `count` hold anything, and touch no memory.
struct Lanes {
  int width = 1, count = 1;
};

// Makes the atoms of one kernel, each once.
class Atoms {
 public:
  explicit Atoms(kernel::Builder& builder) : builder_(builder) {}

  // An integer, or a vector of them, that lies in `range`.
  Index variable(kernel::Value value, Range range);
  Index lane(Lanes lanes);
  Index quotient(const Index& dividend, int64_t divisor);

 private:
  Index intern(const Index& key, int64_t tag, Atom atom);

  kernel::Builder& builder_;
  std::deque<Atom> atoms_;
  std::map<std::pair<int64_t, Index>, const Atom*> known_;
};

// One index for each dimension.
using Position = std::vector<Index>;

// Row-major.
Index flatten(const Position& position, const Dims& sizes);
Position unflatten(const Index& index, const Dims& sizes);
// The position with the same row-major order in an array of other sizes.
Position reshape(const Position& position, const Dims& from, const Dims& to);

}  // namespace ulpine
