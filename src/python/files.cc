#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>

#include "bindings.h"
#include "ulpine/array/checkpoint.h"
#include "ulpine/array/npy.h"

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
  nb::class_<CheckpointReader>(module, "CheckpointReader")
      .def(nb::init<std::string>(), Unlocked())
      .def("metadata", &CheckpointReader::metadata)
      .def("read", &CheckpointReader::read, Unlocked())
      .def("names", [](const CheckpointReader& self) {
        nb::list names;
        for (const auto& [name, shape] : self.plain()) names.append(name);
        for (const auto& [name, stored] : self.quantized()) names.append(name);
        return names;
      });
  module.def("write_checkpoint", write_checkpoint, Unlocked());
  module.def("read_npy", read_npy, nb::arg(), nb::arg().none(), Unlocked());
  module.def("write_npy", write_npy, Unlocked());
}

}  // namespace ulpine::python
