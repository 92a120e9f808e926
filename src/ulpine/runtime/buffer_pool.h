// Memory for results and temporaries. Large blocks are kept for reuse, under a cap, because the
// page faults of fresh memory cost more than most kernels do.
#pragma once

#include <cstdint>
#include <memory>

#include "ulpine/array/literal.h"

namespace ulpine {

inline constexpr int64_t kCacheLine = 64;
// A load waits for an earlier store whose address has the same low 12 bits. So each large buffer
// starts this much further into such a period than the last one did.
inline constexpr int64_t kAliasPeriod = 4096, kStagger = 17 * kCacheLine;

// Memory with any contents, aligned to 64 bytes. Throws SystemError if there is not enough.
//
// Under ULPINE_GUARD_PAGES it ends where a forbidden page begins, and so is only as aligned as its
// size is.
std::shared_ptr<void> allocate_buffer(int64_t bytes);

// An array or a token in such memory. The unused bits of a packed array's last byte are zero.
Literal allocate_literal(const Shape& shape);

// The bytes that are kept for reuse and that nothing uses now.
int64_t idle_buffer_bytes();

}  // namespace ulpine
