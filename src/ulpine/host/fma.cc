#include "ulpine/host/fma.h"

#include <cmath>

namespace ulpine::host {
namespace {

template <typename T>
void multiply_and_add(std::span<const Literal> operands, std::span<const Literal> results) {
  const auto values = [](const Literal& array) { return reinterpret_cast<T*>(array.data()); };
  const T *a = values(operands[0]), *b = values(operands[1]), *c = values(operands[2]);
  T* result = values(results[0]);
  for (int64_t i = 0, size = results[0].size(); i < size; ++i)
    result[i] = std::fma(a[i], b[i], c[i]);
}

}  // namespace

HostFunction bind_fma(const Instruction& op) {
  const auto fits = [&](const Instruction* operand) { return operand->shape == op.shape; };
  if (op.operands.size() != 3 || !std::ranges::all_of(op.operands, fits)) {
    throw InvalidInput(op.location, "fma: needs three operands of shape {}", op.shape);
  }
  if (op.type() == F32) return multiply_and_add<float>;
  if (op.type() == F64) return multiply_and_add<double>;
  throw Unsupported(op.location, "fma: takes f32 or f64, not {}", op.type());
}

}  // namespace ulpine::host
