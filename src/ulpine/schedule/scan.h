// Running totals in linear time: cumsum and its kin, which HLO writes as a reduce-window.
#pragma once

#include "ulpine/schedule/stage.h"

namespace ulpine {

void emit_scan(Stage& stage, const Work& work);

}  // namespace ulpine
