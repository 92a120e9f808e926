// A StableHLO program, compiled for its devices.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "ulpine/api/sharded_executable.h"
#include "ulpine/pjrt/assignment.h"
#include "ulpine/pjrt/buffer.h"
#include "ulpine/stablehlo/import.h"

namespace ulpine::pjrt {

// The parameters of a program or its results, as the lists that the ABI asks for.
struct Ports {
  Ports() = default;
  // A program on one device has no shardings.
  Ports(const std::vector<stablehlo::Port>& ports, const std::vector<Sharding>& shardings);
  Ports(Ports&&) = default;  // A copy would point at the shapes of the original.
  Ports& operator=(Ports&&) = default;

  std::vector<Shape> shapes;  // Those of one device's shards.
  std::vector<int> memory_kinds;

  std::vector<TypeCode> types;
  Dims dims;  // Those of each array in turn.
  std::vector<size_t> ranks;
  std::vector<const char*> memory_names;
  std::vector<size_t> memory_name_sizes;
  std::vector<const Shape*> layouts;
  std::vector<std::string> shardings;  // Serialized.
  std::vector<const char*> sharding_texts;
  std::vector<size_t> sharding_sizes;
};

class Program {
 public:
  Program(const Client& client, std::string bytecode, std::string options);

  // Runs to the end, deletes the arguments that the program is given to keep, and writes a new
  // buffer for each result on each device of this process.
  void run(const ExecuteArgs& args) const;

  const std::string& bytecode() const { return bytecode_; }
  const std::string& options() const { return options_; }
  const std::string& name() const { return name_; }
  const Assignment& assignment() const { return assignment_; }
  const Ports& parameters() const { return parameters_; }
  const Ports& results() const { return results_; }
  int64_t temporary_bytes() const { return executable_->temporary_bytes(); }
  bool uses_float6() const { return uses_float6_; }
  bool has_shardings() const { return has_shardings_; }
  const Dims& donated() const { return donated_; }

  // What each device runs, before it is optimized, as serialize_hlo() gives it.
  const std::string& device_hlo() const;

  // Estimates of the work of one run, under XLA's names.
  const std::vector<NamedValue>& cost() const;

 private:
  std::unique_ptr<Module> device_module() const;
  void compile_for_devices(stablehlo::Imported imported);
  void run_on_devices(const ExecuteArgs& args) const;
  DeviceCall take_arguments(const ExecuteArgs& args, size_t device) const;
  void give_results(const Literal& result, const Device& device, Buffer** buffers) const;

  JobShape job_;
  std::string bytecode_;
  std::string options_;
  std::string name_;
  Assignment assignment_;
  Ports parameters_;
  Ports results_;
  Dims donated_;
  bool uses_float6_ = false;
  bool has_shardings_ = true;
  std::unique_ptr<Executable> executable_;
  mutable std::once_flag cost_is_known_;
  mutable std::vector<NamedValue> cost_;
  mutable std::once_flag device_hlo_is_known_;
  mutable std::string device_hlo_;
};

// The client destroys its handles to one program in any order.
struct ProgramHandle {
  std::shared_ptr<const Program> program;
  bool deleted = false;
};

}  // namespace ulpine::pjrt
