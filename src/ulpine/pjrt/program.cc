#include "ulpine/pjrt/program.h"

#include <atomic>

#include "ulpine/hlo/rewrite.h"
#include "ulpine/passes/canonicalize.h"
#include "ulpine/pjrt/cost.h"
#include "ulpine/pjrt/interrupt.h"
#include "ulpine/support/flags.h"
#include "ulpine/support/float_mode.h"

namespace ulpine::pjrt {
namespace {

std::atomic<void (*)()> interrupt_check = nullptr;

// On one device they say nothing, and the evaluator does not know them.
void remove_placement_hints(Module& module) {
  rewrite(module, [](Builder& builder, Instruction& op) -> Instruction* {
    if (!is_placement_hint(op)) return nullptr;
    return op.shape.is_tuple() ? builder.tuple(op.operands) : op.operand(0);
  });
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

NamedValue cost_entry(std::string_view name, double amount) {
  NamedValue value{{sizeof(NamedValue), nullptr}, list_of(name), NamedValue::Kind::real};
  value.real = static_cast<float>(amount);
  value.count = 1;
  return value;
}

}  // namespace

void set_interrupt_check(void (*check)()) { interrupt_check = check; }

Ports::Ports(const std::vector<stablehlo::Port>& ports) {
  for (const stablehlo::Port& port : ports) {
    const int kind = port.memory_kind.empty() ? 0 : find_memory_kind(port.memory_kind);
    shapes.push_back(port.shape);
    memory_kinds.push_back(kind);
    types.push_back(type_code_of(port.shape.type()));
    dims.insert(dims.end(), port.shape.dims().begin(), port.shape.dims().end());
    ranks.push_back(port.shape.rank());
    memory_names.push_back(kMemoryKinds[kind].data());
    memory_name_sizes.push_back(kMemoryKinds[kind].size());
  }
  for (const Shape& shape : shapes) layouts.push_back(&shape);
}

Program::Program(const Client& client, std::string bytecode, std::string options)
    : bytecode_(std::move(bytecode)),
      options_(std::move(options)),
      assignment_(read_assignment(options_, client)) {
  const DefaultFloatMode mode;  // jaxlib compiles on a thread that flushes subnormals.
  stablehlo::Imported imported = stablehlo::import_bytecode(bytecode_);
  name_ = imported.module->name;
  if (assignment_.devices.size() != 1) {
    throw Unsupported("{} spans {} devices, but a program can use only one", name_,
                      assignment_.devices.size());
  }
  parameters_ = Ports(imported.parameters);
  results_ = Ports(imported.results);
  for (int64_t i = 0; i < std::ssize(imported.parameters); ++i) {
    if (imported.parameters[i].donated) donated_.push_back(i);
  }
  uses_float6_ = has_float6(*imported.module);
  remove_placement_hints(*imported.module);
  executable_ = compile(std::move(imported.module), {.backend = flags().backend});
}

void Program::run(std::span<Buffer* const> arguments, std::span<const int64_t> kept, Device& device,
                  Buffer** results) const {
  if (arguments.size() != parameters_.shapes.size()) {
    throw InvalidInput("{} takes {} arguments, but got {}", name_, parameters_.shapes.size(),
                       arguments.size());
  }
  std::vector<Literal> literals;
  literals.reserve(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    // JAX passes an empty array for a token.
    literals.push_back(parameters_.shapes[i].is_array() ? arguments[i]->contents() : Literal());
  }
  RunOptions options = {.check_interrupt = interrupt_check.load()};
  for (const int64_t i : donated_) {
    if (contains(kept, i)) continue;
    arguments[i]->mark_deleted();
    if (can_overwrite(literals[i])) options.donated.push_back(i);
  }
  const Literal result = executable_->run(literals, options);
  for (size_t i = 0; i < results_.shapes.size(); ++i) {
    const Literal& leaf = results_.shapes.size() == 1 ? result : result.elements()[i];
    results[i] = new Buffer(leaf, device.memories[results_.memory_kinds[i]]);
  }
}

const std::vector<NamedValue>& Program::cost() const {
  std::call_once(cost_is_known_, [this] {
    const Cost cost = estimate_cost(*stablehlo::import_bytecode(bytecode_).module);
    cost_ = {cost_entry("flops", cost.flops), cost_entry("transcendentals", cost.transcendentals),
             cost_entry("bytes accessed", cost.bytes)};
  });
  return cost_;
}

}  // namespace ulpine::pjrt
