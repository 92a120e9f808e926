#include "ulpine/api/executable.h"

#include <algorithm>
#include <new>
#include <utility>

#include "ulpine/api/sharded_executable.h"
#include "ulpine/array/physical.h"
#include "ulpine/eval/evaluator.h"
#include "ulpine/hlo/sharding_annotation.h"
#include "ulpine/passes/apply_formats.h"
#include "ulpine/passes/lower_extended.h"
#include "ulpine/runtime/cpu_program.h"
#include "ulpine/support/error.h"
#include "ulpine/support/float_mode.h"
#include "ulpine/support/interrupt.h"

namespace ulpine {
namespace {

class ReferenceExecutable final : public Executable {
 public:
  explicit ReferenceExecutable(std::unique_ptr<Module> module)
      : Executable(*module->entry), module_(std::move(module)) {}

 private:
  Literal execute(std::span<const Literal> arguments, const RunOptions&) const override {
    // The evaluator may hand back an argument or a constant itself.
    return evaluate(*module_->entry, arguments).clone();
  }

  std::unique_ptr<Module> module_;
};

class CpuExecutable final : public Executable {
 public:
  explicit CpuExecutable(const Module& module) : Executable(*module.entry), program_(module) {}

  int64_t temporary_bytes() const override { return program_.temporary_bytes(); }

 private:
  Literal execute(std::span<const Literal> arguments, const RunOptions& options) const override {
    return program_.run(arguments, options.donated);
  }

  CpuProgram program_;
};

// Runs a physical program on the logical arrays that its source took and gave.
class LogicalExecutable final : public Executable {
 public:
  LogicalExecutable(std::unique_ptr<Module> module, const CompileOptions& options)
      : Executable(*module->entry) {
    const DefaultFloatMode mode;
    make_physical(*module);
    physical_ = compile(std::move(module), options);
  }

  int64_t temporary_bytes() const override { return physical_->temporary_bytes(); }

 private:
  Literal execute(std::span<const Literal> arguments, const RunOptions& options) const override {
    std::vector<Literal> physical;
    for (const Literal& argument : arguments) physical.push_back(to_physical(argument));
    return to_logical(physical_->run(physical, options), result_shape());
  }

  std::unique_ptr<Executable> physical_;
};

void check_arguments(std::span<const Shape> parameters, std::span<const Literal> arguments,
                     std::span<const int64_t> donated) {
  if (arguments.size() != parameters.size()) {
    throw InvalidInput("the program takes {} argument{}, but got {}", parameters.size(),
                       parameters.size() == 1 ? "" : "s", arguments.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].shape() != parameters[i]) {
      throw InvalidInput("argument {} is {}, but the program takes {}", i, arguments[i].shape(),
                         parameters[i]);
    }
  }
  for (const int64_t number : donated) {
    if (number < 0 || number >= std::ssize(arguments)) {
      throw InvalidInput("cannot donate argument {}: there are {}", number, arguments.size());
    }
  }
}

bool is_all_row_major(const Literal& literal) {
  return literal.shape().layout().is_row_major() &&
         std::ranges::all_of(literal.elements(), is_all_row_major);
}

// A packed result may be a copy of an argument, whose last byte can end in anything.
void clear_unused_bits(const Literal& literal) {
  for (const Literal& element : literal.elements()) clear_unused_bits(element);
  if (!literal.type().is_sub_byte()) return;
  const int used_bits = static_cast<int>(literal.size() % 8 * literal.type().storage_bits() % 8);
  if (used_bits != 0) literal.data()[literal.nbytes() - 1] &= std::byte(low_bits(used_bits));
}

}  // namespace

Executable::Executable(const Computation& entry) : result_shape_(entry.root->shape) {
  for (const Instruction* parameter : entry.parameters()) {
    parameter_shapes_.push_back(parameter->shape);
  }
}

Literal Executable::run(std::span<const Literal> arguments, const RunOptions& options) const {
  check_arguments(parameter_shapes_, arguments, options.donated);
  const DefaultFloatMode mode;
  const InterruptScope interrupts(options.check_interrupt);
  try {
    std::vector<Literal> row_major;
    if (!std::ranges::all_of(arguments, is_all_row_major)) {
      for (const Literal& argument : arguments) row_major.push_back(argument.row_major());
      arguments = row_major;
    }
    Literal result = execute(arguments, options);
    clear_unused_bits(result);
    return result;
  } catch (const std::bad_alloc&) {
    throw SystemError("out of memory while running the program");
  }
}

std::unique_ptr<Executable> compile(std::unique_ptr<Module> module, const CompileOptions& options) {
  if (has_extended_signature(*module->entry)) {
    return std::make_unique<LogicalExecutable>(std::move(module), options);
  }
  if (read_device_counts(*module).total() > 1) {
    return std::make_unique<ShardedExecutable>(std::move(module), options);
  }
  return compile_for_one_device(std::move(module), options);
}

std::unique_ptr<Executable> compile_for_one_device(std::unique_ptr<Module> module,
                                                   const CompileOptions& options) {
  const DefaultFloatMode mode;
  if (options.backend == "reference") {
    apply_format_policies(*module);
    make_physical(*module);
    return std::make_unique<ReferenceExecutable>(std::move(module));
  }
  if (options.backend == "cpu") {
    try {
      optimize_for_host(*module);
      return std::make_unique<CpuExecutable>(*module);
    } catch (const std::bad_alloc&) {
      throw SystemError("out of memory while compiling the program");
    }
  }
  if (options.backend == "cuda") {
    throw Unsupported("ulpine has no CUDA back end: choose 'cpu' or 'reference'");
  }
  throw InvalidInput("unknown back end '{}': choose 'cpu' or 'reference'", options.backend);
}

}  // namespace ulpine
