// The PJRT functions that compile, describe and run programs.
#include <cstring>

#include "ulpine/pjrt/program.h"
#include "ulpine/pjrt/protobuf.h"
#include "ulpine/pjrt/table.h"

namespace ulpine::pjrt {
namespace {

constexpr std::string_view kCodeFormat = "mlir", kHloFormat = "hlo_with_config";

// A serialized program is its source, in these fields. Loading it finds its kernels in the cache.
constexpr int kBytecodeField = 1, kOptionsField = 2;

ProgramHandle* load_program(const Client& client, std::string_view code, std::string_view options) {
  return new ProgramHandle{
      std::make_shared<Program>(client, std::string(code), std::string(options))};
}

// XLA's options only tune XLA, so they are ignored. Any other name is a mistake.
void check_compiler_options(std::string_view compile_options) {
  constexpr int kOverridesField = 7, kNameField = 1;
  for (const std::string_view entry : read_messages(compile_options, kOverridesField)) {
    const std::string_view name = read_message(entry, kNameField);
    if (!name.starts_with("xla_")) throw InvalidInput("No such compile option: '{}'", name);
  }
}

void compile_program(CompileArgs& args) {
  check_compiler_options(view_of(args.options));
  if (view_of(args.code->format) != kCodeFormat) {
    throw Unsupported("a program must be StableHLO, not '{}'", view_of(args.code->format));
  }
  args.program =
      load_program(*args.subject, {args.code->data, args.code->bytes}, view_of(args.options));
}

std::string serialize_program(const Program& program) {
  return message_field(kBytecodeField, program.bytecode()) +
         message_field(kOptionsField, program.options());
}

void deserialize_program(DeserializeArgs& args) {
  const std::string_view serialized = view_of(args.serialized);
  const std::string_view options =
      args.options.size != 0 ? view_of(args.options) : read_message(serialized, kOptionsField);
  args.program = load_program(*args.subject, read_message(serialized, kBytecodeField), options);
}

// For as_text(): the program as it came, which jaxlib converts to HLO. It cannot convert shardings,
// so a program that has any comes as each device runs it.
void copy_code(GetCodeArgs& args) {
  if (args.subject->program->uses_float6()) {
    throw Unsupported("jaxlib would abort if it converted a program with float6 to HLO");
  }
  const Program& program = *args.subject->program;
  const bool is_hlo = program.has_shardings();
  const std::string& code = is_hlo ? program.device_hlo() : program.bytecode();
  if (args.code->data != nullptr) {
    std::memcpy(args.code->data, code.data(), std::min(code.size(), args.code->bytes));
  }
  args.code->bytes = code.size();
  args.code->format = list_of(is_hlo ? kHloFormat : kCodeFormat);
}

void execute_program(ExecuteArgs& args) {
  args.subject->program->run(args);
  if (args.done != nullptr) std::fill_n(args.done, args.device_count, ready_event());
}

int64_t total_bytes(const std::vector<Shape>& shapes) { return Shape::tuple(shapes).nbytes(); }

MemoryStats memory_stats(const Program& program) {
  const MemoryUse use = {
      .arguments = total_bytes(program.parameters().shapes),
      .results = total_bytes(program.results().shapes),
      .aliased = total_bytes(pick(program.parameters().shapes, program.donated())),
      .temporaries = program.temporary_bytes()};
  const int64_t total = use.arguments + use.results + use.temporaries - use.aliased;
  return {.device = use, .peak = total, .total = total};
}

RaggedList<const char*> memory_kinds_of(const Ports& ports) {
  return {ports.shapes.size(), ports.memory_names.data(), ports.memory_name_sizes.data()};
}

RaggedList<const char*> shardings_of(const Ports& ports) {
  return {ports.shardings.size(), ports.sharding_texts.data(), ports.sharding_sizes.data()};
}

// A query about the program behind a handle.
template <typename Body>
Function describe(Body) {
  return query<ProgramHandle>([](ProgramHandle& it) { return Body{}(*it.program); });
}

void add_port_queries(Table table) {
  table[Slot::program_output_count] =
      describe([](const Program& it) { return it.results().shapes.size(); });
  table[Slot::program_output_types] =
      describe([](const Program& it) { return list_of(it.results().types); });
  table[Slot::program_output_dims] = describe([](const Program& it) {
    const Ports& ports = it.results();
    return RaggedList<int64_t>{ports.ranks.size(), ports.dims.data(), ports.ranks.data()};
  });
  table[Slot::program_output_memory_kinds] =
      describe([](const Program& it) { return memory_kinds_of(it.results()); });
  table[Slot::program_parameter_memory_kinds] =
      describe([](const Program& it) { return memory_kinds_of(it.parameters()); });
}

void add_assignment_queries(Table table) {
  table[Slot::program_replicas] =
      describe([](const Program& it) { return static_cast<size_t>(it.assignment().replicas); });
  table[Slot::program_partitions] =
      describe([](const Program& it) { return static_cast<size_t>(it.assignment().partitions); });
  table[Slot::loaded_devices] =
      describe([](const Program& it) { return list_of(it.assignment().local_devices); });
  table[Slot::loaded_logical_ids] =
      describe([](const Program& it) { return list_of(it.assignment().logical_ids); });
  table[Slot::loaded_assignment] =
      describe([](const Program& it) { return give_away(serialize(it.assignment())); });
}

void add_program_queries(Table table) {
  table[Slot::program_name] = describe([](const Program& it) { return list_of(it.name()); });
  table[Slot::program_code] = function<GetCodeArgs>([](GetCodeArgs& args) { copy_code(args); });
  table[Slot::program_serialize] =
      describe([](const Program& it) { return give_away(serialize_program(it)); });
  table[Slot::program_memory_stats] = describe([](const Program& it) { return memory_stats(it); });
  table[Slot::program_code_size] =
      describe([](const Program& it) { return memory_stats(it).device.code; });
  table[Slot::program_cost] = describe([](const Program& it) {
    return CountedList<NamedValue>{it.cost().size(), it.cost().data()};
  });
}

}  // namespace

void add_program_functions(Table table) {
  table[Slot::client_compile] =
      function<CompileArgs>([](CompileArgs& args) { compile_program(args); });
  table[Slot::client_deserialize] =
      function<DeserializeArgs>([](DeserializeArgs& args) { deserialize_program(args); });
  table[Slot::loaded_execute] =
      function<ExecuteArgs>([](ExecuteArgs& args) { execute_program(args); });
  table[Slot::loaded_program] =
      query<ProgramHandle>([](ProgramHandle& it) { return new ProgramHandle{it.program}; });
  table[Slot::loaded_delete] = command<ProgramHandle>([](ProgramHandle& it) { it.deleted = true; });
  table[Slot::loaded_is_deleted] =
      query<ProgramHandle>([](ProgramHandle& it) { return it.deleted; });
  table[Slot::loaded_destroy] = table[Slot::program_destroy] = destructor<ProgramHandle>();
  add_port_queries(table);
  add_assignment_queries(table);
  add_program_queries(table);
}

// Without this extension, jaxlib converts each program to HLO only to look for its shardings.
const ExtensionHeader* shardings_extension(const ExtensionHeader* next) {
  static const Extension<2> extension = {
      {sizeof(Extension<2>), ExtensionKind::shardings, next},
      {describe([](const Program& it) { return shardings_of(it.parameters()); }),
       describe([](const Program& it) { return shardings_of(it.results()); })}};
  return &extension.header;
}

}  // namespace ulpine::pjrt
