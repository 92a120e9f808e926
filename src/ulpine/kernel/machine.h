// What schedules and codecs need to know of the machine that will run a kernel.
#pragma once

#include <cstdint>

namespace ulpine::kernel {

// Vector sizes never change an elementwise result. They set the order of a sum's terms.
struct Machine {
  int vector_bits = 128;
  int vector_registers = 16;
  bool converts_f16 = false;    // Whether `cast` between f16 and f32 is one instruction.
  bool has_fma = false;         // If not, `fma` is still exact, but slow.
  bool scales_floats = false;   // Whether `scale` is one instruction.
  bool permutes_bytes = false;  // Whether a `lookup` among 128 bytes is one instruction.
  bool dots_bytes = false;      // Whether `dot_words` takes bytes.
  bool dots_bf16 = false;       // Whether it takes bf16, and is then faster than two FMAs.
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 512 << 10;

  // The lanes of a vector of 32-bit values.
  int lanes() const { return vector_bits / 32; }
};

}  // namespace ulpine::kernel
