// Programs that the library itself builds and runs again and again.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "ulpine/api/executable.h"
#include "ulpine/hlo/builder.h"

namespace ulpine {

// Compiles the entry that `build` makes and returns the root of, unless a recent call had the same
// key. The key must say all that decides the program. Any thread may call this.
std::shared_ptr<Executable> compile_cached(const std::string& key,
                                           const std::function<Instruction*(Builder&)>& build);

}  // namespace ulpine
