// The topics of the extension module. python/ulpine/_core.pyi describes what each adds.
#pragma once

#include <nanobind/nanobind.h>

#include "ulpine/array/literal.h"

namespace ulpine::python {

namespace nb = nanobind;

void bind_types(nb::module_& module);
nb::class_<Literal> bind_literal(nb::module_& module);
void bind_dlpack(nb::module_& module, nb::class_<Literal>& literal);
void bind_extended(nb::module_& module, nb::class_<Literal>& literal);
void bind_quantized(nb::module_& module);
void bind_files(nb::module_& module);
void bind_executable(nb::module_& module);
void bind_jax(nb::module_& module);
void bind_passes(nb::module_& module);
void bind_audit(nb::module_& module);

// Lets Ctrl-C stop a run that has released the interpreter.
void raise_pending_signals();

}  // namespace ulpine::python
