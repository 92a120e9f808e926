// The subcommands of `ulpine`. Each takes its parsed options, and throws ulpine::Error on failure.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ulpine/hlo/module.h"

namespace ulpine::cli {

struct RunCommand {
  std::string program;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::string backend = "cpu";
  uint64_t seed = 0;
  bool full = false;
  bool time = false;
  bool check = false;
  std::optional<double> tolerance;
};
void execute(const RunCommand& command);

struct OptCommand {
  std::string program;
  std::string output;
  std::vector<std::string> conversions;  // Each is "from:to".
  std::string target;
  bool report = false;
  bool optimize = false;
  bool fuse = false;
};
void execute(const OptCommand& command);

struct AuditCommand {
  std::string program;
  std::vector<std::string> inputs;
  uint64_t seed = 0;
  std::string format;
  std::vector<std::string> types, ops, scopes;  // Each is "name=format".
  std::string json, html;
  bool all = false;
  bool check = false;
};
void execute(const AuditCommand& command);

struct FormatsCommand {
  std::string name;  // Empty for a table of all.
};
void execute(const FormatsCommand& command);

struct QuantizeCommand {
  std::string input;
  std::string output;
  std::string format;
  std::string rounding = "nearest_even";
  std::string scale_rule = "ocp";
  std::string layout;
  std::vector<std::string> keep;
  uint64_t seed = 0;
};
void execute(const QuantizeCommand& command);

// The path "-" means standard input.
std::unique_ptr<Module> read_program(const std::string& path);

}  // namespace ulpine::cli
