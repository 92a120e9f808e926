// The pass that turns a program into its audit.
//
// Every value gets a twin, computed in the policy's formats, and a probe compares the two after
// each op. Both follow the branches and loops that the program's own values choose.
#pragma once

#include "ulpine/audit/report.h"
#include "ulpine/hlo/module.h"
#include "ulpine/passes/format_policy.h"

namespace ulpine::audit {

// The entry keeps its parameters. It returns a flat tuple: the two arrays of each op's record, and
// then the measured error of each result. The report names those ops and results, and is otherwise
// empty.
Report instrument(Module& module, const FormatPolicy& policy);

}  // namespace ulpine::audit
