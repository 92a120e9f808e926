#include "ulpine/types/extended.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arguments.h"
#include "bindings.h"
#include "ulpine/array/physical.h"

namespace ulpine::python {
namespace {

using namespace nb::literals;

ElementType declare_extended(std::string name, nb::handle physical, Dims shape, bool movement,
                             bool select, bool equality, bool collectives, bool conversion) {
  return register_extended_type({std::move(name),
                                 as_element_type(physical),
                                 std::move(shape),
                                 {movement, select, equality, collectives, conversion}});
}

Literal from_physical(nb::handle array, nb::handle type) {
  const Literal physical = as_literal(array);
  return to_logical(physical, logical_shape(physical.shape(), as_element_type(type)));
}

}  // namespace

void bind_extended(nb::module_& module, nb::class_<Literal>& literal) {
  literal.def("physical", to_physical, "The ordinary array that stores an extended type's.");
  module.def("from_physical", from_physical, "array"_a, "type"_a,
             "The inverse of Literal.physical, sharing the memory if it can.");
  module.def("extended_type", declare_extended, "name"_a, "physical"_a, "shape"_a, nb::kw_only(),
             "movement"_a = true, "select"_a = true, "equality"_a = true, "collectives"_a = true,
             "conversion"_a = true, "Register a type whose values are small arrays.");
}

}  // namespace ulpine::python
