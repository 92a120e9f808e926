#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <utility>

#include "arguments.h"
#include "bindings.h"
#include "numpy.h"
#include "ulpine/api/convert.h"
#include "ulpine/array/physical.h"
#include "ulpine/array/strided.h"
#include "ulpine/support/error.h"
#include "ulpine/types/codes.h"
#include "ulpine/types/extended.h"

namespace ulpine::python {
namespace {

using namespace nb::literals;

nb::tuple dims_tuple(const Literal& literal) { return nb::tuple(nb::cast(literal.shape().dims())); }

Literal astype(const Literal& self, nb::handle type, nb::handle rounding, bool saturate,
               std::optional<uint64_t> key) {
  const ElementType target = as_element_type(type);
  const std::optional<RoundingMode> mode = as_keyed_rounding(rounding, key);
  const nb::gil_scoped_release unlocked;
  return convert(self, target, {mode, saturate}, key.value_or(0));
}

nb::object numpy_protocol(const Literal& self, nb::handle dtype, std::optional<bool> copy) {
  const bool shared = numpy_can_view(self.type());
  const bool same_type = dtype.is_none() || to_dtype(self.type()).equal(dtype);
  if (copy == false && !(shared && same_type)) {
    throw InvalidInput("NumPy cannot get {} in that dtype without a copy", self.shape());
  }
  if (!same_type) return to_numpy(self).attr("astype")(dtype);
  return to_numpy(copy == true && shared ? self.clone() : self);
}

ElementType code_type(ElementType type) {
  refuse_extended(type, "use the codes of");
  if (type.is_complex()) throw InvalidInput("{} has no codes: each element has two parts", type);
  return integer_type(std::max(type.storage_bits(), 8), false);
}

nb::object codes_of(const Literal& self) {
  return to_numpy(unpack_codes(self).reinterpret(self.shape().with_type(code_type(self.type()))));
}

Literal from_codes(nb::handle array, nb::handle type) {
  const Literal codes = as_literal(array);
  const ElementType target = as_element_type(type);
  if (!codes.type().is_integer() && codes.size() > 0) {
    throw InvalidInput("codes are integers, not {}", codes.type());
  }
  Literal result(codes.shape().with_type(code_type(target)).with_type(target));
  for (int64_t i = 0, size = codes.size(); i < size; ++i) {
    const auto code = static_cast<uint64_t>(decode_integer(codes.type(), codes.code(i)));
    if (code > low_bits(target.bits)) {
      throw InvalidInput("the codes of {} run from 0 to {}", target, low_bits(target.bits));
    }
    result.set_code(i, code);
  }
  return result;
}

nb::object packed_bytes(const Literal& self) {
  return to_numpy(self.row_major().reinterpret(Shape(U8, {self.nbytes()})));
}

Literal from_packed(nb::handle data, nb::handle type, Dims dims) {
  const Literal bytes = as_literal(nb::isinstance<nb::bytes>(data)
                                       ? nb::module_::import_("builtins").attr("memoryview")(data)
                                       : data);
  const Shape shape(as_element_type(type), std::move(dims));
  if (bytes.nbytes() != shape.nbytes()) {
    throw InvalidInput("{} takes {} bytes, not {}", shape, shape.nbytes(), bytes.nbytes());
  }
  const Literal physical = bytes.row_major().reinterpret(physical_shape(shape));
  return to_logical(to_literal(as_strided(physical)), shape);
}

nb::tuple pickled_state(const Literal& self) {
  return nb::make_tuple(packed_bytes(self), self.type(), dims_tuple(self));
}

void restore_state(Literal& self, const nb::tuple& state) {
  new (&self) Literal(from_packed(state[0], state[1], nb::cast<Dims>(state[2])));
}

std::string literal_repr(const Literal& self) {
  const nb::str values(nb::module_::import_("numpy").attr("array2string")(
      to_numpy(to_physical(self)), "separator"_a = ", ", "prefix"_a = "Literal("));
  return fmt::format("Literal({}, {})", values.c_str(), self.shape());
}

int64_t literal_length(const Literal& self) {
  if (self.shape().rank() == 0) throw nb::type_error("a scalar literal has no length");
  return self.shape().dim(0);
}

nb::object only_element(const Literal& self) { return to_numpy(self).attr("item")(); }

}  // namespace

nb::class_<Literal> bind_literal(nb::module_& module) {
  nb::class_<Literal> literal(module, "Literal", "An array in host memory, packed if sub-byte.");
  literal.def_prop_ro("type", &Literal::type)
      .def_prop_ro("dtype", [](const Literal& self) { return to_dtype(self.type()); })
      .def_prop_ro("shape", dims_tuple)
      .def_prop_ro("ndim", [](const Literal& self) { return self.shape().rank(); })
      .def_prop_ro("size", &Literal::size)
      .def_prop_ro("nbytes", &Literal::nbytes)
      .def_prop_ro("read_only", &Literal::read_only)
      .def("astype", astype, "type"_a, nb::kw_only(), "rounding"_a = nb::none(),
           "saturate"_a = false, "key"_a = nb::none(),
           "Convert to a new literal, rounding each element once.")
      .def("codes", codes_of, "Each element's bits, as unsigned integers.")
      .def("packed", packed_bytes, "The bytes in row-major order, as a uint8 vector.")
      .def("tolist", [](const Literal& self) { return to_numpy(self).attr("tolist")(); })
      .def("item", only_element)
      .def("__array__", numpy_protocol, "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__bool__", [](const Literal& self) { return nb::bool_(only_element(self)); })
      .def("__int__", [](const Literal& self) { return nb::int_(only_element(self)); })
      .def("__float__", [](const Literal& self) { return nb::float_(only_element(self)); })
      .def("__len__", literal_length)
      .def("__repr__", literal_repr)
      .def("__getstate__", pickled_state)
      .def("__setstate__", restore_state);

  module.def("asliteral", as_literal, "array"_a.none(),
             "A literal of a NumPy array or DLPack producer, sharing its memory if it can.");
  module.def("from_codes", from_codes, "codes"_a, "type"_a, "The inverse of Literal.codes.");
  module.def("from_packed", from_packed, "data"_a, "type"_a, "shape"_a,
             "The inverse of Literal.packed, sharing the memory if it can.");
  return literal;
}

}  // namespace ulpine::python
