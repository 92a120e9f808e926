#include "ulpine/host/host_call.h"

#include <map>
#include <mutex>

#include "ulpine/host/collectives.h"
#include "ulpine/host/fft.h"
#include "ulpine/host/fma.h"
#include "ulpine/host/linalg.h"

namespace ulpine {
namespace {

class CustomCallRegistry {
 public:
  static CustomCallRegistry& instance() {
    static CustomCallRegistry registry;
    return registry;
  }

  void add(std::string target, HostBinder bind) {
    const std::scoped_lock lock(mutex_);
    binders_[std::move(target)] = std::move(bind);
  }

  HostBinder find(const std::string& target) {
    const std::scoped_lock lock(mutex_);
    const auto entry = binders_.find(target);
    return entry == binders_.end() ? nullptr : entry->second;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, HostBinder> binders_;
};

}  // namespace

bool is_host_call(const Instruction& op) {
  return op.is(Op::fft) || op.is(Op::cholesky) || op.is(Op::triangular_solve) ||
         op.is(Op::custom_call) || op.is(Op::partition_id) || kind_of(op.op) == OpKind::collective;
}

HostFunction bind_host_call(const Instruction& op, const ParallelFor& share) {
  if (op.is(Op::fft)) return host::bind_fft(op, share);
  if (op.is(Op::cholesky)) return host::bind_cholesky(op, share);
  if (op.is(Op::triangular_solve)) return host::bind_triangular_solve(op, share);
  if (!op.is(Op::custom_call)) return bind_collective(op);
  const std::string& target = op.attrs<CustomCallAttrs>().target;
  if (target == kUnwrittenTarget) return [](auto, auto) {};
  if (target == "dce_sink") return [](auto, auto) {};  // It only keeps its operand computed.
  if (const HostBinder bind = CustomCallRegistry::instance().find(target)) return bind(op);
  if (HostFunction function = host::bind_lapack_target(op, share)) return function;
  if (target == "tridiagonal_solve_perturbed_ffi")
    return host::bind_perturbed_tridiagonal_solve(op, share);
  if (target == "ulpine.fma") return host::bind_fma(op);
  throw Unsupported(op.location, "custom-call: no target named \"{}\" is registered", target);
}

void register_custom_call(std::string target, HostBinder bind) {
  CustomCallRegistry::instance().add(std::move(target), std::move(bind));
}

}  // namespace ulpine
