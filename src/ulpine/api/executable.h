// Compiling and running HLO: what every front door calls.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "ulpine/array/literal.h"
#include "ulpine/hlo/module.h"

namespace ulpine {

struct CompileOptions {
  std::string backend = "cpu";  // Or "reference", the evaluator.
};

struct RunOptions {
  // The arguments, by number, whose memory the caller gives up. The run may overwrite them and
  // return them as results. No other argument is written, and no result shares memory with one.
  std::vector<int64_t> donated;
  // Called on the calling thread a few times a second while a loop runs. It may throw, which ends
  // the run with that exception.
  std::function<void()> check_interrupt;
};

// A compiled program. Any number of threads may run it at once.
class Executable {
 public:
  virtual ~Executable() = default;

  const std::vector<Shape>& parameter_shapes() const { return parameter_shapes_; }
  const Shape& result_shape() const { return result_shape_; }
  // The memory that one run needs beyond its arguments and results. The evaluator plans none.
  virtual int64_t temporary_bytes() const { return 0; }

  // Arguments may have any layout; results are row-major. Throws InvalidInput if the arguments do
  // not match the parameters.
  Literal run(std::span<const Literal> arguments, const RunOptions& options = {}) const;

 protected:
  explicit Executable(const Computation& entry);

 private:
  // Gets checked, row-major arguments, in the default floating-point mode.
  virtual Literal execute(std::span<const Literal> arguments, const RunOptions& options) const = 0;

  std::vector<Shape> parameter_shapes_;
  Shape result_shape_;
};

// A module whose header asks for several devices gives a ShardedExecutable.
std::unique_ptr<Executable> compile(std::unique_ptr<Module> module,
                                    const CompileOptions& options = {});

// What one device runs. Any collectives among several must have been through expand_collectives().
std::unique_ptr<Executable> compile_for_one_device(std::unique_ptr<Module> module,
                                                   const CompileOptions& options);

}  // namespace ulpine
