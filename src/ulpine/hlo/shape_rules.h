// The shape rule of each family of ops, and the checks in which they are written. Private to
// shape_inference.cc.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "ulpine/hlo/module.h"

namespace ulpine::shape_rules {

// A list that prints as in HLO text: "{0,2}".
struct Listed {
  std::span<const int64_t> values;
};
std::string to_string(Listed list);

// One instruction under examination. Each failure throws InvalidInput with the cause.
class Check {
 public:
  Check(const Instruction& op, const Shape* declared) : op_(&op), declared_(declared) {}

  const Instruction& op() const { return *op_; }
  int64_t count() const { return std::ssize(op_->operands); }
  const Shape& operand(int64_t i) const { return op_->operand(i)->shape; }
  template <typename Attrs>
  const Attrs& attrs() const {
    return op_->attrs<Attrs>();
  }

  template <typename... Args>
  void require(bool holds, fmt::format_string<const Args&...> format, const Args&... args) const {
    if (!holds) fail(format, fmt::make_format_args(args...));
  }

  // The shape that the instruction was given, for what its operands leave open.
  const Shape& declared() const;
  const Shape& declared_array() const;
  ElementType declared_type_or(ElementType otherwise) const;

  // Operand `i`, which must exist and be of this kind.
  const Shape& array(int64_t i) const;
  void scalar(int64_t i, ElementType type) const;
  void matches(int64_t i, const Shape& expected) const;

  void dim_in_range(std::string_view what, int64_t dim, int64_t rank) const;
  void distinct_dims(std::string_view what, const Dims& dims, int64_t rank) const;
  void length(std::string_view what, size_t actual, int64_t expected) const;
  int64_t only_dim(const Dims& dims, int64_t rank) const;
  // a * b + c, for sizes, which must not overflow.
  int64_t multiply_add(int64_t a, int64_t b, int64_t c) const;

  // The result of called computation `i`, which must take `parameters`.
  const Shape& callee(int64_t i, const std::vector<Shape>& parameters) const;
  void callee(int64_t i, const std::vector<Shape>& parameters, const Shape& result) const;
  // Called computation `i` must fold two lists of scalars of these types into one.
  void combiner(int64_t i, const std::vector<Shape>& arrays) const;

  std::vector<Shape> operand_shapes() const;
  // The first `count` operands, which must be arrays of equal dimensions.
  std::vector<Shape> equal_arrays(int64_t count) const;

 private:
  [[noreturn]] static void fail(fmt::string_view format, fmt::format_args args);

  const Instruction* op_;
  const Shape* declared_;
};

// One shape stands for itself, and several make a tuple.
Shape one_or_tuple(std::vector<Shape> shapes);
std::vector<Shape> scalars_of(const std::vector<Shape>& arrays);

// shape_rules_extended.cc
void check_extended_types(const Check& check);

// shape_rules_movement.cc
Shape bitcast(const Check& check);
Shape bitcast_convert(const Check& check);
Shape broadcast(const Check& check);
Shape concatenate(const Check& check);
Shape dynamic_slice(const Check& check);
Shape dynamic_update_slice(const Check& check);
Shape gather(const Check& check);
Shape pad(const Check& check);
Shape reshape(const Check& check);
Shape reverse(const Check& check);
Shape scatter(const Check& check);
Shape slice(const Check& check);
Shape transpose(const Check& check);

// shape_rules_accumulate.cc
Shape convolution(const Check& check);
Shape dot(const Check& check);
Shape ragged_dot(const Check& check);
Shape reduce(const Check& check);
Shape reduce_window(const Check& check);
Shape scaled_dot(const Check& check);
Shape select_and_scatter(const Check& check);

// grid_call.cc
Shape grid_call(const Check& check);

// shape_rules_other.cc
Shape batch_norm(const Check& check);
Shape cholesky(const Check& check);
Shape collective(const Check& check);
Shape conditional(const Check& check);
Shape fft(const Check& check);
Shape map(const Check& check);
Shape rng(const Check& check);
Shape rng_bit_generator(const Check& check);
Shape sort(const Check& check);
Shape topk(const Check& check);
Shape triangular_solve(const Check& check);
Shape while_loop(const Check& check);

}  // namespace ulpine::shape_rules
