// Sharing literals with other libraries through DLPack.
#pragma once

#include <optional>

#include "ulpine/array/dlpack_abi.h"
#include "ulpine/array/literal.h"
#include "ulpine/support/error.h"

namespace ulpine {

// An array cannot cross to or from another library in the way that was asked.
class ExchangeError : public Unsupported {
 public:
  using Unsupported::Unsupported;
};

enum class CopyPolicy : uint8_t { if_needed, always, never };

// The mapping between types, for one lane. DLPack names every integer width and every named float.
std::optional<dlpack::DataType> to_dlpack_type(ElementType type);
std::optional<ElementType> from_dlpack_type(dlpack::DataType type);

// A tensor that keeps the literal's memory alive until the caller calls its deleter. Where fp4 rows
// fill whole bytes, it has two lanes and half the last dimension, which is what PyTorch reads.
dlpack::VersionedTensor* to_dlpack(const Literal& literal, CopyPolicy copy = CopyPolicy::if_needed);
// The legacy form cannot say that memory is read-only, so such memory needs a copy.
dlpack::LegacyTensor* to_legacy_dlpack(const Literal& literal,
                                       CopyPolicy copy = CopyPolicy::if_needed);

// Takes over the tensor: its deleter is called exactly once, even if this throws. The lanes of a
// sub-byte type join the last dimension. Gaps, padding and misalignment need a copy.
Literal from_dlpack(dlpack::VersionedTensor* tensor, CopyPolicy copy = CopyPolicy::if_needed);
// The legacy form cannot say that memory is writable, so a view of it is read-only.
Literal from_dlpack(dlpack::LegacyTensor* tensor, CopyPolicy copy = CopyPolicy::if_needed);

}  // namespace ulpine
