#include "numpy.h"

#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "ulpine/api/convert.h"
#include "ulpine/array/strided.h"
#include "ulpine/support/error.h"
#include "ulpine/types/extended.h"
#include "ulpine/types/named.h"

namespace ulpine::python {
namespace {

// Filled on import. The references are never given back.
std::vector<std::pair<ElementType, PyArray_Descr*>> known_dtypes;

PyArray_Descr* find_descriptor(ElementType type) {
  for (const auto& [known, descriptor] : known_dtypes) {
    if (known == type) return descriptor;
  }
  return nullptr;
}

std::optional<ElementType> find_descriptor_type(const PyArray_Descr* wanted) {
  for (const auto& [type, descriptor] : known_dtypes) {
    if (descriptor->type_num == wanted->type_num) return type;
  }
  // long long is a second name for int64.
  if (wanted->type_num == NPY_LONGLONG) return S64;
  if (wanted->type_num == NPY_ULONGLONG) return U64;
  return std::nullopt;
}

nb::object steal_or_raise(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

PyArrayObject* as_array_object(nb::handle array) {
  return reinterpret_cast<PyArrayObject*>(array.ptr());
}

// In the machine's byte order.
nb::object as_native_array(nb::handle object) {
  if (PyArray_Check(object.ptr()) && !PyArray_CheckExact(object.ptr()) &&
      nb::hasattr(object, "_mask")) {
    throw InvalidInput("a literal cannot hold a masked array: fill it first");
  }
  try {
    return steal_or_raise(
        PyArray_CheckFromAny(object.ptr(), nullptr, 0, 0, NPY_ARRAY_NOTSWAPPED, nullptr));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ValueError)) throw;
    throw InvalidInput("cannot make a literal from this {}: {}", nb::inst_name(object).c_str(),
                       nb::str(error.value()).c_str());
  }
}

// Any thread may drop the last literal that views a Python object.
std::shared_ptr<void> share_object(nb::object object) {
  return {object.release().ptr(), [](PyObject* held) {
            if (!nb::is_alive()) return;
            const nb::gil_scoped_acquire gil;
            if (gil) Py_DECREF(held);
          }};
}

// A field of a record array may step by part of an element.
bool steps_by_elements(PyArrayObject* array) {
  return std::all_of(PyArray_STRIDES(array), PyArray_STRIDES(array) + PyArray_NDIM(array),
                     [&](npy_intp stride) { return stride % PyArray_ITEMSIZE(array) == 0; });
}

nb::object view_as_numpy(const Literal& literal, ElementType type) {
  Dims strides = literal.shape().strides();
  for (int64_t& stride : strides) stride *= literal.type().storage_bits() / 8;
  auto* descriptor = reinterpret_cast<PyArray_Descr*>(to_dtype(type).release().ptr());
  nb::object array = steal_or_raise(PyArray_NewFromDescr(
      &PyArray_Type, descriptor, static_cast<int>(strides.size()), literal.shape().dims().data(),
      strides.data(), literal.data(), literal.read_only() ? 0 : NPY_ARRAY_WRITEABLE, nullptr));
  nb::capsule owner(new std::shared_ptr<void>(literal.owner()),
                    [](void* held) noexcept { delete static_cast<std::shared_ptr<void>*>(held); });
  PyArray_SetBaseObject(as_array_object(array), owner.release().ptr());
  return array;
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
  const nb::module_ numpy = nb::module_::import_("numpy");
  const nb::module_ ml_dtypes = nb::module_::import_("ml_dtypes");
  for (const NamedType& row : kNamedTypes) {
    // A type that the installed ml_dtypes lacks is widened, as a declared format is.
    const nb::str name(row.numpy.data(), row.numpy.size());
    if (!nb::hasattr(numpy, name) && !nb::hasattr(ml_dtypes, name)) continue;
    nb::object dtype = numpy.attr("dtype")(name);
    known_dtypes.emplace_back(row.type, reinterpret_cast<PyArray_Descr*>(dtype.release().ptr()));
  }
}

ElementType numpy_type(ElementType type) {
  if (find_descriptor(type) != nullptr) return type;
  if (!type.is_array()) throw InvalidInput("a {} has no NumPy dtype", type);
  refuse_extended(type, "give NumPy");
  if (type.is_integer()) return compute_type(type);
  return cast_preserves_values(type, F32) ? F32 : F64;
}

nb::object to_dtype(ElementType type) {
  return nb::borrow(reinterpret_cast<PyObject*>(find_descriptor(numpy_type(type))));
}

std::optional<ElementType> from_dtype(nb::handle dtype) {
  PyArray_Descr* descriptor = nullptr;
  if (dtype.is_none() || PyArray_DescrConverter(dtype.ptr(), &descriptor) == 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  const nb::object held = nb::steal(reinterpret_cast<PyObject*>(descriptor));
  return find_descriptor_type(descriptor);
}

bool is_numpy(nb::handle object) {
  return PyArray_Check(object.ptr()) || PyArray_IsScalar(object.ptr(), Generic);
}

Literal from_numpy(nb::handle object) {
  nb::object held = as_native_array(object);
  PyArrayObject* array = as_array_object(held);
  const std::optional<ElementType> type = find_descriptor_type(PyArray_DESCR(array));
  if (!type) {
    const nb::handle dtype(reinterpret_cast<PyObject*>(PyArray_DESCR(array)));
    throw InvalidInput("cannot make a literal from this {}, whose dtype is {}",
                       nb::inst_name(object).c_str(), nb::str(dtype).c_str());
  }
  if (!steps_by_elements(array)) return from_numpy(held.attr("copy")());
  const int rank = PyArray_NDIM(array);
  Dims strides(PyArray_STRIDES(array), PyArray_STRIDES(array) + rank);
  for (int64_t& stride : strides) stride /= PyArray_ITEMSIZE(array);
  return to_literal({.type = *type,
                     .dims = Dims(PyArray_DIMS(array), PyArray_DIMS(array) + rank),
                     .strides = std::move(strides),
                     .data = static_cast<std::byte*>(PyArray_DATA(array)),
                     .padded = true,
                     .read_only = !PyArray_ISWRITEABLE(array),
                     .owner = share_object(std::move(held))});
}

bool numpy_can_view(ElementType type) { return !type.is_sub_byte() && numpy_type(type) == type; }

nb::object to_numpy(const Literal& literal) {
  const ElementType type = numpy_type(literal.type());
  return view_as_numpy(type == literal.type() ? unpack_codes(literal) : convert(literal, type),
                       type);
}

}  // namespace ulpine::python
