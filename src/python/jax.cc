// What ulpine.jax needs beyond PJRT: custom-calls that a Python function serves, and StableHLO.
#include <fmt/ranges.h>
#include <nanobind/stl/string.h>

#include <cstring>

#include "arguments.h"
#include "bindings.h"
#include "numpy.h"
#include "ulpine/hlo/text.h"
#include "ulpine/host/host_call.h"
#include "ulpine/pjrt/hlo_proto.h"
#include "ulpine/pjrt/interrupt.h"
#include "ulpine/runtime/processes.h"
#include "ulpine/stablehlo/bytecode.h"
#include "ulpine/stablehlo/import.h"

namespace ulpine::python {
namespace {

void store_returned_value(nb::handle value, const Literal& result) {
  if (!result.shape().is_array()) return;
  const Literal returned = as_literal(value).row_major();
  if (returned.shape() != result.shape()) {
    throw InvalidInput("a callback returned {} in place of {}", returned.shape(), result.shape());
  }
  if (result.size() != 0) std::memcpy(result.data(), returned.data(), result.nbytes());
}

void call_python(nb::handle function, const std::string& config, std::span<const Literal> operands,
                 std::span<const Literal> results) {
  const nb::gil_scoped_acquire python_lock;
  try {
    // Copies, because the function may keep them after the program has reused their memory.
    nb::list arrays;
    for (const Literal& operand : operands) {
      arrays.append(operand.shape().is_array() ? to_numpy(operand.clone()) : nb::none());
    }
    const nb::tuple values(function(config, arrays));
    if (values.size() != results.size()) {
      throw InvalidInput("a callback returned {} values in place of {}", values.size(),
                         results.size());
    }
    for (size_t i = 0; i < results.size(); ++i) store_returned_value(values[i], results[i]);
  } catch (const nb::python_error& error) {
    throw Error("a callback failed: {}", error.what());
  }
}

void stop_on_signal() {
  const nb::gil_scoped_acquire python_lock;
  if (PyErr_CheckSignals() == 0) return;
  const nb::python_error raised;
  // PJRT can carry only a message back, so Ctrl-C is pressed again for Python to see.
  if (raised.matches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();
  throw Error("a signal stopped the run: {}", raised.what());
}

std::string serialize_with_jaxlib(const std::string& text) {
  const nb::gil_scoped_acquire python_lock;
  try {
    const nb::bytes proto(nb::module_::import_("ulpine.jax._private").attr("serialize_hlo")(text));
    return {proto.c_str(), proto.size()};
  } catch (const nb::python_error& error) {
    throw Unsupported("jaxlib cannot read this program: {}", error.what());
  }
}

}  // namespace

void bind_jax(nb::module_& module) {
  pjrt::set_interrupt_check(stop_on_signal);
  pjrt::set_hlo_serializer(serialize_with_jaxlib);
  module.attr("_STABLEHLO_VERSION") = fmt::to_string(fmt::join(stablehlo::kVersion, "."));
  module.def("_leave_job", leave_job, nb::call_guard<nb::gil_scoped_release>());
  module.def("_stablehlo_to_hlo", [](const nb::bytes& artifact) {
    return to_string(*stablehlo::import_bytecode({artifact.c_str(), artifact.size()}).module);
  });
  module.def("_register_python_call", [](const std::string& target, nb::callable callable) {
    // The registry outlives the interpreter, so it must never drop this reference.
    const nb::handle function = callable.release();
    register_custom_call(target, [function](const Instruction& op) -> HostFunction {
      const std::string* config = op.annotations.find("backend_config");
      return [function, config = config ? *config : ""](auto operands, auto results) {
        call_python(function, config, operands, results);
      };
    });
  });
}

}  // namespace ulpine::python
