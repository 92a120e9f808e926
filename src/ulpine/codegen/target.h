// The processors for which kernels are compiled.
#pragma once

#include <cstdint>
#include <string>

#include "ulpine/kernel/machine.h"

namespace ulpine::codegen {

// The vector instructions that lowering may ask for by name. Every op also has a portable form.
enum class Isa : uint8_t { portable, sse4, avx2, avx512, avx512_vbmi, neon };

struct Target {
  Isa isa = Isa::portable;
  std::string triple, cpu, features;  // In LLVM's words. They determine `isa`.
  kernel::Machine machine;
};

// Says everything that machine code depends on.
std::string to_string(const Target& target);

// This CPU, with vectors of the given size. Below the CPU's own size, the target has only the
// instructions of an older CPU with such registers. Above it, each vector takes several registers.
Target host_target(int vector_bits);
// This CPU, at its full width unless ULPINE_VECTOR_BITS says otherwise.
const Target& host_target();

Target aarch64_target();
// One thread of an NVIDIA GPU, from the A100 on.
Target nvptx_target();

}  // namespace ulpine::codegen
