// Linear algebra on LAPACK: two HLO ops, and the custom-calls that JAX emits for a CPU.
#pragma once

#include <map>
#include <string>

#include "ulpine/host/host_call.h"

namespace ulpine::host {

// These take any float or complex type. A matrix that is not positive definite gives NaNs.
HostFunction bind_cholesky(const Instruction& op);
HostFunction bind_triangular_solve(const Instruction& op);

// By target, such as "lapack_sgetrf_ffi".
std::map<std::string, HostBinder> lapack_targets();

// The target "tridiagonal_solve_perturbed_ffi", which solves singular systems too.
HostFunction bind_perturbed_tridiagonal_solve(const Instruction& op);

}  // namespace ulpine::host
