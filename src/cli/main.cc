// The command line. This is the one file that includes CLI11, which is slow to compile.
#include <CLI/CLI.hpp>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "cli/commands.h"

namespace ulpine::cli {
namespace {

constexpr int kFailure = 1, kBadUsage = 2;

// Adds a subcommand that executes `command` once its options are read.
template <typename Command>
CLI::App& add_command(CLI::App& app, const char* name, const char* summary, Command& command) {
  return *app.add_subcommand(name, summary)->callback([&command] { execute(command); });
}

void add_program(CLI::App& app, std::string& path) {
  app.add_option("program", path, "A file of HLO text, or - for standard input")->required();
}

void add_inputs(CLI::App& app, std::vector<std::string>& inputs, uint64_t& seed) {
  app.add_option("inputs", inputs,
                 "In order, FILE.npy, FILE.safetensors:TENSOR or 'random' for each parameter;\n"
                 "or FILE.safetensors, matched by name. With none, all are random");
  app.add_option("--seed", seed, "The seed of random inputs")->capture_default_str();
}

void add_run(CLI::App& parent, RunCommand& run) {
  CLI::App& app = add_command(parent, "run", "Compile and run a program", run);
  add_program(app, run.program);
  add_inputs(app, run.inputs, run.seed);
  app.add_option("-o,--output", run.outputs,
                 "Save the results instead of printing them: all in a .safetensors file,\n"
                 "or with one -o FILE.npy for each")
      ->allow_extra_args(false);
  app.add_option("--backend", run.backend, "cpu, or reference for the evaluator")
      ->capture_default_str();
  app.add_flag("--full", run.full, "Print every element of large results");
  app.add_flag("--time", run.time, "Print how long compiling and running take");
  CLI::Option* check =
      app.add_flag("--check", run.check, "Compare the results with the evaluator's");
  app.add_option("--tolerance", run.tolerance,
                 "The error that --check allows, as a fraction of a result's largest magnitude")
      ->needs(check);
}

void add_opt(CLI::App& parent, OptCommand& opt) {
  CLI::App& app = add_command(parent, "opt", "Rewrite a program and print it", opt);
  add_program(app, opt.program);
  app.add_option("-o,--output", opt.output, "Write to this file");
  app.add_option("--convert-type", opt.conversions,
                 "Run the ops on one type in another, between converts")
      ->type_name("FROM:TO")
      ->allow_extra_args(false);
  CLI::Option* target =
      app.add_option("--target", opt.target,
                     "Widen what a target cannot run natively: a name such as tpu-v5e, or a file");
  CLI::Option* optimize =
      app.add_flag("--optimize", opt.optimize, "Expand, simplify and legalize for the CPU");
  CLI::Option* fuse =
      app.add_flag("--fuse", opt.fuse, "Also fuse, which gives the program that 'run' compiles");
  app.add_flag("--report", opt.report,
               "List what the target widens or refuses, instead of the program")
      ->needs(target)
      ->excludes(optimize)
      ->excludes(fuse);
}

void add_audit(CLI::App& parent, AuditCommand& audit) {
  CLI::App& app = add_command(parent, "audit", "Find the ops that break in another format", audit);
  add_program(app, audit.program);
  add_inputs(app, audit.inputs, audit.seed);
  app.add_option("-f,--format", audit.format, "The format in which to try every op on floats");
  const auto add_choice = [&](const char* name, auto& choices, const char* summary) {
    app.add_option(name, choices, summary)->type_name("NAME=FORMAT")->allow_extra_args(false);
  };
  add_choice("--type", audit.types, "The format for one type: f32=bf16");
  add_choice("--op", audit.ops, "The format for one kind of op: dot=mxfp8");
  add_choice("--scope", audit.scopes, "The format in a named scope: norm=f32, or norm=keep");
  app.add_option("--json", audit.json, "Write the report as JSON to this file, or - to print it");
  app.add_option("--html", audit.html, "Write the report as a page to this file");
  app.add_flag("--all", audit.all, "List every op");
  app.add_flag("--check", audit.check, "Fail if there is a fault");
}

void add_formats(CLI::App& parent, FormatsCommand& formats) {
  add_command(parent, "formats", "List the number formats, or describe one", formats)
      .add_option("name", formats.name, "A named or declared format, such as f8e4m3fn or f5e2m2");
}

void add_quantize(CLI::App& parent, QuantizeCommand& quantize) {
  CLI::App& app = add_command(parent, "quantize", "Quantize a checkpoint's matrices", quantize);
  app.add_option("input", quantize.input, "A safetensors file")->required();
  app.add_option("output", quantize.output, "The file to write, which may be the input")
      ->required();
  app.add_option("--to", quantize.format, "A format, such as mxfp4, nvfp4, s4:bf16:128 or f8e4m3fn")
      ->required();
  app.add_option("--keep", quantize.keep, "Copy the tensors whose names match, as in '*embed*'")
      ->type_name("PATTERN")
      ->allow_extra_args(false);
  app.add_option("--rounding", quantize.rounding, "How elements round")->capture_default_str();
  app.add_option("--scale-rule", quantize.scale_rule, "ocp or round_up")->capture_default_str();
  app.add_option("--layout", quantize.layout,
                 "gpt-oss or gpt-oss-original for mxfp4, and modelopt or compressed-tensors for\n"
                 "nvfp4. The first of each is the default");
  app.add_option("--seed", quantize.seed, "The key of stochastic rounding")->capture_default_str();
}

int run_command_line(int argc, char** argv) {
  CLI::App app("An XLA-compatible compiler in which every number format is first class", "ulpine");
  app.set_version_flag("--version", "ulpine " ULPINE_VERSION);
  app.require_subcommand(0, 1);
  RunCommand run;
  OptCommand opt;
  AuditCommand audit;
  FormatsCommand formats;
  QuantizeCommand quantize;
  add_run(app, run);
  add_opt(app, opt);
  add_audit(app, audit);
  add_formats(app, formats);
  add_quantize(app, quantize);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadUsage;
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return kBadUsage;
  }
  if (std::fflush(stdout) != 0)
    throw SystemError("cannot write the output: {}", std::strerror(errno));
  return 0;
}

int report_failure(const char* message) {
  std::fflush(stdout);
  std::fprintf(stderr, "ulpine: %s\n", message);
  return kFailure;
}

}  // namespace
}  // namespace ulpine::cli

int main(int argc, char** argv) {
  try {
    return ulpine::cli::run_command_line(argc, argv);
  } catch (const std::bad_alloc&) {
    return ulpine::cli::report_failure("out of memory");
  } catch (const std::exception& error) {
    return ulpine::cli::report_failure(error.what());
  }
}
