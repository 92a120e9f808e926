#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "bindings.h"
#include "ulpine/array/npy.h"
#include "ulpine/array/safetensors.h"

namespace ulpine::python {
namespace {

using Unlocked = nb::call_guard<nb::gil_scoped_release>;

}  // namespace

// python/ulpine/files.py gives these their public form.
void bind_files(nb::module_& module) {
  nb::class_<SafetensorsReader>(module, "SafetensorsReader")
      .def(nb::init<std::string>(), Unlocked())
      .def("metadata", &SafetensorsReader::metadata)
      .def("read", &SafetensorsReader::read, Unlocked())
      .def("names", [](const SafetensorsReader& self) {
        nb::list names;
        for (const auto& [name, shape] : self.shapes()) names.append(name);
        return names;
      });
  module.def("write_safetensors", write_safetensors, Unlocked());
  module.def("read_npy", read_npy, nb::arg(), nb::arg().none(), Unlocked());
  module.def("write_npy", write_npy, Unlocked());
}

}  // namespace ulpine::python
