// The memory layouts of DLPack 1.x. They sit in their own namespace, so a program may include the
// official header too and cast pointers between the two.
#pragma once

#include <cstdint>

namespace ulpine::dlpack {

struct Version {
  uint32_t major = 1;
  uint32_t minor = 1;
};

inline constexpr int32_t kCpu = 1;
// Pinned host memory, which the CPU reads like any other.
inline constexpr int32_t kCudaHost = 3, kRocmHost = 11;

struct Device {
  int32_t type = kCpu;
  int32_t id = 0;
};

enum class TypeCode : uint8_t {
  signed_integer = 0,
  unsigned_integer = 1,
  ieee_float = 2,
  bfloat = 4,
  complex = 5,
  boolean = 6,
  f8e3m4 = 7,
  f8e4m3 = 8,
  f8e4m3b11fnuz = 9,
  f8e4m3fn = 10,
  f8e4m3fnuz = 11,
  f8e5m2 = 12,
  f8e5m2fnuz = 13,
  f8e8m0fnu = 14,
  f6e2m3fn = 15,
  f6e3m2fn = 16,
  f4e2m1fn = 17,
};

struct DataType {
  TypeCode code = TypeCode::signed_integer;
  uint8_t bits = 0;
  uint16_t lanes = 1;

  friend constexpr bool operator==(const DataType&, const DataType&) = default;
};

struct Tensor {
  void* data = nullptr;
  Device device;
  int32_t rank = 0;
  DataType type;
  int64_t* dims = nullptr;
  int64_t* strides = nullptr;  // In elements. Null means row-major.
  uint64_t byte_offset = 0;
};

// DLManagedTensor.
struct LegacyTensor {
  Tensor tensor;
  void* context = nullptr;
  void (*deleter)(LegacyTensor*) = nullptr;
};

inline constexpr uint64_t kReadOnly = 1, kIsCopied = 2, kSubBytePadded = 4;

// DLManagedTensorVersioned.
struct VersionedTensor {
  Version version;
  void* context = nullptr;
  void (*deleter)(VersionedTensor*) = nullptr;
  uint64_t flags = 0;
  Tensor tensor;
};

}  // namespace ulpine::dlpack
