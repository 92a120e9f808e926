#include "ulpine/host/own_solvers.h"

#include "ulpine/array/typed.h"
#include "ulpine/host/large_matrices.h"
#include "ulpine/host/small_matrices.h"

namespace ulpine::host {
namespace {

constexpr int64_t kLargestSmallSide = 16;

// As LAPACK sees it, so a row-major array is its transpose.
template <typename T>
Matrix<T> matrix_of(const Literal& array) {
  const Dims sizes = pick(array.shape().dims(), array.shape().layout().minor_to_major);
  return {span_of<T>(array).data(), sizes[0], sizes[1], 1, sizes[0]};
}

// `plan(methods, slots)` gives the solver, with the methods that suit the matrix's type and size.
template <typename T>
BatchedCall::Planner plan_by_size(const BatchedCall& call, Slot matrix, const auto& plan) {
  const auto [shorter, longer] = std::ranges::minmax(call.shape(matrix).dims());
  const auto with = [&](auto methods) -> BatchedCall::Planner {
    return [=](Slots& slots) { return plan.template operator()<T>(methods, slots); };
  };
  if (shorter == 0) return nullptr;
  if (longer <= kLargestSmallSide) return with(SmallMatrices<T>());
  if (longer >= 2 * kMatrixBlock) return with(LargeMatrices<T>(call.share()));
  return nullptr;
}

BatchedCall::Planner plan_by_type(const BatchedCall& call, Slot matrix, const auto& plan) {
  if (call.type() == F32) return plan_by_size<float>(call, matrix, plan);
  if (call.type() == F64) return plan_by_size<double>(call, matrix, plan);
  if (call.type() == C64) return plan_by_size<std::complex<float>>(call, matrix, plan);
  return plan_by_size<std::complex<double>>(call, matrix, plan);
}

}  // namespace

BatchedCall::Planner own_potrf(const BatchedCall& call, char triangle, Slot a, Slot status) {
  return plan_by_type(call, a, [=]<typename T>(const auto& methods, Slots& slots) {
    return [&methods, triangle, matrix = matrix_of<T>(slots[a]),
            code = span_of<int32_t>(slots[status])] { code[0] = methods.potrf(triangle, matrix); };
  });
}

BatchedCall::Planner own_getrf(const BatchedCall& call, Slot a, Slot pivots, Slot status) {
  return plan_by_type(call, a, [=]<typename T>(const auto& methods, Slots& slots) {
    return
        [&methods, matrix = matrix_of<T>(slots[a]), rows = span_of<int32_t>(slots[pivots]),
         code = span_of<int32_t>(slots[status])] { code[0] = methods.getrf(matrix, rows.data()); };
  });
}

BatchedCall::Planner own_trsm(const BatchedCall& call, TrsmOptions options, Slot a, Slot b) {
  return plan_by_type(call, b, [=]<typename T>(const auto& methods, Slots& slots) {
    return [&methods, options, triangle = matrix_of<T>(slots[a]), rhs = matrix_of<T>(slots[b])] {
      methods.trsm(options, triangle, rhs);
    };
  });
}

}  // namespace ulpine::host
