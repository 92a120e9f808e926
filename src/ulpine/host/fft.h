// The fft op: real, complex and inverse transforms along the last dimensions of an array.
#pragma once

#include "ulpine/host/host_call.h"

namespace ulpine::host {

HostFunction bind_fft(const Instruction& op, const ParallelFor& share);

}  // namespace ulpine::host
