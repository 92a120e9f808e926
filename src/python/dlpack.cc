#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include <utility>

#include "arguments.h"
#include "bindings.h"

namespace ulpine::python {
namespace {

using namespace nb::literals;
using IntPair = std::pair<int, int>;

constexpr IntPair kCpuDevice = {dlpack::kCpu, 0};

// A consumer renames the capsule when it takes the tensor over.
template <typename Managed>
struct CapsuleNames {
  static constexpr bool kLegacy = std::is_same_v<Managed, dlpack::LegacyTensor>;
  static constexpr const char* kFresh = kLegacy ? "dltensor" : "dltensor_versioned";
  static constexpr const char* kUsed = kLegacy ? "used_dltensor" : "used_dltensor_versioned";
};

// Null if the capsule is of the other form, or used.
template <typename Managed>
Managed* take_from_capsule(PyObject* capsule) {
  using Names = CapsuleNames<Managed>;
  if (PyCapsule_IsValid(capsule, Names::kFresh) == 0) return nullptr;
  auto* tensor = static_cast<Managed*>(PyCapsule_GetPointer(capsule, Names::kFresh));
  PyCapsule_SetName(capsule, Names::kUsed);
  return tensor;
}

template <typename Managed>
nb::object make_capsule(Managed* tensor) {
  PyObject* capsule = PyCapsule_New(tensor, CapsuleNames<Managed>::kFresh, [](PyObject* self) {
    const nb::error_scope pending;
    if (auto* unused = take_from_capsule<Managed>(self)) unused->deleter(unused);
  });
  if (capsule != nullptr) return nb::steal(capsule);
  tensor->deleter(tensor);
  throw nb::python_error();
}

CopyPolicy copy_policy(std::optional<bool> copy) {
  if (!copy) return CopyPolicy::if_needed;
  return *copy ? CopyPolicy::always : CopyPolicy::never;
}

nb::object export_capsule(const Literal& self, nb::handle stream,
                          std::optional<IntPair> max_version, std::optional<IntPair> device,
                          std::optional<bool> copy) {
  if (!stream.is_none()) throw ExchangeError("a literal lives on the CPU, so stream must be None");
  if (device && device != kCpuDevice) {
    throw ExchangeError("a literal cannot move to DLPack device ({}, {})", device->first,
                        device->second);
  }
  if (max_version && max_version->first >= 1) {
    return make_capsule(to_dlpack(self, copy_policy(copy)));
  }
  return make_capsule(to_legacy_dlpack(self, copy_policy(copy)));
}

// Copies are made on this side, so the producer is told only when there must be none.
nb::object request_capsule(nb::handle producer, CopyPolicy copy) {
  if (!nb::hasattr(producer, "__dlpack__")) {
    throw InvalidInput("this {} has no __dlpack__ method", nb::inst_name(producer).c_str());
  }
  // PyTorch exports a lazily negated view without its negation.
  if (nb::hasattr(producer, "is_neg") && nb::cast<bool>(producer.attr("is_neg")())) {
    if (copy == CopyPolicy::never) throw ExchangeError("a negated view needs a copy");
    return request_capsule(producer.attr("resolve_neg")(), copy);
  }
  const dlpack::Version version;
  nb::dict options;
  options["max_version"] = nb::make_tuple(version.major, version.minor);
  if (copy == CopyPolicy::never) {
    options["copy"] = false;
  } else if (nb::hasattr(producer, "__dlpack_device__") &&
             !nb::int_(producer.attr("__dlpack_device__")()[0]).equal(nb::int_(dlpack::kCpu))) {
    options["dl_device"] = kCpuDevice;
  }
  try {
    return producer.attr("__dlpack__")(**options);
  } catch (const nb::python_error& error) {
    // Producers from before DLPack 1.0 take none of these keywords.
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return producer.attr("__dlpack__")();
}

Literal from_dlpack_protocol(nb::handle source, nb::handle device, std::optional<bool> copy) {
  if (!device.is_none() && !device.equal(nb::str("cpu"))) {
    throw ExchangeError("a literal lives on the CPU, not on {}", nb::repr(device).c_str());
  }
  return import_dlpack(source, copy_policy(copy));
}

}  // namespace

Literal import_dlpack(nb::handle source, CopyPolicy copy) {
  const nb::object capsule =
      PyCapsule_CheckExact(source.ptr()) ? nb::borrow(source) : request_capsule(source, copy);
  if (auto* tensor = take_from_capsule<dlpack::VersionedTensor>(capsule.ptr())) {
    return from_dlpack(tensor, copy);
  }
  if (auto* tensor = take_from_capsule<dlpack::LegacyTensor>(capsule.ptr())) {
    return from_dlpack(tensor, copy);
  }
  throw ExchangeError("{} is not an unused DLPack capsule", nb::repr(capsule).c_str());
}

void bind_dlpack(nb::module_& module, nb::class_<Literal>& literal) {
  literal.def("__dlpack_device__", [](const Literal&) { return kCpuDevice; });
  literal.def("__dlpack__", export_capsule, nb::kw_only(), "stream"_a = nb::none(),
              "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none());
  module.def("from_dlpack", from_dlpack_protocol, "source"_a, nb::kw_only(),
             "device"_a = nb::none(), "copy"_a = nb::none(),
             "A literal of a DLPack producer or capsule, sharing its memory if it can.");
}

}  // namespace ulpine::python
