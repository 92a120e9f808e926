#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "arguments.h"
#include "bindings.h"
#include "numpy.h"
#include "ulpine/support/error.h"
#include "ulpine/types/declared.h"
#include "ulpine/types/extended.h"

namespace ulpine::python {
namespace {

using namespace nb::literals;

ElementType declare_float(int exponent_bits, int mantissa_bits, std::optional<int> bias,
                          std::string_view specials, bool is_signed, bool has_zero) {
  const std::optional<Specials> scheme = parse_specials(specials);
  if (!scheme) {
    throw InvalidInput("specials is '{}', not one of ieee, fn, fnuz, none and p3109", specials);
  }
  return float_format({exponent_bits, mantissa_bits, bias, *scheme, is_signed, has_zero});
}

const char* kind_name(ElementType type) {
  if (type.is_extended()) return "extended";
  if (type.is_boolean()) return "boolean";
  if (type.is_integer()) return "integer";
  return type.is_float() ? "float" : "complex";
}

// Integers stay exact past 2^53.
nb::object extreme_value(ElementType type, bool largest) {
  refuse_extended(type, "give the range of");
  if (type.is_float() || type.is_complex()) {
    return nb::float_(largest ? type.max_finite() : type.lowest_finite());
  }
  if (largest) return nb::int_(type.max_finite_code());
  return nb::int_(static_cast<int64_t>(type.lowest_finite()));
}

}  // namespace

void bind_types(nb::module_& module) {
  nb::class_<ElementType>(module, "ElementType", "A number format, named or declared.")
      .def(
          "__init__",
          [](ElementType* self, nb::handle type) { new (self) ElementType(as_element_type(type)); },
          "type"_a)
      .def_prop_ro("name", [](ElementType self) { return to_string(self); })
      .def_prop_ro("kind", kind_name)
      .def_prop_ro("dtype", to_dtype)
      .def_ro("bits", &ElementType::bits)
      .def_prop_ro("storage_bits", &ElementType::storage_bits)
      .def_ro("signed", &ElementType::is_signed)
      .def_ro("exponent_bits", &ElementType::exponent_bits)
      .def_ro("mantissa_bits", &ElementType::mantissa_bits)
      .def_ro("bias", &ElementType::bias)
      .def_prop_ro("specials", [](ElementType self) { return to_string(self.specials); })
      .def_ro("has_zero", &ElementType::has_zero)
      .def_prop_ro("has_infinity", &ElementType::has_infinity)
      .def_prop_ro("has_nan", &ElementType::has_nan)
      .def_prop_ro("has_negative_zero",
                   [](ElementType self) { return !self.is_integer() && self.has_negative_zero(); })
      .def_prop_ro("max", [](ElementType self) { return extreme_value(self, true); })
      .def_prop_ro("min", [](ElementType self) { return extreme_value(self, false); })
      .def_prop_ro("min_positive", &ElementType::min_positive)
      .def(
          "__eq__", [](ElementType a, ElementType b) { return a == b; }, nb::is_operator())
      .def(
          "__eq__", [](ElementType self, std::string_view name) { return to_string(self) == name; },
          nb::is_operator())
      .def("__hash__", [](ElementType self) { return nb::hash(nb::cast(to_string(self))); })
      .def("__str__", [](ElementType self) { return to_string(self); })
      .def("__repr__", [](ElementType self) { return fmt::format("ElementType('{}')", self); })
      .def("__reduce__", [](ElementType self) {
        return nb::make_tuple(nb::type<ElementType>(), nb::make_tuple(to_string(self)));
      });

  module.def("float_format", declare_float, "exponent_bits"_a, "mantissa_bits"_a, nb::kw_only(),
             "bias"_a = nb::none(), "specials"_a = "ieee", "signed"_a = true, "has_zero"_a = true,
             "Declare a float of 2 to 32 bits, IEEE-like unless told otherwise.");
  module.def("int_format", int_format, "bits"_a, nb::kw_only(), "signed"_a = true,
             "Declare an integer of 1 to 8 bits.");
  module.def(
      "named_types",
      [] {
        nb::list types;
        for (const ElementType type : named_array_types()) types.append(nb::cast(type));
        return types;
      },
      "XLA's named array types.");
  module.def(
      "cast_preserves_values",
      [](nb::handle from, nb::handle to) {
        return cast_preserves_values(as_element_type(from), as_element_type(to));
      },
      "source"_a, "target"_a, "Whether the target holds every value of the source.");
}

}  // namespace ulpine::python
