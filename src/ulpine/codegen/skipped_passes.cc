#include "ulpine/codegen/skipped_passes.h"

#include <string>

namespace ulpine::codegen {
namespace {

// Together these take half of the time for a small kernel.
constexpr std::string_view kSkippedPasses =
    // Kernels have nothing for them to work on.
    " atomic-expand callbrprepare cfi-instr-inserter dwarf-eh-prepare expand-large-div-rem"
    " expand-large-fp-convert expand-memcmp expand-reductions expandvp fentry-insert"
    " fixup-statepoint-caller-saved funclet-layout gc-analysis gc-lowering indirectbr-expand kcfi"
    " livedebugvalues lower-amx-intrinsics lower-amx-type lower-constant-intrinsics lowertilecopy"
    " machine-sanmd mergeicmps partially-inline-libcalls patchable-function"
    " post-inline-ee-instrument pre-isel-intrinsic-lowering pseudo-probe-inserter"
    " regallocscoringpass removeredundantdebugvalues replace-with-veclib safe-stack"
    " scalarize-masked-mem-intrin scoped-noalias-aa shadow-stack-gc-lowering stack-coloring"
    " stack-frame-layout stack-protector stackmap-liveness tbaa tileconfig tilepreconfig tlshoist"
    " x86-cf-opt x86-lvi-load x86-lvi-ret x86-return-thunks x86-seses x86-slh"
    " x86argumentstackrebase xray-instrumentation"
    // Schedules have already chosen the loops, the addresses and the order of instructions.
    " basic-aa canon-freeze consthoist interleaved-access loop-reduce lrshrink machine-combiner"
    " machine-scheduler machine-sink post-RA-sched x86-partial-reduction"
    // A select or a branch stays what the kernel says.
    " early-ifcvt early-tailduplication tailduplication x86-cmov-conversion"
    // They polish scalar code and calls, and changed no kernel's speed.
    " detect-dead-lanes machine-cp machine-latecleanup machinelicm opt-phis postra-machine-sink"
    " rename-independent-subregs shrink-wrap x86-avoid-SFB x86-domain-reassignment"
    " x86-execution-domain-fix x86-fixup-LEAs x86-optimize-LEAs ";

}  // namespace

bool is_skipped_pass(std::string_view name) {
  return kSkippedPasses.find(" " + std::string(name) + " ") != std::string_view::npos;
}

}  // namespace ulpine::codegen
