#include "ulpine/pjrt/cost.h"

#include <unordered_map>

namespace ulpine::pjrt {
namespace {

double count_flops(const Instruction& op) {
  if (op.is(Op::dot) || op.is(Op::scaled_dot) || op.is(Op::ragged_dot)) {
    const Dims depth = pick(op.operand(0)->shape.dims(), op.attrs<DotAttrs>().lhs_contracting);
    return 2.0 * op.shape.size() * product(depth);
  }
  if (op.is(Op::convolution)) {
    const Shape& kernel = op.operand(1)->shape;
    const int64_t features = kernel.dim(op.attrs<ConvolutionAttrs>().kernel_output);
    return 2.0 * op.shape.size() * kernel.size() / std::max<int64_t>(features, 1);
  }
  if (op.is(Op::scatter)) return op.operands.back()->shape.size();
  if (kind_of(op.op) == OpKind::accumulate) return op.operand(0)->shape.size();
  return kind_of(op.op) == OpKind::elementwise ? op.shape.size() : 0;
}

double count_bytes(const Instruction& op) {
  const OpKind kind = kind_of(op.op);
  if (kind == OpKind::source || kind == OpKind::plumbing || kind == OpKind::control) return 0;
  double bytes = op.shape.nbytes();
  for (const Instruction* operand : op.operands) bytes += operand->shape.nbytes();
  return bytes;
}

}  // namespace

Cost estimate_cost(const Module& module) {
  std::unordered_map<const Computation*, Cost> costs;
  for (const Computation* computation : module.computations()) {
    Cost total;
    for (const Instruction* op : computation->instructions()) {
      total.flops += count_flops(*op);
      total.bytes += count_bytes(*op);
      if (kind_of(op->op) == OpKind::function) total.transcendentals += op->shape.size();
      if (kind_of(op->op) != OpKind::control) continue;
      for (const Computation* callee : op->called) {
        total.flops += costs[callee].flops;
        total.transcendentals += costs[callee].transcendentals;
        total.bytes += costs[callee].bytes;
      }
    }
    costs[computation] = total;
  }
  return costs[module.entry];
}

}  // namespace ulpine::pjrt
