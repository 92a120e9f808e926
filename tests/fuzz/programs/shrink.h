// Makes a failing program small enough to read.
#pragma once

#include "fuzz/programs/generator.h"

namespace ulpine::fuzz {

Program shrink(Program program, const std::function<bool(const Program&)>& still_fails);

}  // namespace ulpine::fuzz
