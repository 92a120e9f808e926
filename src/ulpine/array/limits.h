// The largest arrays that a Shape describes.
#pragma once

#include <cstdint>

namespace ulpine {

inline constexpr int64_t kMaxRank = 64;
// Far past any memory, and low enough that positions in bits never overflow.
inline constexpr int64_t kMaxArrayBits = int64_t{1} << 60;

}  // namespace ulpine
