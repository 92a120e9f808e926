#include "ulpine/api/executable.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <utility>
#include <vector>

#include "arguments.h"
#include "bindings.h"
#include "ulpine/api/convert.h"
#include "ulpine/api/sharded_executable.h"
#include "ulpine/hlo/text.h"
#include "ulpine/support/error.h"

namespace ulpine::python {
namespace {

using namespace nb::literals;

// A Python number has no width of its own, so it takes the parameter's if it is of the same kind
// or a lesser one.
Literal as_number_argument(nb::handle number, ElementType type) {
  Literal exact = as_literal(number);
  if (!type.is_array() || exact.type().kind > type.kind) return exact;
  Literal converted = convert(exact, type);
  if (type.is_integer() && converted != convert(exact, type, {.saturate = true})) {
    throw InvalidInput("{} does not fit in {}", nb::repr(number).c_str(), type);
  }
  return converted;
}

// `parameters` guide the conversion. Executable::run reports what does not match them.
std::vector<Literal> as_arguments(nb::handle values, const std::vector<Shape>& parameters);

Literal as_argument(nb::handle value, const Shape& parameter) {
  PyObject* const object = value.ptr();
  if (value.is_none()) return {};
  if (parameter.is_tuple() && (PyTuple_Check(object) || PyList_Check(object))) {
    return Literal::tuple(as_arguments(nb::tuple(value), parameter.elements()));
  }
  if (PyLong_CheckExact(object) || PyFloat_CheckExact(object) || PyComplex_CheckExact(object)) {
    return as_number_argument(value, parameter.type());
  }
  return as_literal(value);
}

std::vector<Literal> as_arguments(nb::handle values, const std::vector<Shape>& parameters) {
  const Shape missing;
  std::vector<Literal> arguments;
  arguments.reserve(parameters.size());
  for (const nb::handle value : nb::borrow<nb::tuple>(values)) {
    const size_t number = arguments.size();
    arguments.push_back(
        as_argument(value, number < parameters.size() ? parameters[number] : missing));
  }
  return arguments;
}

nb::object as_result(Literal literal) {
  if (literal.shape().is_array()) return nb::cast(std::move(literal));
  if (!literal.shape().is_tuple()) return nb::none();
  nb::list elements;
  for (const Literal& element : literal.elements()) elements.append(as_result(element));
  return nb::tuple(elements);
}

nb::object call_executable(const Executable& self, const nb::args& values) {
  const std::vector<Literal> arguments = as_arguments(values, self.parameter_shapes());
  return as_result([&] {
    const nb::gil_scoped_release unlocked;
    return self.run(arguments, {.check_interrupt = raise_pending_signals});
  }());
}

nb::list call_with_shards(const ShardedExecutable& self, const nb::sequence& arguments_by_device) {
  std::vector<DeviceCall> calls;
  for (const nb::handle values : arguments_by_device) {
    calls.push_back(
        {std::ssize(calls), as_arguments(nb::tuple(values), self.parameter_shard_shapes())});
  }
  const std::vector<Literal> shards = [&] {
    const nb::gil_scoped_release unlocked;
    return self.run_shards(calls, raise_pending_signals);
  }();
  nb::list results;
  for (const Literal& shard : shards) results.append(as_result(shard));
  return results;
}

nb::list sharding_texts(const std::vector<Sharding>& shardings) {
  nb::list texts;
  for (const Sharding& sharding : shardings) texts.append(to_string(sharding));
  return texts;
}

std::string mesh_sharding_text(const std::vector<std::pair<std::string, int64_t>>& sizes,
                               const Dims& devices, const PartitionSpec& spec) {
  std::vector<Mesh::Axis> axes;
  for (const auto& [name, size] : sizes) axes.push_back({name, size});
  return to_string(Mesh(std::move(axes), devices).sharding(spec));
}

std::string executable_repr(const Executable& self) {
  return fmt::format("<Executable {} -> {}>", Shape::tuple(self.parameter_shapes()),
                     self.result_shape());
}

std::unique_ptr<Executable> compile_text(const std::string& text, const std::string& backend,
                                         const std::string& file_name) {
  return compile(parse_hlo(text, file_name), {.backend = backend});
}

}  // namespace

// Python runs signal handlers only on its main thread, so the others need not wait for its lock.
void raise_pending_signals() {
  if (gettid() != getpid()) return;
  const nb::gil_scoped_acquire locked;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void bind_executable(nb::module_& module) {
  nb::class_<Executable>(module, "Executable", "A compiled program. Threads may share it.")
      .def("__call__", call_executable)
      .def("__repr__", executable_repr)
      .def_prop_ro("temporary_bytes", &Executable::temporary_bytes,
                   "The memory that one call needs beyond its arguments and results.");
  nb::class_<ShardedExecutable, Executable>(
      module, "ShardedExecutable", "A program for several devices. A call takes whole arrays.")
      .def("run_shards", call_with_shards, "arguments"_a,
           "Take a sequence of arguments for each device, and give each device's result.")
      .def_prop_ro("device_count", &ShardedExecutable::device_count)
      .def_prop_ro(
          "parameter_shardings",
          [](const ShardedExecutable& self) { return sharding_texts(self.parameter_shardings()); })
      .def_prop_ro("result_shardings", [](const ShardedExecutable& self) {
        return sharding_texts(self.result_shardings());
      });
  module.def("_mesh_sharding", mesh_sharding_text);
  module.def("compile", compile_text, "text"_a, "backend"_a = CompileOptions().backend,
             nb::kw_only(), "file_name"_a = "<hlo>", nb::call_guard<nb::gil_scoped_release>(),
             "Compile HLO text to a function of arrays.");
}

}  // namespace ulpine::python
