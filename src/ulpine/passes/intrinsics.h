// Intrinsics: custom-calls that stand for HLO which ulpine builds. They are how HLO text and JAX
// reach block formats, declared formats, rounding modes and keys in a form that any HLO tool can
// carry.
//
//   y = f32[8,64] custom-call(x), custom_call_target="ulpine.round_to",
//       backend_config={format = "mxfp4"}
#pragma once

#include "ulpine/hlo/module.h"

namespace ulpine {

bool expand_intrinsics(Module& module);

}  // namespace ulpine
