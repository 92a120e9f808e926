// The fft op, on Eigen's transforms.
#pragma once

#include "ulpine/host/host_call.h"

namespace ulpine::host {

// Any length takes n log n time. Each line is transformed in f64.
HostFunction bind_fft(const Instruction& op);

}  // namespace ulpine::host
