// Linear algebra on LAPACK: two HLO ops, and the custom-calls that JAX emits for a CPU.
#pragma once

#include "ulpine/host/host_call.h"

namespace ulpine::host {

// These take any float or complex type. A matrix that is not positive definite gives NaNs.
HostFunction bind_cholesky(const Instruction& op, const ParallelFor& share);
HostFunction bind_triangular_solve(const Instruction& op, const ParallelFor& share);

// Empty unless the custom-call's target is one such as "lapack_sgetrf_ffi".
HostFunction bind_lapack_target(const Instruction& op, const ParallelFor& share);

// The target "tridiagonal_solve_perturbed_ffi", which solves singular systems too.
HostFunction bind_perturbed_tridiagonal_solve(const Instruction& op, const ParallelFor& share);

}  // namespace ulpine::host
