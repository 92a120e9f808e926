#include "ulpine/passes/type_converter.h"

#include "ulpine/passes/retype.h"

namespace ulpine {
namespace {

bool converter_skips(const Instruction& op) { return !can_retype(op.op) || !op.called.empty(); }

// As in XLA, tuple operands are not inspected.
bool reads_type_or_nothing(const Instruction& op, ElementType type) {
  return op.operands.empty() ||
         std::ranges::find(op.operands, type, &Instruction::type) != op.operands.end();
}

void check_convertible(const Module& module, ElementType eliminate) {
  for (const Computation* computation : module.computations()) {
    for (const Instruction* op : computation->instructions()) {
      if (op->type() == eliminate && !converter_skips(*op) &&
          !reads_type_or_nothing(*op, eliminate)) {
        throw Unsupported(op->location, "cannot eliminate {}: {} produces it from other types",
                          eliminate, op->op);
      }
    }
  }
}

}  // namespace

bool convert_element_type(Module& module, ElementType eliminate, ElementType replace) {
  if (!eliminate.is_array() || !replace.is_array()) {
    throw InvalidInput("cannot replace {} with {}: both must be types of array elements", eliminate,
                       replace);
  }
  if (eliminate == replace) return false;
  check_convertible(module, eliminate);
  return retype(module, [&](const Instruction& op, int64_t, ElementType type) {
    if (type != eliminate || converter_skips(op)) return type;
    return reads_type_or_nothing(op, type) ? replace : type;
  });
}

}  // namespace ulpine
