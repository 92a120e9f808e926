#include "arguments.h"

#include <nanobind/stl/string_view.h>

#include <string_view>

#include "numpy.h"
#include "ulpine/support/error.h"

namespace ulpine::python {
namespace {

ElementType find_element_type(nb::handle type) {
  if (nb::isinstance<ElementType>(type)) return nb::cast<ElementType>(type);
  if (nb::isinstance<nb::str>(type)) return element_type_named(nb::cast<std::string_view>(type));
  if (const std::optional<ElementType> found = from_dtype(type)) return *found;
  // PyTorch's dtypes print as NumPy's names after a prefix.
  constexpr std::string_view kTorchPrefix = "torch.";
  const nb::str printed = nb::repr(type);
  const std::string_view name = printed.c_str();
  if (name == "torch.float4_e2m1fn_x2") return F4E2M1FN;
  if (name.starts_with(kTorchPrefix)) return element_type_named(name.substr(kTorchPrefix.size()));
  throw InvalidInput("{} is not an element type: give a name, a dtype or a declared format", name);
}

// JAX refuses to export sub-byte integers and sharded arrays, but gives them to NumPy. If both ways
// fail, the first error says more.
Literal from_producer(nb::handle array) {
  try {
    return import_dlpack(array, CopyPolicy::if_needed);
  } catch (const nb::python_error& refusal) {
    if (!refusal.matches(PyExc_Exception) || !nb::hasattr(array, "__array__")) throw;
    try {
      return from_numpy(array);
    } catch (const nb::python_error&) {
      throw ExchangeError("{}", nb::str(refusal.value()).c_str());
    }
  }
}

}  // namespace

ElementType as_element_type(nb::handle type) {
  const ElementType found = find_element_type(type);
  if (!found.is_array()) throw InvalidInput("an array cannot hold elements of type {}", found);
  return found;
}

Literal as_literal(nb::handle array) {
  if (nb::isinstance<Literal>(array)) return *nb::inst_ptr<Literal>(array);
  if (!is_numpy(array) && nb::hasattr(array, "__dlpack__")) return from_producer(array);
  return from_numpy(array);
}

std::optional<RoundingMode> as_keyed_rounding(nb::handle name, std::optional<uint64_t> key) {
  std::optional<RoundingMode> mode;
  if (!name.is_none()) mode = rounding_mode_named(nb::str(name).c_str());
  if (key.has_value() != (mode == RoundingMode::stochastic)) {
    throw InvalidInput("stochastic rounding needs a key, and no other rounding takes one");
  }
  return mode;
}

}  // namespace ulpine::python
