// A row group (see passes/fusion/row_groups.h): all its stages, on one tile of rows after another.
#pragma once

#include <vector>

#include "ulpine/hlo/module.h"
#include "ulpine/schedule/array_access.h"

namespace ulpine {

void emit_row_group(Emitter& e, const Instruction& group, const std::vector<Array>& inputs,
                    const std::vector<Array>& outputs, const Work& work);

}  // namespace ulpine
