#include <unordered_map>

#include "ulpine/hlo/attribute_text.h"
#include "ulpine/hlo/join.h"
#include "ulpine/hlo/text.h"
#include "ulpine/hlo/value_text.h"
#include "ulpine/support/float_mode.h"

namespace ulpine {
namespace {

bool is_stack_frame_table(std::string_view name) {
  return std::ranges::find(kStackFrameTables, name) != kStackFrameTables.end();
}

// A name that reads back as one, here and in XLA.
std::string legal_name(std::string_view wanted) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  std::string name(wanted);
  for (char& c : name) {
    if (!is_letter(c) && (c < '0' || c > '9') && c != '.' && c != '-') c = '_';
  }
  const bool is_keyword = name == "ROOT" || name == "ENTRY" || is_stack_frame_table(name);
  if (name.empty() || is_keyword || !(is_letter(name[0]) || name[0] == '_')) name.insert(0, "_");
  return name;
}

class UniqueNames {
 public:
  std::string take(std::string_view wanted) {
    const std::string base = legal_name(wanted);
    std::string name = base;
    while (!last_suffix_.emplace(name, 0).second) {
      name = fmt::format("{}.{}", base, ++last_suffix_[base]);
    }
    return name;
  }

 private:
  std::unordered_map<std::string, int64_t> last_suffix_;
};

class Printer {
 public:
  std::string print(const Module& module) {
    print_header(module);
    UniqueNames names;
    for (const Computation* computation : module.computations()) {
      const std::string& name = computation_names_[computation] = names.take(computation->name);
      text_ += fmt::format("\n{}{} {{\n", computation == module.entry ? "ENTRY " : "", name);
      print_body(*computation);
      text_ += "}\n";
    }
    return std::move(text_);
  }

 private:
  void print_attribute(std::string_view name, std::string_view value) {
    if (!value.empty()) text_.append(", ").append(name).append("=").append(value);
  }

  void print_header(const Module& module) {
    text_ = "HloModule " + legal_name(module.name.empty() ? "module" : module.name);
    for (const auto& [name, value] : module.annotations.entries()) {
      if (!is_stack_frame_table(name)) print_attribute(name, value);
    }
    text_ += '\n';
    for (const std::string_view table : kStackFrameTables) {
      const std::string* rows = module.annotations.find(table);
      if (rows != nullptr) text_ += fmt::format("\n{}\n{}", table, *rows);
    }
  }

  void print_body(const Computation& computation) {
    UniqueNames names;
    instruction_names_.clear();
    for (Instruction* op : computation.instructions()) {
      instruction_names_.push_back(names.take(op->name.empty() ? to_string(op->op) : op->name));
      text_ += fmt::format("  {}{} = {} {}(", op == computation.root ? "ROOT " : "",
                           instruction_names_.back(), shape_text(op->shape), op->op);
      text_.append(arguments_text(*op)).append(")");
      print_attributes(*op);
      text_ += '\n';
    }
  }

  std::string names_of(const Instructions& ops) const {
    return join(ops, ", ", [&](const Instruction* op) { return instruction_names_.at(op->id); });
  }

  std::string arguments_text(const Instruction& op) const {
    if (op.is(Op::parameter)) return std::to_string(op.index());
    if (op.is(Op::constant)) return literal_text(op.literal());
    return names_of(op.operands);
  }

  void print_attributes(Instruction& op) {
    for (const Field& field : fields_of(op)) print_attribute(field.name, field.write());
    const auto name_of = [&](const Computation* callee) { return computation_names_.at(callee); };
    const CalleeNames callees = callee_names(op);
    for (size_t i = 0; i < callees.each.size(); ++i) {
      print_attribute(callees.each[i], name_of(op.called[i]));
    }
    if (!callees.all.empty() && !op.called.empty()) {
      print_attribute(callees.all, "{" + join(op.called, ", ", name_of) + "}");
    }
    if (!op.control_predecessors.empty()) {
      print_attribute("control-predecessors", "{" + names_of(op.control_predecessors) + "}");
    }
    for (const auto& [name, value] : op.annotations.entries()) print_attribute(name, value);
  }

  std::string text_;
  std::unordered_map<const Computation*, std::string> computation_names_;
  std::vector<std::string> instruction_names_;  // By id.
};

}  // namespace

std::string to_string(const Module& module) {
  const DefaultFloatMode float_mode;
  return Printer().print(module);
}

}  // namespace ulpine
