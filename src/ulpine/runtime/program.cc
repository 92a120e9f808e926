#include "ulpine/runtime/program.h"

#include <algorithm>

namespace ulpine {
namespace {

std::string describe_action(const CopyStep& copy) { return copy.may_swap ? "swap" : "copy"; }
std::string describe_action(const HostStep&) { return "host call"; }
std::string describe_action(const LoopStep&) { return "loop"; }
std::string describe_action(const BranchStep&) { return "branch"; }

std::string describe_action(const KernelStep& kernels) {
  std::string text = "kernels";
  for (const KernelStep::Loaded& launch : kernels.loaded) {
    text += fmt::format(" [{} units, {:.0f} ns]", launch.units, launch.nanoseconds);
  }
  return text;
}

// Each with its size in bytes.
std::string describe_buffers(const BufferIds& buffers, const Program& program) {
  std::string text;
  for (const BufferId id : buffers) text += fmt::format(" %{}:{}", id, program.buffers[id].bytes);
  return text;
}

void describe_steps(const Steps& steps, const Program& program, const std::string& indent,
                    std::string& text) {
  for (const Step& step : steps) {
    text += indent + std::visit([](auto& action) { return describe_action(action); }, step.action);
    text += describe_buffers(step.reads, program) + " ->";
    text += describe_buffers(step.writes, program) + "\n";
    for (size_t i = 0; i < step.regions.size(); ++i) {
      text += fmt::format("{}region {}:\n", indent, i);
      describe_steps(step.regions[i], program, indent + "  ", text);
    }
  }
}

}  // namespace

std::string to_string(const Program& program) {
  std::string text = "arguments" + describe_buffers(program.arguments, program) + "\n";
  describe_steps(program.steps, program, "", text);
  return text + "results" + describe_buffers(program.results, program) + "\n";
}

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
