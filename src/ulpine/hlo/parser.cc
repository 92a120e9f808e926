#include <unordered_map>

#include "ulpine/hlo/attribute_text.h"
#include "ulpine/hlo/builder.h"
#include "ulpine/hlo/scan.h"
#include "ulpine/hlo/shape_inference.h"
#include "ulpine/hlo/text.h"
#include "ulpine/hlo/value_text.h"
#include "ulpine/hlo/verifier.h"
#include "ulpine/support/float_mode.h"

namespace ulpine {
namespace {

// Attributes are looked up one by one, so their number is bounded.
constexpr size_t kMaxAttributes = 256;

// The things of one kind that text may refer to by name. Each is defined before it is used.
template <typename Thing>
class Scope {
 public:
  explicit Scope(std::string_view kind) : kind_(kind) {}

  void define(const Location& where, std::string_view name, Thing* thing) {
    if (!things_.emplace(name, thing).second) {
      throw InvalidInput(where, "there is already {} named '{}'", kind_, name);
    }
  }

  Thing* read(Scanner& scanner) const {
    scanner.accept("%");
    const auto found = things_.find(scanner.peek_word());
    if (found == things_.end()) {
      scanner.fail_expecting(fmt::format("the name of {} that is defined above", kind_));
    }
    scanner.name();
    return found->second;
  }

  std::vector<Thing*> read_list(Scanner& scanner) const {
    std::vector<Thing*> things;
    scanner.list("{", "}", [&] { things.push_back(read(scanner)); });
    return things;
  }

 private:
  std::string_view kind_;
  std::unordered_map<std::string_view, Thing*> things_;
};

// Reads ", name=" pairs, and leaves each value to `read_value`. Returns the names.
std::vector<std::string_view> read_attribute_list(
    Scanner& scanner, const std::function<void(std::string_view, const Location&)>& read_value) {
  std::vector<std::string_view> names;
  while (scanner.accept(",")) {
    const Location where = scanner.location();
    const std::string_view name = scanner.word("the name of an attribute");
    if (std::ranges::find(names, name) != names.end()) {
      throw InvalidInput(where, "the attribute '{}' is given twice", name);
    }
    if (names.size() == kMaxAttributes) {
      throw InvalidInput(where, "there are more attributes than the limit of {}", kMaxAttributes);
    }
    names.push_back(name);
    scanner.expect("=");
    read_value(name, where);
  }
  return names;
}

bool next_is_instruction(Scanner scanner) {
  if (scanner.accept_word("ROOT")) return true;
  scanner.accept("%");
  return scanner.accept(scanner.peek_word()) && scanner.next_is("=");
}

// The ops of XLA that ulpine lacks: dynamic shapes, transfers and asynchronous pairs.
bool is_unsupported_opcode(std::string_view name) {
  constexpr std::string_view names[] = {
      "dynamic-reshape",   "set-dimension-size",      "send", "recv",
      "ragged-all-to-all", "rng-get-and-update-state"};
  return name.ends_with("-start") || name.ends_with("-update") || name.ends_with("-done") ||
         std::ranges::find(names, name) != std::end(names);
}

// Reads the instructions of one computation.
class BodyParser {
 public:
  BodyParser(Scanner& scanner, const Scope<Computation>& computations, Computation& computation)
      : scanner_(&scanner), computations_(&computations), builder_(computation) {}

  void parse() {
    Computation& computation = builder_.computation();
    Instruction* last = nullptr;
    do {
      const Location where = scanner_->location();
      const bool is_root = scanner_->accept_word("ROOT");
      if (is_root && computation.root != nullptr) {
        throw InvalidInput(where, "{} has two roots", computation.name);
      }
      last = parse_instruction(where);
      if (is_root) computation.root = last;
    } while (!scanner_->at_end() && !scanner_->next_is("}"));
    if (computation.root == nullptr) computation.root = last;
    verify_parameters(computation);
  }

 private:
  // What the text says of one instruction, before it is checked.
  struct Draft : Instruction {
    bool has_shape = false;
    std::optional<ScanAttrs> scan;
  };

  Instruction* parse_instruction(const Location& where) {
    Draft draft;
    draft.location = where;
    const std::string_view name = scanner_->name();
    scanner_->expect("=");
    draft.has_shape = next_is_shape(*scanner_);
    if (draft.has_shape) draft.shape = read_shape(*scanner_);
    read_opcode(draft);
    builder_.set_origin(&draft);
    read_arguments(draft);
    read_attributes(draft);

    Instruction* op = draft.scan ? build_scan_loop(draft) : build(draft);
    builder_.set_origin(nullptr);
    instructions_.define(where, name, op);
    // A scan of no steps may come to no new instruction at all.
    if (op != builder_.computation().instructions().back() || !op->name.empty()) return op;
    op->name = name;
    op->annotations = std::move(draft.annotations);
    op->control_predecessors = std::move(draft.control_predecessors);
    return op;
  }

  void read_opcode(Draft& draft) {
    const std::string_view name = scanner_->peek_word();
    if (name == "scan") draft.scan.emplace();
    const std::optional<Op> op = draft.scan ? Op::call : parse_op(name);
    if (!op && is_unsupported_opcode(name)) {
      throw Unsupported(scanner_->location(), "the op '{}' is not supported", name);
    }
    if (!op) scanner_->fail_expecting("an opcode");
    scanner_->accept(name);
    draft.op = *op;
    draft.attributes = default_attributes(*op);
  }

  void read_arguments(Draft& draft) {
    if (!draft.is(Op::parameter) && !draft.is(Op::constant)) {
      return scanner_->list("(", ")", [&] { draft.operands.push_back(read_operand()); });
    }
    if (!draft.has_shape) throw InvalidInput(draft.location, "a {} needs a shape", draft.op);
    scanner_->expect("(");
    if (draft.is(Op::parameter)) {
      const int64_t number = scanner_->integer();
      // Each missing parameter would have to follow, so this bounds the memory that they get.
      if (number > builder_.computation().size() + std::ssize(scanner_->rest())) {
        throw InvalidInput(draft.location, "parameter: not all numbers below {} are used", number);
      }
      draft.attributes = IndexAttrs{number};
    } else {
      read_constant(draft);
    }
    scanner_->expect(")");
  }

  Instruction* read_operand() {
    if (!next_is_shape(*scanner_)) return instructions_.read(*scanner_);
    const Location where = scanner_->location();
    const Shape shape = read_shape(*scanner_);
    Instruction* operand = instructions_.read(*scanner_);
    if (operand->shape != shape) {
      throw InvalidInput(where, "{} is {}, not {}", operand->name, operand->shape, shape);
    }
    return operand;
  }

  // A constant tuple becomes a tuple of constants, so that later layers see only arrays.
  void read_constant(Instruction& draft) {
    const Shape& shape = draft.shape;
    if (shape.is_array()) {
      draft.attributes = ConstantAttrs{read_array(*scanner_, shape)};
      return;
    }
    draft.op = shape.is_tuple() ? Op::tuple : Op::after_all;
    draft.attributes = {};
    if (!shape.is_tuple()) return scanner_->expect("token");
    scanner_->expect("(");
    for (const Shape& element : shape.elements()) {
      if (!draft.operands.empty()) scanner_->expect(",");
      if (!scanner_->next_is("(") && next_is_shape(*scanner_)) read_shape(*scanner_);
      Instruction part{.op = Op::constant, .shape = element};
      read_constant(part);
      draft.operands.push_back(builder_.add(part.op, element, part.operands, part.attributes));
    }
    scanner_->expect(")");
  }

  // Called computations and control predecessors are fields too, but only the parser has the names.
  void add_reference_fields(Draft& draft, std::vector<Field>& fields) const {
    const CalleeNames names = callee_names(draft);
    draft.called.resize(names.each.size());
    for (size_t i = 0; i < names.each.size(); ++i) {
      Computation** slot = &draft.called[i];
      fields.push_back(
          {names.each[i], true, [=, this](Scanner& s) { *slot = computations_->read(s); }});
    }
    if (!names.all.empty()) {
      fields.push_back({names.all, draft.is(Op::conditional),
                        [&](Scanner& s) { draft.called = computations_->read_list(s); }});
    }
    if (draft.is(Op::custom_call)) {
      fields.push_back(
          {"to_apply", false, [&](Scanner& s) { draft.called = {computations_->read(s)}; }});
    }
    fields.push_back({"control-predecessors", false, [&](Scanner& s) {
                        draft.control_predecessors = instructions_.read_list(s);
                      }});
  }

  void read_attributes(Draft& draft) {
    std::vector<Field> fields = draft.scan ? fields_of(*draft.scan) : fields_of(draft);
    add_reference_fields(draft, fields);
    const std::string_view opcode = draft.scan ? "scan" : to_string(draft.op);
    const auto given =
        read_attribute_list(*scanner_, [&](std::string_view name, const Location& where) {
          const auto known = std::ranges::find(fields, name, &Field::name);
          if (known != fields.end()) return known->read(*scanner_);
          if (!is_annotation(draft.op, name)) {
            throw InvalidInput(where, "{} has no attribute '{}'", opcode, name);
          }
          std::string text(scanner_->raw_value());
          if (name == "literal" && !text.starts_with('('))
            text.append(" ").append(scanner_->raw_value());
          draft.annotations.set(name, std::move(text));
        });
    for (const Field& wanted : fields) {
      if (wanted.required && std::ranges::find(given, wanted.name) == given.end()) {
        throw InvalidInput(draft.location, "{} needs the attribute '{}'", opcode, wanted.name);
      }
    }
  }

  Instruction* build(Draft& draft) {
    if (draft.has_shape || draft.shape.is_array()) {
      return builder_.add(draft.op, std::move(draft.shape), std::move(draft.operands),
                          std::move(draft.attributes), std::move(draft.called));
    }
    Instruction* op = builder_.add(draft.op, std::move(draft.operands), std::move(draft.attributes),
                                   std::move(draft.called));
    // Inferred tuples could double in size with each line.
    if (op->shape.is_tuple()) {
      throw InvalidInput(draft.location, "{}: the shape of a tuple must be written out", op->op);
    }
    return op;
  }

  Instruction* build_scan_loop(const Draft& draft) {
    builder_.set_origin(nullptr);
    try {
      Instruction* op = build_scan(builder_, draft.operands, *draft.scan, draft.called[0]);
      if (op->shape == draft.shape) return op;
      throw InvalidInput("the result is {}, but is declared as {}", op->shape, draft.shape);
    } catch (const InvalidInput& error) {
      throw InvalidInput(draft.location, "scan: {}", error.what());
    }
  }

  Scanner* scanner_;
  const Scope<Computation>* computations_;
  Builder builder_;
  Scope<Instruction> instructions_{"an instruction"};
};

class ModuleParser {
 public:
  ModuleParser(std::string_view text, std::string_view file_name) : scanner_(text, file_name) {}

  std::unique_ptr<Module> parse() {
    refuse_mlir();
    read_header();
    for (const std::string_view table : kStackFrameTables) read_table(table);
    Computation* last = nullptr;
    do {
      last = next_is_instruction(scanner_) ? read_bare_instructions() : read_computation();
    } while (!scanner_.at_end());
    if (module_->entry == nullptr) module_->entry = last;
    verify(*module_);
    return std::move(module_);
  }

 private:
  void refuse_mlir() {
    if (scanner_.next_is("module @") || scanner_.next_is("func.func") || scanner_.next_is("#")) {
      throw InvalidInput(
          scanner_.location(),
          "this is MLIR, not HLO text. From JAX, use jit(f).lower(...).as_text(\"hlo\")");
    }
  }

  void read_header() {
    module_->name = "module";
    if (!scanner_.accept_word("HloModule")) return;
    module_->name = scanner_.name();
    read_attribute_list(scanner_, [&](std::string_view name, const Location& /*where*/) {
      module_->annotations.set(name, std::string(scanner_.raw_value()));
    });
  }

  // Each row is a number and a value.
  void read_table(std::string_view name) {
    if (!scanner_.accept_word(name)) return;
    std::string rows;
    while (scanner_.rest().substr(0, 1).find_first_of("0123456789") == 0) {
      const int64_t number = scanner_.integer();
      rows += fmt::format("{} {}\n", number, scanner_.raw_value());
    }
    module_->annotations.set(name, std::move(rows));
  }

  Computation* add_computation(std::string_view name, bool is_entry, const Location& where) {
    if (is_entry && module_->entry != nullptr) {
      throw InvalidInput(where, "the module already has an entry computation");
    }
    Computation* computation = module_->add_computation(std::string(name));
    if (is_entry) module_->entry = computation;
    return computation;
  }

  Computation* read_bare_instructions() {
    Computation* computation = add_computation("main", true, scanner_.location());
    BodyParser(scanner_, computations_, *computation).parse();
    return computation;
  }

  Computation* read_computation() {
    const Location where = scanner_.location();
    const bool is_entry = scanner_.accept_word("ENTRY");
    scanner_.accept("%");
    const std::string_view name = scanner_.word("a computation or an instruction");
    Computation* computation = add_computation(name, is_entry, where);
    const std::optional<Shape> signature = read_signature();
    scanner_.expect("{");
    BodyParser(scanner_, computations_, *computation).parse();
    scanner_.expect("}");
    read_attribute_list(scanner_, [&](std::string_view, const Location&) { scanner_.raw_value(); });
    if (signature && *signature != signature_of(*computation)) {
      throw InvalidInput(where, "the signature of {} does not match its parameters and root", name);
    }
    computations_.define(where, name, computation);
    return computation;
  }

  // The parameters' shapes and then the result's, as one tuple.
  std::optional<Shape> read_signature() {
    if (!scanner_.next_is("(")) return std::nullopt;
    std::vector<Shape> shapes;
    scanner_.list("(", ")", [&] {
      scanner_.name();
      scanner_.expect(":");
      shapes.push_back(read_shape(scanner_));
    });
    scanner_.expect("->");
    shapes.push_back(read_shape(scanner_));
    return Shape::tuple(std::move(shapes));
  }

  static Shape signature_of(const Computation& computation) {
    std::vector<Shape> shapes;
    for (const Instruction* parameter : computation.parameters())
      shapes.push_back(parameter->shape);
    shapes.push_back(computation.root->shape);
    return Shape::tuple(std::move(shapes));
  }

  Scanner scanner_;
  std::unique_ptr<Module> module_ = std::make_unique<Module>();
  Scope<Computation> computations_{"a computation"};
};

}  // namespace

std::unique_ptr<Module> parse_hlo(std::string_view text, std::string_view file_name) {
  const DefaultFloatMode float_mode;
  return ModuleParser(text, file_name).parse();
}

}  // namespace ulpine
