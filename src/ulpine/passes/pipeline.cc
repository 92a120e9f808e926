#include "ulpine/passes/pipeline.h"

#include "ulpine/passes/apply_formats.h"
#include "ulpine/passes/canonicalize.h"
#include "ulpine/passes/driver.h"
#include "ulpine/passes/expand.h"
#include "ulpine/passes/fusion.h"
#include "ulpine/passes/inline.h"
#include "ulpine/passes/legalize.h"
#include "ulpine/passes/lower_extended.h"
#include "ulpine/passes/scalar_computations.h"
#include "ulpine/passes/simplify.h"
#include "ulpine/passes/sort_keys.h"

namespace ulpine {
namespace {

bool legalize_for_cpu(Module& module) {
  static const Target& cpu = builtin_target("cpu");
  return legalize(module, cpu);
}

// Down to the core ops, on real values, in the types that kernels compute in.
const Pass kLowering[] = {{"apply-format-policies", apply_format_policies},
                          {"make-physical", make_physical},
                          {"normalize-layouts", normalize_layouts},
                          {"inline-calls", inline_calls},
                          {"expand-rare-ops", expand_rare_ops},
                          {"remove-annotation-ops", remove_annotation_ops},
                          {"expand-grid-calls", expand_grid_calls},
                          {"unshare-control-flow", unshare_control_flow},
                          {"remove-empty-arrays", remove_empty_arrays},
                          {"sort-by-keys", sort_by_keys},
                          {"expand-complex", expand_complex},
                          {"unify-dot-types", unify_dot_types},
                          {"legalize", legalize_for_cpu}};

// Each makes work for the others, so they repeat. The limit keeps the time linear.
const Pass kCleanUp[] = {{"simplify", simplify},
                         {"share-common-subexpressions", share_common_subexpressions},
                         {"simplify-loops", simplify_loops}};
constexpr int kMaxCleanUpRounds = 6;

const Pass kFinishing[] = {{"remove-barriers", remove_barriers},
                           {"simplify", simplify},
                           {"finish-simplifying", finish_simplifying},
                           {"check-scalar-computations", check_scalar_computations}};

constexpr std::string_view kFuse = "fuse";

void check_disabled_passes() {
  const std::span<const Pass> stages[] = {kLowering, kCleanUp, kFinishing};
  for (const std::string& name : flags().disable_passes) {
    const auto has_it = [&](auto stage) {
      return std::ranges::count(stage, name, &Pass::name) > 0;
    };
    if (name != kFuse && std::ranges::none_of(stages, has_it)) {
      throw InvalidInput("ULPINE_DISABLE_PASSES: there is no pass named '{}'", name);
    }
  }
}

void run_until_fusion(PassDriver& driver) {
  check_disabled_passes();
  driver.run(kLowering);
  for (int round = 0; round < kMaxCleanUpRounds; ++round) {
    if (!driver.run(kCleanUp)) break;
  }
  driver.run(kFinishing);
}

}  // namespace

void prepare_for_fusion(Module& module) {
  PassDriver driver(module);
  run_until_fusion(driver);
  module.remove_unreachable_computations();
}

void optimize_for_cpu(Module& module, DotUnits units) {
  PassDriver driver(module);
  run_until_fusion(driver);
  const Pass fusing[] = {{kFuse, [&](Module& prepared) { return fuse(prepared, units); }}};
  driver.run(fusing);
  module.remove_unreachable_computations();
}

}  // namespace ulpine
