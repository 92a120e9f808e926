#include "ulpine/hlo/verifier.h"

#include <algorithm>
#include <unordered_map>

#include "ulpine/hlo/shape_inference.h"

namespace ulpine {
namespace {

// Whether `op` is among the first `limit` instructions.
bool is_among(const Computation& computation, const Instruction* op, int64_t limit) {
  return op != nullptr && op->id >= 0 && op->id < limit && computation.instructions()[op->id] == op;
}

void verify_computation(const Computation& computation) {
  if (!is_among(computation, computation.root, computation.size())) {
    throw InvalidInput("{} has no root", computation.name);
  }
  for (const Instruction* op : computation.instructions()) {
    const auto is_earlier = [&](const Instruction* other) {
      return is_among(computation, other, op->id);
    };
    if (!std::ranges::all_of(op->operands, is_earlier) ||
        !std::ranges::all_of(op->control_predecessors, is_earlier)) {
      throw InvalidInput(op->location, "{}: needs an instruction that is not before it in {}",
                         op->op, computation.name);
    }
    check_shape(*op);
  }
  verify_parameters(computation);
}

using CallDepths = std::unordered_map<const Computation*, int>;

// Callees come first, so one that has no depth yet is part of a cycle.
int call_depth(const Computation& computation, const CallDepths& depths) {
  int depth = 0;
  for (const Instruction* op : computation.instructions()) {
    for (const Computation* callee : op->called) {
      const auto found = depths.find(callee);
      if (found == depths.end()) {
        throw InvalidInput(op->location, "{}: {} calls itself", op->op, callee->name);
      }
      depth = std::max(depth, found->second + 1);
      if (depth > kMaxCallDepth) {
        throw InvalidInput(op->location, "{}: calls nest deeper than the limit of {}", op->op,
                           kMaxCallDepth);
      }
    }
  }
  return depth;
}

}  // namespace

void verify_parameters(const Computation& computation) {
  const Instructions& parameters = computation.parameters();
  for (const Instruction* op : computation.instructions()) {
    if (!op->is(Op::parameter)) continue;
    const Instruction* listed =
        op->index() < std::ssize(parameters) ? parameters[op->index()] : nullptr;
    if (listed == op) continue;
    throw InvalidInput((listed != nullptr ? listed : op)->location,
                       "{} has two parameters numbered {}", computation.name, op->index());
  }
  if (const auto gap = std::ranges::find(parameters, nullptr); gap != parameters.end()) {
    throw InvalidInput(parameters.back()->location, "{} has no parameter {}", computation.name,
                       gap - parameters.begin());
  }
}

void verify(const Module& module) {
  if (module.entry == nullptr) throw InvalidInput("the module has no entry computation");
  CallDepths depths;
  for (const Computation* computation : module.computations()) {
    if (&computation->module() != &module) {
      throw InvalidInput("{} belongs to another module", computation->name);
    }
    depths.emplace(computation, call_depth(*computation, depths));
    verify_computation(*computation);
  }
}

}  // namespace ulpine
