// The expressions of a stage: an instruction's element at a position, in vector lanes.
#pragma once

#include <map>
#include <optional>
#include <utility>

#include "ulpine/schedule/shuffles.h"
#include "ulpine/schedule/stage.h"

namespace ulpine {

// Remembers what it has built, so it lives no longer than the loop body that it is made in.
class Elements {
 public:
  Elements(Stage& stage, Lanes lanes) : stage_(stage), e_(stage.emitter), lanes_(lanes) {}

  Lanes lanes() const { return lanes_; }

  // A scalar if it is the same in all lanes.
  kernel::Element at(const Instruction& op, const Position& position);
  kernel::Value value_at(const Instruction& op, const Position& position) {
    return at(op, position).value;
  }

  // Stores the stage's results at a row-major index, given the hero's values there, if it has one.
  void store_results(const Index& index, const Values& hero_values = {});

  // Where a window of `size` starts along a dimension of `extent`, moved inside it if need be.
  Index clamped_start(const Instruction& starts, const Position& position, int64_t size,
                      int64_t extent);
  // An integer element as an i32 or i64. One too large for that stays very large.
  kernel::Value index_at(const Instruction& op, const Position& position);

 private:
  // An element that depends on nothing that varies but one code of at most 4 bits also comes as a
  // table of all its 16 values. Ops on it then run once on the table, often outside the loop.
  struct Entry {
    kernel::Element element;
    kernel::Value key;
    kernel::Element table;
  };

  const Entry& entry(const Instruction& op, const Position& position);
  Entry build(const Instruction& op, const Position& position);
  Entry load(const Instruction& parameter, const Position& position);
  Entry compute(const Instruction& op, const Position& position);
  kernel::Element iota(const Instruction& op, const Position& position);
  kernel::Element word_dot(const Instruction& map, const Position& position);
  kernel::Element pad(const Instruction& op, Position position);
  kernel::Element concatenate(const Instruction& op, const Position& position);
  Position source_position(const Instruction& op, Position position);
  Position gathered_position(const Instruction& op, const Position& position);

  // For positions that may lie outside `op`, in lanes whose elements are then not used.
  kernel::Element at_any(const Instruction& op, Position position);
  // Whether 0 <= index < size.
  kernel::Value is_within(const Index& index, int64_t size);

  Stage& stage_;
  Emitter& e_;
  Lanes lanes_;
  Bounds bounds_ = Bounds::inside;
  Entry hero_;
  std::map<std::pair<int, Position>, Entry> built_;
};

// The position in the indices of a gather or scatter, without the dimension that holds each vector,
// as one with `component` in that dimension, if the array has it.
Position index_position(Position batch, const Instruction& indices, int64_t index_vector_dim,
                        int64_t component);

}  // namespace ulpine
