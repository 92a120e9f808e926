#include "ulpine/pjrt/program.h"

#include <atomic>

#include "ulpine/hlo/rewrite.h"
#include "ulpine/hlo/sharding_annotation.h"
#include "ulpine/hlo/text.h"
#include "ulpine/passes/canonicalize.h"
#include "ulpine/passes/helpers.h"
#include "ulpine/passes/sharding/partition.h"
#include "ulpine/pjrt/cost.h"
#include "ulpine/pjrt/hlo_proto.h"
#include "ulpine/pjrt/interrupt.h"
#include "ulpine/pjrt/sharding_proto.h"
#include "ulpine/support/flags.h"
#include "ulpine/support/float_mode.h"

namespace ulpine::pjrt {
namespace {

std::atomic<void (*)()> interrupt_check = nullptr;

// On one device they say nothing, and the evaluator does not know them.
bool remove_placement_hints(Module& module) {
  return rewrite(module, [](Builder& builder, Instruction& op) -> Instruction* {
    if (!is_placement_hint(op)) return nullptr;
    return op.shape.is_tuple() ? builder.tuple(op.operands) : op.operand(0);
  });
}

// Each result passes through a copy that has its port's sharding, or none if the client left that
// to the compiler.
void state_placement(stablehlo::Imported& imported, const Assignment& assignment) {
  write_device_counts(*imported.module, {assignment.replicas, assignment.partitions});
  const std::vector<stablehlo::Port>& ports = imported.results;
  Computation& entry = *imported.module->entry;
  Builder b(entry);
  Instructions results = ports.size() == 1 ? Instructions{entry.root} : entry.root->operands;
  for (size_t i = 0; i < results.size(); ++i) {
    results[i] = b.add(Op::copy, {results[i]});
    results[i]->annotations = ports[i].annotations;
  }
  entry.root = tuple_unless_single(b, results);
}

bool has_float6(const Module& module) {
  return std::ranges::any_of(module.computations(), [](const Computation* computation) {
    return std::ranges::any_of(computation->instructions(),
                               [](const Instruction* op) { return op->type().bits == 6; });
  });
}

// Another buffer, another thread or NumPy may still be reading the memory of a deleted buffer.
bool can_overwrite(const Literal& literal) {
  return !literal.read_only() && literal.owner().use_count() == 1;
}

void require_passed_once(const Dims& donated, std::span<Buffer* const> arguments) {
  if (donated.empty()) return;
  std::vector<Buffer*> sorted(arguments.begin(), arguments.end());
  std::ranges::sort(sorted);
  for (const int64_t i : donated) {
    if (std::ranges::equal_range(sorted, arguments[i]).size() > 1) {
      throw InvalidInput("argument {} is donated, so it cannot also be another argument", i);
    }
  }
}

NamedValue cost_entry(std::string_view name, double amount) {
  NamedValue value{{sizeof(NamedValue), nullptr}, list_of(name), NamedValue::Kind::real};
  value.real = static_cast<float>(amount);
  value.count = 1;
  return value;
}

}  // namespace

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

Ports::Ports(const std::vector<stablehlo::Port>& ports, const std::vector<Sharding>& shardings) {
  for (const stablehlo::Port& port : ports) {
    const Shape shape =
        shardings.empty() ? port.shape : shardings[shapes.size()].shard_shape(port.shape);
    const int kind = port.memory_kind.empty() ? 0 : find_memory_kind(port.memory_kind);
    shapes.push_back(shape);
    memory_kinds.push_back(kind);
    types.push_back(type_code_of(shape.type()));
    dims.insert(dims.end(), shape.dims().begin(), shape.dims().end());
    ranks.push_back(shape.rank());
    memory_names.push_back(kMemoryKinds[kind].data());
    memory_name_sizes.push_back(kMemoryKinds[kind].size());
  }
  for (const Shape& shape : shapes) layouts.push_back(&shape);
  for (const Sharding& sharding : shardings) this->shardings.push_back(serialize(sharding));
  for (const std::string& message : this->shardings) {
    sharding_texts.push_back(message.data());
    sharding_sizes.push_back(message.size());
  }
}

Program::Program(const Client& client, std::string bytecode, std::string options)
    : job_(client.job),
      bytecode_(std::move(bytecode)),
      options_(std::move(options)),
      assignment_(read_assignment(options_, client)) {
  const DefaultFloatMode mode;  // jaxlib compiles on a thread that flushes subnormals.
  stablehlo::Imported imported = stablehlo::import_bytecode(bytecode_);
  name_ = imported.module->name;
  for (int64_t i = 0; i < std::ssize(imported.parameters); ++i) {
    if (imported.parameters[i].donated) donated_.push_back(i);
  }
  uses_float6_ = has_float6(*imported.module);
  if (assignment_.devices.size() > 1) {
    compile_for_devices(std::move(imported));
    return;
  }
  parameters_ = Ports(imported.parameters, {});
  results_ = Ports(imported.results, {});
  has_shardings_ = remove_placement_hints(*imported.module);
  executable_ = compile(std::move(imported.module), {.backend = flags().backend});
}

void Program::compile_for_devices(stablehlo::Imported imported) {
  state_placement(imported, assignment_);
  auto sharded = std::make_unique<ShardedExecutable>(std::move(imported.module),
                                                     CompileOptions{.backend = flags().backend});
  parameters_ = Ports(imported.parameters, sharded->parameter_shardings());
  results_ = Ports(imported.results, sharded->result_shardings());
  executable_ = std::move(sharded);
}

void Program::run(const ExecuteArgs& args) const {
  if (args.device_count != assignment_.local_devices.size()) {
    throw InvalidInput("{} runs on {} devices here, but got arguments for {}", name_,
                       assignment_.local_devices.size(), args.device_count);
  }
  if (args.argument_count != parameters_.shapes.size()) {
    throw InvalidInput("{} takes {} arguments, but got {}", name_, parameters_.shapes.size(),
                       args.argument_count);
  }
  if (args.device_count == 0) return;
  if (assignment_.devices.size() > 1) return run_on_devices(args);
  DeviceCall call = take_arguments(args, 0);
  give_results(executable_->run(call.arguments, {std::move(call.donated), interrupt_check.load()}),
               args.device != nullptr ? *args.device : *assignment_.devices[0], args.results[0]);
}

void Program::run_on_devices(const ExecuteArgs& args) const {
  std::vector<DeviceCall> calls;
  for (size_t i = 0; i < args.device_count; ++i) calls.push_back(take_arguments(args, i));
  std::unique_ptr<Transport> transport;
  if (calls.size() < assignment_.devices.size()) {
    Dims ids;
    for (const Device* device : assignment_.devices) ids.push_back(device->id);
    transport = join_job(job_).connect(ids);
  }
  const std::vector<Literal> results =
      static_cast<const ShardedExecutable&>(*executable_)
          .run_shards(calls, interrupt_check.load(), transport.get());
  for (size_t i = 0; i < results.size(); ++i) {
    give_results(results[i], *assignment_.local_devices[i], args.results[i]);
  }
}

DeviceCall Program::take_arguments(const ExecuteArgs& args, size_t device) const {
  Buffer* const* buffers = args.arguments[device];
  DeviceCall call = {.device = assignment_.local_positions[device]};
  call.arguments.reserve(args.argument_count);
  for (size_t i = 0; i < args.argument_count; ++i) {
    // JAX passes an empty array for a token.
    call.arguments.push_back(parameters_.shapes[i].is_array() ? buffers[i]->contents() : Literal());
  }
  const List<int64_t> kept = args.options->kept_arguments;
  Dims donated = donated_;
  std::erase_if(donated, [&](int64_t i) { return contains({kept.data, kept.size}, i); });
  require_passed_once(donated, {buffers, args.argument_count});
  for (const int64_t i : donated) {
    buffers[i]->mark_deleted();
    if (can_overwrite(call.arguments[i])) call.donated.push_back(i);
  }
  return call;
}

void Program::give_results(const Literal& result, const Device& device, Buffer** buffers) const {
  for (size_t i = 0; i < results_.shapes.size(); ++i) {
    const Literal& leaf = results_.shapes.size() == 1 ? result : result.elements()[i];
    buffers[i] = new Buffer(leaf, device.memories[results_.memory_kinds[i]]);
  }
}

std::unique_ptr<Module> Program::device_module() const {
  const DefaultFloatMode mode;
  stablehlo::Imported imported = stablehlo::import_bytecode(bytecode_);
  if (assignment_.devices.size() > 1) {
    state_placement(imported, assignment_);
    partition(*imported.module);
  }
  return std::move(imported.module);
}

// The client asks for the size and then for the bytes, and two serializations can differ in size.
const std::string& Program::device_hlo() const {
  std::call_once(device_hlo_is_known_,
                 [this] { device_hlo_ = serialize_hlo(to_string(*device_module())); });
  return device_hlo_;
}

const std::vector<NamedValue>& Program::cost() const {
  std::call_once(cost_is_known_, [this] {
    const Cost cost = estimate_cost(*device_module());
    cost_ = {cost_entry("flops", cost.flops), cost_entry("transcendentals", cost.transcendentals),
             cost_entry("bytes accessed", cost.bytes)};
  });
  return cost_;
}

}  // namespace ulpine::pjrt
