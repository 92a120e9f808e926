#include "cli/commands.h"
#include "cli/inputs.h"
#include "ulpine/array/file.h"
#include "ulpine/audit/auditor.h"

namespace ulpine::cli {
namespace {

// Splits "KEY=FORMAT". A scope may hold an equals sign, and a format never does.
std::pair<std::string, std::string> split_format_choice(const std::string& choice,
                                                        std::string_view option) {
  const size_t equals = choice.rfind('=');
  if (equals == 0 || equals == std::string::npos || equals + 1 == choice.size()) {
    throw InvalidInput("{} takes NAME=FORMAT, not '{}'", option, choice);
  }
  const std::string format = choice.substr(equals + 1);
  return {choice.substr(0, equals), format == "keep" ? "" : format};
}

FormatPolicy policy_of_options(const AuditCommand& command) {
  std::vector<FormatRule> rules;
  if (!command.format.empty()) rules.push_back({.format = command.format});
  const auto add = [&](const std::vector<std::string>& choices, std::string_view option,
                       std::string FormatRule::* condition) {
    for (const std::string& choice : choices) {
      FormatRule& rule = rules.emplace_back();
      std::tie(rule.*condition, rule.format) = split_format_choice(choice, option);
    }
  };
  add(command.types, "--type", &FormatRule::type);
  add(command.ops, "--op", &FormatRule::op);
  add(command.scopes, "--scope", &FormatRule::scope);
  if (rules.empty()) throw InvalidInput("choose a format to audit, as with --format f8e4m3fn");
  return FormatPolicy(rules);
}

void write_report(const std::string& path, std::string_view text) {
  if (path == "-") return fmt::print("{}", text);
  AtomicFile file(path);
  file.write(0, text);
  file.commit();
}

}  // namespace

void execute(const AuditCommand& command) {
  const FormatPolicy policy = policy_of_options(command);
  std::unique_ptr<Module> module = read_program(command.program);
  const std::vector<Literal> arguments =
      gather_arguments(*module->entry, command.inputs, command.seed);
  const audit::Report report = audit::Auditor(std::move(module), policy).run(arguments);

  if (command.json != "-" && command.html != "-") {
    fmt::print("{}",
               to_table(report, command.all ? std::ssize(report.ops) : audit::kUsualTableRows));
  }
  if (!command.json.empty()) write_report(command.json, to_json(report));
  if (!command.html.empty()) write_report(command.html, to_html(report));
  if (command.check && report.fault_count() > 0) throw Error("the audit found faults");
}

}  // namespace ulpine::cli
