// The floating-point mode that the numerics promise assumes.
#pragma once

#include <cfenv>

namespace ulpine {

// While it lives, this thread rounds to nearest-even, keeps subnormals and traps nothing. Other
// libraries leave threads in other modes: XLA and code built with -ffast-math flush subnormals.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    fegetmode(&saved_);
    fesetmode(FE_DFL_MODE);
  }
  ~DefaultFloatMode() { fesetmode(&saved_); }

  DefaultFloatMode(const DefaultFloatMode&) = delete;
  DefaultFloatMode& operator=(const DefaultFloatMode&) = delete;

 private:
  femode_t saved_;
};

}  // namespace ulpine
