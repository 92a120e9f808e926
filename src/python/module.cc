#include <exception>

#include "bindings.h"
#include "numpy.h"
#include "ulpine/array/dlpack.h"
#include "ulpine/support/error.h"

namespace ulpine::python {
namespace {

void set_python_error(const char* class_name, const Error& error) {
  const nb::object error_class = nb::module_::import_("ulpine.errors").attr(class_name);
  // A message may quote bytes of a file that are not UTF-8.
  const nb::object message = nb::bytes(error.what()).attr("decode")("utf-8", "backslashreplace");
  PyErr_SetObject(error_class.ptr(), message.ptr());
}

void translate_error(const std::exception_ptr& pending, void*) {
  try {
    std::rethrow_exception(pending);
  } catch (const InvalidInput& error) {
    set_python_error("InvalidInput", error);
  } catch (const ExchangeError& error) {
    set_python_error("ExchangeError", error);
  } catch (const Unsupported& error) {
    set_python_error("Unsupported", error);
  } catch (const SystemError& error) {
    set_python_error("ResourceError", error);
  } catch (const Error& error) {
    set_python_error("InternalError", error);
  } catch (const std::bad_alloc&) {
    set_python_error("ResourceError", SystemError("out of memory"));
  }
}

}  // namespace
}  // namespace ulpine::python

NB_MODULE(_core, module) {
  using namespace ulpine::python;
  // Caches in JAX and pytest outlive the interpreter's last collection.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);
  module.attr("__version__") = ULPINE_VERSION;
  import_numpy();
  bind_types(module);
  nb::class_<ulpine::Literal> literal = bind_literal(module);
  bind_dlpack(module, literal);
  bind_extended(module, literal);
  bind_quantized(module);
  bind_files(module);
  bind_executable(module);
  bind_jax(module);
  bind_passes(module);
  bind_audit(module);
}
