#include "ulpine/codegen/target.h"

#include <fmt/core.h>
#include <unistd.h>

#include "ulpine/support/flags.h"

namespace ulpine::codegen {
namespace {

#if defined(__x86_64__)

// Targets are the psABI's levels and a few extensions, not CPU models: a CPU newer than LLVM gets
// the same code as its kin, and can share their cache.
Target widest_target(int max_vector_bits) {
  Target target = {.triple = "x86_64-unknown-linux-gnu", .cpu = "x86-64"};
  const auto extend = [&](bool is_supported, const char* feature) {
    if (is_supported) target.features += fmt::format("+{},", feature);
  };
  if (max_vector_bits >= 512 && __builtin_cpu_supports("x86-64-v4")) {
    const bool has_vbmi = __builtin_cpu_supports("avx512vbmi");
    target.isa = has_vbmi ? Isa::avx512_vbmi : Isa::avx512;
    target.cpu = "x86-64-v4";
    target.machine = {.vector_bits = 512,
                      .vector_registers = 32,
                      .converts_f16 = true,
                      .has_fma = true,
                      .scales_floats = true,
                      .permutes_bytes = has_vbmi,
                      .dots_bytes = __builtin_cpu_supports("avx512vnni") != 0,
                      // Intel's CPUs take as long for the instruction as for two FMAs.
                      .dots_bf16 = __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd")};
    extend(target.machine.dots_bf16, "avx512bf16");
    extend(has_vbmi, "avx512vbmi");
    extend(__builtin_cpu_supports("avx512vbmi2"), "avx512vbmi2");
    extend(target.machine.dots_bytes, "avx512vnni");
    extend(__builtin_cpu_supports("avx512vpopcntdq"), "avx512vpopcntdq");
    extend(__builtin_cpu_supports("gfni"), "gfni");
  } else if (max_vector_bits >= 256 && __builtin_cpu_supports("x86-64-v3")) {
    target.isa = Isa::avx2;
    target.cpu = "x86-64-v3";
    target.machine = {.vector_bits = 256, .converts_f16 = true, .has_fma = true};
    target.machine.dots_bytes = __builtin_cpu_supports("avxvnni") != 0;
    extend(target.machine.dots_bytes, "avxvnni");
  } else if (__builtin_cpu_supports("x86-64-v2")) {
    target.isa = Isa::sse4;
    target.cpu = "x86-64-v2";
  }
  return target;
}

#elif defined(__aarch64__)

Target widest_target(int /*max_vector_bits*/) { return aarch64_target(); }

#else
#error "ulpine compiles kernels for x86-64 and AArch64"
#endif

int64_t cache_bytes(int name, int64_t if_unknown) {
  const int64_t bytes = sysconf(name);
  return bytes > 0 ? bytes : if_unknown;
}

}  // namespace

std::string to_string(const Target& target) {
  return fmt::format("{} {} {}", target.triple, target.cpu, target.features);
}

Target host_target(int vector_bits) {
  Target target = widest_target(vector_bits);
  kernel::Machine& machine = target.machine;
  machine.vector_bits = vector_bits;
  machine.l1_bytes = cache_bytes(_SC_LEVEL1_DCACHE_SIZE, machine.l1_bytes);
  machine.l2_bytes = cache_bytes(_SC_LEVEL2_CACHE_SIZE, machine.l2_bytes);
  return target;
}

const Target& host_target() {
  static const Target target =
      host_target(flags().vector_bits.value_or(widest_target(512).machine.vector_bits));
  return target;
}

Target aarch64_target() {
  return {.isa = Isa::neon,
          .triple = "aarch64-unknown-linux-gnu",
          .cpu = "generic",
          .features = "+neon",
          .machine = {.vector_registers = 32, .converts_f16 = true, .has_fma = true}};
}

// A thread has no vector arithmetic, but it moves 16 bytes in one access. It has 255 registers of
// 32 bits, of which vectors get half, and shares the caches with hundreds of others.
Target nvptx_target() {
  return {.triple = "nvptx64-nvidia-cuda",
          .cpu = "sm_80",
          .features = "+ptx78",
          .machine = {.vector_bits = 128,
                      .vector_registers = 32,
                      .converts_f16 = true,
                      .has_fma = true,
                      .l1_bytes = 4 << 10,
                      .l2_bytes = 32 << 10}};
}

}  // namespace ulpine::codegen
