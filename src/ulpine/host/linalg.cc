#include "ulpine/host/linalg.h"

#include <algorithm>
#include <array>

#include "ulpine/host/lapack_library.h"
#include "ulpine/host/lapack_routines.h"
#include "ulpine/host/own_solvers.h"
#include "ulpine/types/codes.h"

namespace ulpine::host {
namespace {

std::string routine_name(const LapackRoutine& routine, ElementType type) {
  return fmt::format("{}{}", type_letter(type),
                     type.is_complex() ? routine.complex_name : routine.real_name);
}

std::string jax_target(const LapackRoutine& routine, ElementType type) {
  return fmt::format("lapack_{}_ffi", routine_name(routine, type));
}

bool is_named(const LapackRoutine& routine, std::string_view target) {
  if (!target.empty() && target == routine.xla_target) return true;
  return std::ranges::any_of(std::array{F32, F64, C64, C128},
                             [&](ElementType type) { return target == jax_target(routine, type); });
}

// potrf leaves the triangle that it does not write as it was.
void finish_cholesky(Literal& factor, bool is_lower, bool has_failed) {
  if (has_failed) {
    const uint64_t nan = factor.type().component().nan_code();
    const int64_t codes = factor.size() * (factor.type().is_complex() ? 2 : 1);
    for (int64_t i = 0; i < codes; ++i) factor.set_code(i, nan);
    return;
  }
  const int64_t n = factor.shape().dim(0);
  const int64_t bytes = factor.type().storage_bits() / 8;
  for (int64_t row = 0; row < n; ++row) {
    std::byte* start = factor.data() + row * n * bytes;
    std::fill(start + (is_lower ? row + 1 : 0) * bytes, start + (is_lower ? n : row) * bytes,
              std::byte{});
  }
}

void convert_codes(const Literal& from, Literal to) {
  for (int64_t i = 0, count = from.size(); i < count; ++i) {
    to.set_code(i, convert_code(from.type(), to.type(), from.code(i)));
  }
}

bool needs_widening(const Instruction& op) {
  return op.type().is_float() && op.type() != F32 && op.type() != F64;
}

// Runs an op on a narrow type as the same op on its compute type.
HostFunction bind_widened(const Instruction& op, const ParallelFor& share) {
  const ElementType wide = compute_type(op.type());
  Instruction wide_op = op;
  wide_op.shape = op.shape.with_type(wide);
  std::vector<Instruction> wide_operands(op.operands.size());
  for (size_t i = 0; i < op.operands.size(); ++i) {
    wide_operands[i].shape = op.operands[i]->shape.with_type(wide);
    wide_op.operands[i] = &wide_operands[i];
  }
  return [wide, run = bind_host_call(wide_op, share)](auto operands, auto results) {
    std::vector<Literal> inputs;
    for (const Literal& operand : operands) {
      convert_codes(operand, inputs.emplace_back(operand.shape().with_type(wide)));
    }
    const Literal output(results[0].shape().with_type(wide));
    run(inputs, {&output, 1});
    convert_codes(output, results[0]);
  };
}

}  // namespace

// The transpose of a lower factor is the upper factor of the transpose, so the rows can stay.
HostFunction bind_cholesky(const Instruction& op, const ParallelFor& share) {
  if (needs_widening(op)) return bind_widened(op, share);
  BatchedCall call(op, "cholesky", share);
  call.keep_rows();
  const bool is_lower = op.attrs<TriangularAttrs>().lower;
  const int64_t n = call.operand_size(0, 0);
  const Slot a = call.result(call.operand(call.type(), {n, n}));
  const Slot status = call.scratch(S32, {});
  const char triangle = is_lower ? 'U' : 'L';
  const auto finish = [=](Slots& slots) {
    finish_cholesky(slots[a], is_lower, slots[status].code(0) != 0);
  };
  return bind_lapack_call(call, routine_name({"potrf"}, call.type()),
                          {.arguments = {triangle, n, a, status},
                           .after = finish,
                           .instead = own_potrf(call, triangle, a, status)});
}

HostFunction bind_triangular_solve(const Instruction& op, const ParallelFor& share) {
  if (needs_widening(op)) return bind_widened(op, share);
  BatchedCall call(op, "triangular-solve", share);
  const auto& attrs = op.attrs<TriangularAttrs>();
  const char transposed = attrs.transposition == Transposition::adjoint ? 'C' : 'T';
  return bind_lapack_call(
      call, routine_name({"trsm"}, call.type()),
      describe_trsm(call, attrs.left_side ? 'L' : 'R', attrs.lower ? 'L' : 'U',
                    attrs.transposition == Transposition::none ? 'N' : transposed,
                    attrs.unit_diagonal ? 'U' : 'N'));
}

HostFunction bind_lapack_target(const Instruction& op, const ParallelFor& share) {
  const std::string& target = op.attrs<CustomCallAttrs>().target;
  for (const LapackRoutine& routine : lapack_routines()) {
    if (!is_named(routine, target)) continue;
    BatchedCall call(op, target, share, routine.problem_rank);
    call.require(target == routine.xla_target || target == jax_target(routine, call.type()),
                 "the type that its name gives");
    return bind_lapack_call(call, routine_name(routine, call.type()), routine.describe(call));
  }
  return nullptr;
}

}  // namespace ulpine::host
