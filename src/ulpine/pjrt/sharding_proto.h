// Shardings as PJRT clients read them.
#pragma once

#include <string>

#include "ulpine/array/sharding.h"

namespace ulpine::pjrt {

// As an xla.OpSharding.
std::string serialize(const Sharding& sharding);

}  // namespace ulpine::pjrt
