// Runs a routine that takes one problem, in column-major arrays, on each item of a batch.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ulpine/array/literal.h"
#include "ulpine/host/host_call.h"

namespace ulpine::host {

// One problem's scalar, vector or matrix, in scratch memory.
struct Slot {
  size_t index = 0;
};

// The scratch memory of one thread. What is not an operand starts each problem as zeros.
class Slots {
 public:
  explicit Slots(std::vector<Literal> arrays) : arrays_(std::move(arrays)) {}
  Literal& operator[](Slot slot) { return arrays_[slot.index]; }

 private:
  std::vector<Literal> arrays_;
};

// Describes the call by declaring its operands and results in order. Each declaration throws
// InvalidInput unless the instruction has an array of that type, with the batch's sizes and then
// the given ones.
class BatchedCall {
 public:
  // All but the last `problem_rank` dimensions of the first operand are the batch.
  BatchedCall(const Instruction& op, std::string name, ParallelFor share, int64_t problem_rank = 2);

  const Instruction& op() const { return *op_; }
  const ParallelFor& share() const { return share_; }
  ElementType type() const { return op_->operand(0)->type(); }
  // The size of a dimension of one problem's operand or result.
  int64_t operand_size(size_t operand, size_t dim) const;
  int64_t result_size(size_t result, size_t dim) const;
  // Throws InvalidInput, saying what was expected, unless `holds`.
  void require(bool holds, std::string_view expectation) const;

  // Matrices declared from now on stay row-major, so the routine sees their transposes.
  void keep_rows() { keeps_rows_ = true; }
  Slot operand(ElementType type, const Dims& sizes);
  Slot result(ElementType type, const Dims& sizes);
  Slot result(Slot slot);  // What the routine leaves in a slot is the next result.
  Slot scratch(ElementType type, const Dims& sizes);
  const Shape& shape(Slot slot) const { return shapes_[slot.index]; }

  // Solves one problem. Each thread gets its own from a Planner, so it may keep state.
  using Solver = std::function<void()>;
  using Planner = std::function<Solver(Slots&)>;
  HostFunction finish(Planner planner) const;

 private:
  int64_t size_in(const std::vector<Shape>& arrays, const char* role, size_t number,
                  size_t dim) const;
  void expect(const std::vector<Shape>& arrays, const char* role, size_t number, Slot slot) const;

  const Instruction* op_;
  std::string name_;
  ParallelFor share_;
  std::vector<Shape> operand_shapes_, result_shapes_;
  Dims batch_;
  bool keeps_rows_ = false;
  std::vector<Shape> shapes_;  // By slot.
  std::vector<Slot> operands_, results_;
};

}  // namespace ulpine::host
