#include "ulpine/array/dlpack.h"

#include <array>
#include <memory>
#include <utility>

#include "ulpine/array/limits.h"
#include "ulpine/array/strided.h"

namespace ulpine {
namespace {

using dlpack::TypeCode;

constexpr auto kDlpackCodes = std::to_array<std::pair<ElementType, TypeCode>>({
    {PRED, TypeCode::boolean},
    {F4E2M1FN, TypeCode::f4e2m1fn},
    {F6E2M3FN, TypeCode::f6e2m3fn},
    {F6E3M2FN, TypeCode::f6e3m2fn},
    {F8E3M4, TypeCode::f8e3m4},
    {F8E4M3, TypeCode::f8e4m3},
    {F8E4M3FN, TypeCode::f8e4m3fn},
    {F8E4M3FNUZ, TypeCode::f8e4m3fnuz},
    {F8E4M3B11FNUZ, TypeCode::f8e4m3b11fnuz},
    {F8E5M2, TypeCode::f8e5m2},
    {F8E5M2FNUZ, TypeCode::f8e5m2fnuz},
    {F8E8M0FNU, TypeCode::f8e8m0fnu},
    {BF16, TypeCode::bfloat},
    {F16, TypeCode::ieee_float},
    {F32, TypeCode::ieee_float},
    {F64, TypeCode::ieee_float},
    {C64, TypeCode::complex},
    {C128, TypeCode::complex},
});

// What an exported tensor's context points to.
template <typename Managed>
struct DlpackExport {
  StridedArray array;
  Managed managed;
};

bool has_even_fp4_rows(ElementType type, const Dims& dims) {
  return type == F4E2M1FN && !dims.empty() && dims.back() % 2 == 0;
}

// Transposed fp4 is copied if it may be, since PyTorch reads it only in rows.
bool export_needs_copy(const Literal& literal, CopyPolicy copy) {
  if (copy != CopyPolicy::if_needed) return copy == CopyPolicy::always;
  const Shape& shape = literal.shape();
  return has_even_fp4_rows(shape.type(), shape.dims()) && !shape.layout().is_row_major();
}

// Describes packed fp4 rows as rows of bytes, if they are.
void pair_fp4_lanes(StridedArray& array, dlpack::DataType& type) {
  if (!has_even_fp4_rows(array.type, array.dims) || array.strides.back() != 1) return;
  type.lanes = 2;
  array.dims.back() /= 2;
  for (int64_t& stride : array.strides) stride = ceil_div(stride, 2);
}

template <typename Managed>
Managed* export_tensor(const Literal& literal, bool copy) {
  std::optional<dlpack::DataType> type = to_dlpack_type(literal.type());
  if (!type) throw ExchangeError("DLPack has no name for the type {}", literal.type());
  auto exported = std::make_unique<DlpackExport<Managed>>();
  StridedArray& array = exported->array =
      as_strided(copy ? copy_to_literal(as_strided(literal)) : literal);
  pair_fp4_lanes(array, *type);
  Managed& managed = exported->managed;
  managed.tensor = {.data = array.data,
                    .rank = static_cast<int32_t>(array.dims.size()),
                    .type = *type,
                    .dims = array.dims.data(),
                    .strides = array.strides.data()};
  managed.deleter = [](Managed* self) {
    delete static_cast<DlpackExport<Managed>*>(self->context);
  };
  managed.context = exported.release();
  return &managed;
}

template <typename Managed>
std::shared_ptr<void> take_over_tensor(Managed* managed) {
  return std::shared_ptr<Managed>(managed, [](Managed* self) {
    if (self->deleter != nullptr) self->deleter(self);
  });
}

ElementType lane_type(dlpack::DataType described) {
  const std::optional<ElementType> type = from_dlpack_type({described.code, described.bits});
  if (!type || described.lanes == 0 || (described.lanes > 1 && !type->is_sub_byte())) {
    throw ExchangeError(
        "no element type matches the DLPack type with code {}, {} bits and {} lanes",
        static_cast<int>(described.code), described.bits, described.lanes);
  }
  return *type;
}

StridedArray describe_tensor(const dlpack::Tensor& tensor, uint64_t flags) {
  const int32_t device = tensor.device.type;
  if (device != dlpack::kCpu && device != dlpack::kCudaHost && device != dlpack::kRocmHost) {
    throw ExchangeError("a literal lives on the CPU, but the tensor is on DLPack device type {}",
                        device);
  }
  if (tensor.rank < 0 || (tensor.rank > 0 && tensor.dims == nullptr)) {
    throw ExchangeError("the DLPack tensor of rank {} has no dimensions", tensor.rank);
  }
  // Checked before the sizes are read, since a wrong rank runs past their end.
  if (tensor.rank > kMaxRank) {
    throw ExchangeError("the DLPack tensor has rank {}, and the limit is {}", tensor.rank,
                        kMaxRank);
  }
  const Shape shape(lane_type(tensor.type), Dims(tensor.dims, tensor.dims + tensor.rank));
  if (tensor.data == nullptr && shape.size() > 0) {
    throw ExchangeError("the DLPack tensor {} has no data", shape);
  }
  return {.type = shape.type(),
          .dims = shape.dims(),
          .strides =
              tensor.strides ? Dims(tensor.strides, tensor.strides + tensor.rank) : shape.strides(),
          .data = static_cast<std::byte*>(tensor.data) + tensor.byte_offset,
          .padded = (flags & dlpack::kSubBytePadded) != 0,
          .read_only = (flags & dlpack::kReadOnly) != 0};
}

Literal import_array(StridedArray array, CopyPolicy copy) {
  if (copy == CopyPolicy::never && !can_view(array)) {
    throw ExchangeError("{} has gaps, padding or misaligned data, so it needs a copy",
                        Shape(array.type, array.dims));
  }
  return copy == CopyPolicy::always ? copy_to_literal(array) : to_literal(std::move(array));
}

// Imports the lanes as one more dimension, and joins that to the one before it.
Literal import_lanes(StridedArray array, int64_t lanes, CopyPolicy copy) {
  Dims merged_dims = array.dims.empty() ? Dims{1} : array.dims;
  for (int64_t& stride : array.strides) stride *= lanes;
  array.dims.push_back(lanes);
  array.strides.push_back(1);
  const Literal split = import_array(std::move(array), copy);
  merged_dims.back() *= lanes;
  if (copy == CopyPolicy::never && !split.shape().layout().is_row_major()) {
    throw ExchangeError("a transposed tensor with {} lanes needs a copy", lanes);
  }
  return split.row_major().reinterpret(split.shape().with_dims(std::move(merged_dims)));
}

Literal import_tensor(const dlpack::Tensor& tensor, uint64_t flags, std::shared_ptr<void> owner,
                      CopyPolicy copy) {
  StridedArray array = describe_tensor(tensor, flags);
  array.owner = std::move(owner);
  if (tensor.type.lanes == 1) return import_array(std::move(array), copy);
  return import_lanes(std::move(array), tensor.type.lanes, copy);
}

}  // namespace

std::optional<dlpack::DataType> to_dlpack_type(ElementType type) {
  const auto bits = static_cast<uint8_t>(type.storage_bits());
  if (type.is_integer()) {
    return {{type.is_signed ? TypeCode::signed_integer : TypeCode::unsigned_integer, bits}};
  }
  for (const auto& [named, code] : kDlpackCodes) {
    if (named == type) return {{code, bits}};
  }
  return std::nullopt;
}

std::optional<ElementType> from_dlpack_type(dlpack::DataType type) {
  for (const ElementType named : named_array_types()) {
    if (to_dlpack_type(named) == type) return named;
  }
  const ElementType integer = integer_type(type.bits, type.code == TypeCode::signed_integer);
  if (integer.is_sub_byte() && to_dlpack_type(integer) == type) return integer;
  return std::nullopt;
}

dlpack::VersionedTensor* to_dlpack(const Literal& literal, CopyPolicy copy) {
  const bool copied = export_needs_copy(literal, copy);
  auto* tensor = export_tensor<dlpack::VersionedTensor>(literal, copied);
  tensor->flags = copied ? dlpack::kIsCopied : literal.read_only() ? dlpack::kReadOnly : 0;
  return tensor;
}

dlpack::LegacyTensor* to_legacy_dlpack(const Literal& literal, CopyPolicy copy) {
  if (literal.read_only() && copy == CopyPolicy::never) {
    throw ExchangeError("legacy DLPack cannot mark {} as read-only, so it needs a copy",
                        literal.shape());
  }
  return export_tensor<dlpack::LegacyTensor>(
      literal, literal.read_only() || export_needs_copy(literal, copy));
}

Literal from_dlpack(dlpack::VersionedTensor* tensor, CopyPolicy copy) {
  std::shared_ptr<void> owner = take_over_tensor(tensor);
  if (tensor->version.major != dlpack::Version().major) {
    throw ExchangeError("the tensor is DLPack {}.{}, and ulpine reads 1.x", tensor->version.major,
                        tensor->version.minor);
  }
  return import_tensor(tensor->tensor, tensor->flags, std::move(owner), copy);
}

Literal from_dlpack(dlpack::LegacyTensor* tensor, CopyPolicy copy) {
  return import_tensor(tensor->tensor, dlpack::kReadOnly, take_over_tensor(tensor), copy);
}

}  // namespace ulpine
