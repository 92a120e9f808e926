#include "ulpine/runtime/program.h"

namespace ulpine {

std::vector<Shape> row_major_leaves(const Shape& shape) {
  std::vector<Shape> leaves = shape.leaves();
  for (Shape& leaf : leaves) {
    if (leaf.is_array()) leaf = leaf.with_dims(leaf.dims());
  }
  return leaves;
}

BufferId BufferAliases::resolve(BufferId buffer) {
  if (buffer >= std::ssize(targets_)) return buffer;
  while (targets_[buffer] != buffer) buffer = targets_[buffer] = targets_[targets_[buffer]];
  return buffer;
}

void BufferAliases::redirect(BufferId buffer, BufferId target) {
  while (std::ssize(targets_) <= std::max(buffer, target)) {
    targets_.push_back(static_cast<BufferId>(targets_.size()));
  }
  targets_[buffer] = target;
}

void BufferAliases::apply(Program& program) {
  for (BufferId& buffer : program.arguments) buffer = resolve(buffer);
  for (BufferId& buffer : program.results) buffer = resolve(buffer);
  for (auto& [argument, result] : program.donations) {
    argument = resolve(argument);
    result = resolve(result);
  }
  apply(program.steps);
}

void BufferAliases::apply(Steps& steps) {
  for (Step& step : steps) {
    for (BufferId& buffer : step.reads) buffer = resolve(buffer);
    for (BufferId& buffer : step.writes) buffer = resolve(buffer);
    for (Steps& region : step.regions) apply(region);
  }
  std::erase_if(steps,
                [](const Step& step) { return step.is<CopyStep>() && step.reads == step.writes; });
}

}  // namespace ulpine
