#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arguments.h"
#include "bindings.h"
#include "ulpine/audit/auditor.h"
#include "ulpine/passes/apply_formats.h"
#include "ulpine/stablehlo/import.h"

namespace ulpine::python {
namespace {

using namespace nb::literals;
using audit::Auditor;
using audit::OpReport;
using audit::Report;

std::string text_of_policy(const std::vector<std::array<std::string, 4>>& rows) {
  std::vector<FormatRule> rules;
  for (const auto& [scope, op, type, format] : rows) rules.push_back({scope, op, type, format});
  return FormatPolicy(rules).text();
}

void create_auditor(Auditor* self, const nb::bytes& artifact, std::string_view policy,
                    const std::string& name) {
  const std::string_view bytes(artifact.c_str(), artifact.size());
  const nb::gil_scoped_release unlocked;
  std::unique_ptr<Module> module = stablehlo::import_bytecode(bytes).module;
  module->name = name;
  new (self) Auditor(std::move(module), FormatPolicy::parse(policy));
}

// JAX puts a token before the arrays for each ordered effect.
Report run_auditor(const Auditor& self, const nb::list& arrays) {
  std::vector<Literal> arguments(std::ranges::count(self.executable().parameter_shapes(), Shape()));
  for (const nb::handle array : arrays) arguments.push_back(as_literal(array));
  const nb::gil_scoped_release unlocked;
  return self.run(arguments, {.check_interrupt = raise_pending_signals});
}

void bind_op_report(nb::module_& module) {
  using Self = const OpReport&;
  nb::class_<OpReport>(module, "OpReport", "What an audit saw of one op.")
      .def_ro("position", &OpReport::position)
      .def_ro("op", &OpReport::op)
      .def_ro("file", &OpReport::file)
      .def_ro("line", &OpReport::line)
      .def_ro("scope", &OpReport::scope)
      .def_ro("backward", &OpReport::backward)
      .def_prop_ro("shape", [](Self self) { return to_string(self.shape); })
      .def_prop_ro("format", [](Self self) { return to_string(self.format); })
      .def_prop_ro("fault",
                   [](Self self) {
                     return self.fault ? std::optional(to_string(*self.fault)) : std::nullopt;
                   })
      .def_ro("count", &OpReport::count)
      .def_ro("min", &OpReport::min)
      .def_ro("max", &OpReport::max)
      .def_ro("min_magnitude", &OpReport::min_magnitude)
      .def_ro("overflows", &OpReport::overflows)
      .def_ro("underflows", &OpReport::underflows)
      .def_ro("new_nans", &OpReport::new_nans)
      .def_ro("updates", &OpReport::updates)
      .def_ro("lost_updates", &OpReport::lost_updates)
      .def_ro("own_error", &OpReport::own_error)
      .def_ro("total_error", &OpReport::total_error)
      .def("__repr__", [](Self self) {
        return fmt::format("<OpReport {} at {}{}{}>", self.op, self.place(), self.fault ? ": " : "",
                           self.explanation());
      });
}

void bind_report(nb::module_& module) {
  using Self = const Report&;
  const auto usual_table = [](Self self) { return audit::to_table(self); };
  nb::class_<Report>(module, "Report", "What an audit found. The first op to break comes first.")
      .def_prop_ro("ops", [](Self self) { return self.ops; })
      .def_prop_ro("faults",
                   [](Self self) {
                     return std::vector(self.ops.begin(), self.ops.begin() + self.fault_count());
                   })
      .def_prop_ro("result_error", &Report::result_error)
      .def(
          "to_table",
          [](Self self, std::optional<int64_t> rows) {
            return audit::to_table(self, rows.value_or(std::ssize(self.ops)));
          },
          "rows"_a = nb::none(), "The table, with this many ops or else all.")
      .def("to_json", audit::to_json)
      .def("to_html", audit::to_html, "A page that needs no other file.")
      .def("_repr_html_", audit::to_html_element)
      .def("__str__", usual_table)
      .def("__repr__", usual_table);
}

}  // namespace

void bind_audit(nb::module_& module) {
  bind_op_report(module);
  bind_report(module);
  module.attr("_POLICY_ATTRIBUTE") = kPolicyAttribute;
  module.def("_policy_text", text_of_policy);
  nb::class_<Auditor>(module, "_Auditor")
      .def("__init__", create_auditor)
      .def("__call__", run_auditor)
      .def_prop_ro("temporary_bytes",
                   [](const Auditor& self) { return self.executable().temporary_bytes(); });
}

}  // namespace ulpine::python
