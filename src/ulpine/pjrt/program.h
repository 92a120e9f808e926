// A StableHLO program, compiled for its devices.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "ulpine/api/executable.h"
#include "ulpine/pjrt/assignment.h"
#include "ulpine/pjrt/buffer.h"
#include "ulpine/stablehlo/import.h"

namespace ulpine::pjrt {

// The parameters of a program or its results, as the lists that the ABI asks for.
struct Ports {
  explicit Ports(const std::vector<stablehlo::Port>& ports = {});
  Ports(Ports&&) = default;  // A copy would point at the shapes of the original.
  Ports& operator=(Ports&&) = default;

  std::vector<Shape> shapes;
  std::vector<int> memory_kinds;

  std::vector<TypeCode> types;
  Dims dims;  // Those of each array in turn.
  std::vector<size_t> ranks;
  std::vector<const char*> memory_names;
  std::vector<size_t> memory_name_sizes;
  std::vector<const Shape*> layouts;
};

class Program {
 public:
  Program(const Client& client, std::string bytecode, std::string options);

  // Runs on the calling thread, deletes the arguments that it is given to keep, and writes a new
  // buffer on `device` for each result. `kept` lists arguments that are not given after all.
  void run(std::span<Buffer* const> arguments, std::span<const int64_t> kept, Device& device,
           Buffer** results) const;

  const std::string& bytecode() const { return bytecode_; }
  const std::string& options() const { return options_; }
  const std::string& name() const { return name_; }
  const Assignment& assignment() const { return assignment_; }
  const Ports& parameters() const { return parameters_; }
  const Ports& results() const { return results_; }
  int64_t temporary_bytes() const { return executable_->temporary_bytes(); }
  bool uses_float6() const { return uses_float6_; }
  const Dims& donated() const { return donated_; }

  // Estimates of the work of one run, under XLA's names.
  const std::vector<NamedValue>& cost() const;

 private:
  std::string bytecode_;
  std::string options_;
  std::string name_;
  Assignment assignment_;
  Ports parameters_;
  Ports results_;
  Dims donated_;
  bool uses_float6_ = false;
  std::unique_ptr<Executable> executable_;
  mutable std::once_flag cost_is_known_;
  mutable std::vector<NamedValue> cost_;
};

// The client destroys its handles to one program in any order.
struct ProgramHandle {
  std::shared_ptr<const Program> program;
  bool deleted = false;
};

}  // namespace ulpine::pjrt
