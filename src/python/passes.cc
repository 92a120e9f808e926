#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "arguments.h"
#include "bindings.h"
#include "ulpine/codegen/ptx.h"
#include "ulpine/codegen/target.h"
#include "ulpine/hlo/text.h"
#include "ulpine/passes/legalize.h"
#include "ulpine/passes/pipeline.h"
#include "ulpine/passes/type_converter.h"
#include "ulpine/schedule/schedule.h"
#include "ulpine/stablehlo/import.h"

namespace ulpine::python {
namespace {

using namespace nb::literals;

std::string convert_type_in_text(const std::string& text, nb::handle eliminate,
                                 nb::handle replace) {
  const ElementType from = as_element_type(eliminate), to = as_element_type(replace);
  const nb::gil_scoped_release unlocked;
  const std::unique_ptr<Module> module = parse_hlo(text);
  convert_element_type(*module, from, to);
  return to_string(*module);
}

// HLO text, or a portable artifact of StableHLO, which keeps the lines of its Python source.
using Program = std::variant<nb::bytes, std::string>;

std::unique_ptr<Module> read_program(const Program& program) {
  const auto* artifact = std::get_if<nb::bytes>(&program);
  if (artifact == nullptr) return parse_hlo(std::get<std::string>(program));
  return stablehlo::import_bytecode({artifact->c_str(), artifact->size()}).module;
}

std::string legalize_program(const Program& program, const std::string& target) {
  const std::unique_ptr<Module> module = read_program(program);
  const nb::gil_scoped_release unlocked;
  legalize(*module, load_target(target));
  return to_string(*module);
}

// The fields of each ulpine.targets.Finding, and all of them as a table.
nb::tuple report_on_program(const Program& program, const std::string& name_or_path) {
  const Target target = load_target(name_or_path);
  const std::vector<Finding> findings = report_legalization(*read_program(program), target);
  nb::list rows;
  for (const Finding& finding : findings) {
    const bool widened = finding.verdict.support == Support::widened;
    rows.append(
        nb::make_tuple(to_string(finding.op), nb::cast(finding.type, nb::rv_policy::copy),
                       widened ? nb::cast(finding.wide_type, nb::rv_policy::copy) : nb::none(),
                       finding.verdict.assumed, finding.count, finding.first_location.line));
  }
  return nb::make_tuple(rows, format_findings(findings, target));
}

std::vector<std::string> kernels_as_ptx(const std::string& text) {
  const std::unique_ptr<Module> module = parse_hlo(text);
  optimize_for_cpu(*module, {});
  std::vector<std::string> kernels;
  for (const Computation* computation : module->computations()) {
    for (const Instruction* op : computation->instructions()) {
      if (!op->is(Op::fusion)) continue;
      const Schedule schedule = schedule_fusion(*op, codegen::nvptx_target().machine);
      for (const Launch& launch : schedule.launches) {
        kernels.push_back(codegen::compile_to_ptx(launch.kernel));
      }
    }
  }
  return kernels;
}

}  // namespace

void bind_passes(nb::module_& module) {
  module.def("convert_element_type", convert_type_in_text, "text"_a, "eliminate"_a, "replace"_a,
             "HLO text in which the ops on one type run in another, between converts.");
  module.def("legalize", legalize_program);
  module.def("report_legalization", report_on_program);
  module.def("kernels_as_ptx", kernels_as_ptx, nb::call_guard<nb::gil_scoped_release>());
  module.def("builtin_target_names", builtin_target_names);
}

}  // namespace ulpine::python
