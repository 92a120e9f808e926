#include "cli/commands.h"
#include "ulpine/array/file.h"
#include "ulpine/hlo/text.h"
#include "ulpine/passes/legalize.h"
#include "ulpine/passes/pipeline.h"
#include "ulpine/passes/type_converter.h"
#include "ulpine/runtime/cpu_program.h"

namespace ulpine::cli {
namespace {

void apply_conversion(Module& module, std::string_view conversion) {
  const size_t colon = conversion.find(':');
  if (colon == std::string_view::npos) {
    throw InvalidInput("--convert-type takes two types, as in bf16:f32, not '{}'", conversion);
  }
  convert_element_type(module, element_type_named(conversion.substr(0, colon)),
                       element_type_named(conversion.substr(colon + 1)));
}

std::string rewritten_text(Module& module, const OptCommand& command) {
  for (const std::string& conversion : command.conversions) apply_conversion(module, conversion);
  if (!command.target.empty()) {
    const Target target = load_target(command.target);
    if (command.report) return format_findings(report_legalization(module, target), target);
    legalize(module, target);
  }
  if (command.fuse) {
    optimize_for_host(module);
  } else if (command.optimize) {
    prepare_for_fusion(module);
  }
  return to_string(module);
}

}  // namespace

void execute(const OptCommand& command) {
  const std::string text = rewritten_text(*read_program(command.program), command);
  if (command.output.empty()) return fmt::print("{}", text);
  AtomicFile file(command.output);
  file.write(0, text);
  file.commit();
}

}  // namespace ulpine::cli
