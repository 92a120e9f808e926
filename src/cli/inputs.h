// The arguments of `ulpine run`: from files, or random.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ulpine/hlo/module.h"

namespace ulpine::cli {

// Each source is "FILE.npy", "FILE.safetensors:TENSOR" or "random", which give the next array, or
// "FILE.safetensors", which gives those that it names. With no source, all are random.
std::vector<Literal> gather_arguments(const Computation& entry,
                                      const std::vector<std::string>& sources, uint64_t seed);

}  // namespace ulpine::cli
