#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "arguments.h"
#include "bindings.h"
#include "ulpine/api/quantize.h"
#include "ulpine/support/error.h"

namespace ulpine::python {
namespace {

using namespace nb::literals;

BlockFormat as_block_format(nb::handle format) {
  if (nb::isinstance<BlockFormat>(format)) return nb::cast<BlockFormat>(format);
  if (nb::isinstance<nb::str>(format)) {
    return block_format_named(nb::cast<std::string_view>(format));
  }
  return block_format_named(to_string(as_element_type(format)));
}

BlockFormat declare_block_format(nb::handle element, nb::handle scale, int64_t block_size,
                                 bool zero_point, bool tensor_scale) {
  const BlockFormat format = {as_element_type(element), as_element_type(scale), block_size,
                              zero_point, tensor_scale};
  format.check();
  return format;
}

// The type and shape of each part.
nb::list describe_parts(const BlockFormat& format, Dims dims, int64_t axis) {
  nb::list parts;
  for (const Shape& part : QuantizedShape(std::move(dims), {format, axis}).parts()) {
    parts.append(nb::make_tuple(part.type(), nb::tuple(nb::cast(part.dims()))));
  }
  return parts;
}

QuantizedArray quantize_array(nb::handle array, nb::handle format, int64_t axis,
                              nb::handle rounding, bool saturate, std::string_view scale_rule,
                              std::optional<uint64_t> key) {
  const Quantization how = {as_block_format(format), axis,
                            as_keyed_rounding(rounding, key).value_or(RoundingMode::nearest_even),
                            saturate, scale_rule_named(scale_rule)};
  const Literal values = as_literal(array);
  const nb::gil_scoped_release unlocked;
  return quantize(values, how, key.value_or(0));
}

void assemble_quantized(QuantizedArray* self, const nb::sequence& parts, nb::handle format,
                        Dims dims, int64_t axis) {
  std::vector<Literal> literals;
  for (const nb::handle part : parts) literals.push_back(as_literal(part));
  new (self) QuantizedArray({std::move(dims), {as_block_format(format), axis}}, literals);
}

Literal dequantize_array(const QuantizedArray& self, nb::handle type) {
  const ElementType target = as_element_type(type);
  const nb::gil_scoped_release unlocked;
  return dequantize(self, target);
}

AnyArray as_any_array(nb::handle array) {
  if (nb::isinstance<QuantizedArray>(array)) return nb::cast<QuantizedArray>(array);
  return as_literal(array);
}

Literal multiply_matrices(nb::handle lhs, nb::handle rhs, nb::handle type = nb::none()) {
  const AnyArray left = as_any_array(lhs), right = as_any_array(rhs);
  const auto result = type.is_none() ? std::nullopt : std::optional(as_element_type(type));
  const nb::gil_scoped_release unlocked;
  return matmul(left, right, result);
}

void bind_block_format(nb::module_& module) {
  nb::class_<BlockFormat>(module, "BlockFormat", "Elements that share a scale in each block.")
      .def(
          "__init__",
          [](BlockFormat* self, nb::handle format) {
            new (self) BlockFormat(as_block_format(format));
          },
          "format"_a)
      .def_prop_ro("name", [](const BlockFormat& self) { return to_string(self); })
      .def_ro("element", &BlockFormat::element)
      .def_ro("scale", &BlockFormat::scale)
      .def_ro("block_size", &BlockFormat::block_size)
      .def_ro("has_zero_point", &BlockFormat::has_zero_point)
      .def_ro("has_tensor_scale", &BlockFormat::has_tensor_scale)
      .def_prop_ro("bits_per_value", &BlockFormat::bits_per_value)
      .def("parts", describe_parts, "shape"_a, "axis"_a = -1,
           "The type and shape of each array that stores one of this shape.")
      .def(
          "__eq__", [](const BlockFormat& a, const BlockFormat& b) { return a == b; },
          nb::is_operator())
      .def("__hash__", [](const BlockFormat& self) { return nb::hash(nb::cast(to_string(self))); })
      .def("__str__", [](const BlockFormat& self) { return to_string(self); })
      .def("__repr__", [](const BlockFormat& f) { return fmt::format("BlockFormat('{}')", f); })
      .def("__reduce__", [](const BlockFormat& self) {
        return nb::make_tuple(nb::type<BlockFormat>(), nb::make_tuple(to_string(self)));
      });
  module.def("block_format", declare_block_format, "element"_a, "scale"_a, "block_size"_a,
             nb::kw_only(), "zero_point"_a = false, "tensor_scale"_a = false,
             "Declare a block-scaled format.");
}

}  // namespace

void bind_quantized(nb::module_& module) {
  bind_block_format(module);
  using Self = const QuantizedArray&;
  nb::class_<QuantizedArray> quantized(module, "Quantized", "An array in a block format, packed.");
  quantized.def("__init__", assemble_quantized, "parts"_a, "format"_a, "shape"_a, "axis"_a = -1)
      .def_prop_ro("format", [](Self self) { return self.shape().format(); })
      .def_prop_ro("shape", [](Self self) { return nb::tuple(nb::cast(self.shape().dims())); })
      .def_prop_ro("ndim", [](Self self) { return self.shape().rank(); })
      .def_prop_ro("axis", [](Self self) { return self.shape().axis(); })
      .def_prop_ro("nbytes", &QuantizedArray::nbytes)
      .def_prop_ro("parts", [](Self self) { return self.parts().list(); })
      .def_prop_ro("elements", [](Self self) { return self.parts().elements; })
      .def_prop_ro("scales", [](Self self) { return self.parts().scales; })
      .def_prop_ro("zero_points", [](Self self) { return self.parts().zero_points; })
      .def_prop_ro("tensor_scale", [](Self self) { return self.parts().tensor_scale; })
      .def_prop_ro("T", &QuantizedArray::transposed)
      .def("dequantize", dequantize_array, "type"_a = "f32", "The values, as a literal.")
      .def("__matmul__", [](nb::handle self, nb::handle x) { return multiply_matrices(self, x); })
      .def("__rmatmul__", [](nb::handle self, nb::handle x) { return multiply_matrices(x, self); })
      .def("__repr__", [](Self self) { return fmt::format("<Quantized {}>", self.shape()); })
      .def("__reduce__", [](Self self) {
        const QuantizedShape& shape = self.shape();
        return nb::make_tuple(
            nb::type<QuantizedArray>(),
            nb::make_tuple(self.parts().list(), shape.format(), shape.dims(), shape.axis()));
      });
  quantized.attr("__array_ufunc__") = nb::none();  // So that NumPy leaves `x @ q` to us.

  module.def("quantize", quantize_array, "array"_a, "format"_a, nb::kw_only(), "axis"_a = -1,
             "rounding"_a = nb::none(), "saturate"_a = false, "scale_rule"_a = "ocp",
             "key"_a = nb::none(), "Pack an array in a block format, with blocks along an axis.");
  module.def(
      "check_rounding",
      [](nb::handle rounding, std::string_view scale_rule, std::optional<uint64_t> key) {
        as_keyed_rounding(rounding, key);
        scale_rule_named(scale_rule);
      },
      nb::arg().none(), nb::arg(), nb::arg().none());
  module.def("matmul", multiply_matrices, "lhs"_a, "rhs"_a, "type"_a = nb::none(),
             "A matrix product that decodes quantized operands in registers.");
}

}  // namespace ulpine::python
