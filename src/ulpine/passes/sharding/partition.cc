#include "ulpine/passes/sharding/partition.h"

#include "ulpine/hlo/rewrite.h"
#include "ulpine/hlo/sharding_annotation.h"
#include "ulpine/passes/apply_formats.h"
#include "ulpine/passes/canonicalize.h"
#include "ulpine/passes/driver.h"
#include "ulpine/passes/helpers.h"
#include "ulpine/passes/inline.h"
#include "ulpine/passes/lower_extended.h"
#include "ulpine/passes/sharding/choose.h"
#include "ulpine/passes/sharding/local_ops.h"
#include "ulpine/passes/sharding/propagate.h"

namespace ulpine::spmd {
namespace {

Shape shard_shape_of(const Placement& placement) {
  if (!placement.shape->is_tuple()) return placement.tiling.shard_shape(*placement.shape);
  std::vector<Shape> elements;
  for (const Placement* element : placement.elements) elements.push_back(shard_shape_of(*element));
  return Shape::tuple(std::move(elements));
}

// Writes the local form of one computation.
class Partitioner {
 public:
  Partitioner(const Computation& source, const Plan& plan, int64_t devices)
      : source_(source), plan_(plan), b_(*source.module().add_computation(source.name), devices) {}

  Computation* run(const Placement& result) && {
    for (const Instruction* op : source_.instructions()) {
      b_.set_origin(op);
      locals_.push_back(partition(*op));
    }
    b_.computation().root = move(source_.root, result);
    remove_dead_code(b_.computation());
    return &b_.computation();
  }

 private:
  Instruction* partition(const Instruction& op) {
    const Placement& placement = plan_.of(&op);
    Instructions operands;
    for (const Instruction* operand : op.operands) operands.push_back(locals_[operand->id]);
    switch (op.op) {
      case Op::parameter:
      case Op::tuple:
      case Op::get_tuple_element:
      case Op::opt_barrier:
      case Op::add_dependency: return with_callees(op, std::move(operands), {});
      case Op::while_:
        return with_callees(op, {move(op.operand(0), placement)},
                            {local_form(*op.called[0], plan_.of(op.called[0]->root)),
                             local_form(*op.called[1], placement)});
      case Op::conditional: return partition_branches(op, std::move(operands));
      default: break;
    }
    const std::vector<Shard> shards = shards_of(op.operands);
    return assemble(is_copy_or_constraint(op) ? shards : compute(op, shards), placement);
  }

  Instruction* partition_branches(const Instruction& op, Instructions operands) {
    operands[0] = whole_selector(op.operand(0));
    std::vector<Computation*> branches;
    for (const Computation* branch : op.called) {
      branches.push_back(local_form(*branch, plan_.of(&op)));
    }
    return with_callees(op, std::move(operands), std::move(branches));
  }

  Instruction* whole_selector(Instruction* selector) {
    const Shard shard = shards_of({selector})[0];
    return reshard(shard, {.manual = shard.tiling.manual}).value;
  }

  Computation* local_form(const Computation& callee, const Placement& result) const {
    return Partitioner(callee, plan_, b_.devices()).run(result);
  }

  Instruction* with_callees(const Instruction& op, Instructions operands,
                            std::vector<Computation*> called) {
    Instruction* local = b_.add(op.op, shard_shape_of(plan_.of(&op)), std::move(operands),
                                op.attributes, std::move(called));
    local->name = op.name;
    return local;
  }

  std::vector<Shard> compute(const Instruction& op, const std::vector<Shard>& operands) {
    std::vector<Tiling> tilings;
    for (const Shard& operand : operands) tilings.push_back(operand.tiling);
    for (const Placement* leaf : leaves_of(plan_.of(&op))) tilings.push_back(leaf->tiling);
    const Choice choice = choose_tilings(op, tilings, b_.devices());

    LocalOp local = {.op = op, .results = choice.results, .reduced = choice.reduced};
    if (!choice.results.empty()) local.wanted = tilings[operands.size()];
    const int64_t first_new = b_.computation().size();
    for (size_t i = 0; i < operands.size(); ++i) {
      local.operands.push_back(reshard(operands[i], choice.operands[i]));
    }
    name_gathers(first_new, op);
    return compute_locally(b_, local);
  }

  // So that a dump shows which ops could not run on their operands' own shards.
  void name_gathers(int64_t first, const Instruction& reader) const {
    for (Instruction* op : std::span(b_.computation().instructions()).subspan(first)) {
      if (op->is(Op::all_gather)) op->name = fmt::format("gathered_for_{}", reader.op);
    }
  }

  // The value of `op`, laid out as `placement` says.
  Instruction* move(Instruction* op, const Placement& placement) {
    return assemble(shards_of({op}), placement);
  }

  std::vector<Shard> shards_of(const Instructions& ops) {
    std::vector<Shard> shards;
    for (const Instruction* op : ops) {
      const Instructions values = leaves_of(b_, locals_[op->id]);
      const Placements leaves = leaves_of(plan_.of(op));
      for (size_t i = 0; i < leaves.size(); ++i) {
        shards.push_back({values[i], leaves[i]->shape->dims(), leaves[i]->tiling});
      }
    }
    return shards;
  }

  Instruction* assemble(const std::vector<Shard>& shards, const Placement& placement) {
    Instructions values;
    for (const Placement* leaf : leaves_of(placement)) {
      values.push_back(reshard(shards[values.size()], leaf->tiling).value);
    }
    return from_leaves(b_, *placement.shape, values);
  }

  // Later passes never merge collectives, so each is made only once here.
  Shard reshard(const Shard& shard, const Tiling& to) {
    if (shard.tiling == to) return shard;
    std::vector<std::pair<Tiling, Shard>>& known = resharded_[shard.value];
    for (const auto& [from, result] : known) {
      if (from == shard.tiling && result.tiling == to && result.sizes == shard.sizes) return result;
    }
    return known.emplace_back(shard.tiling, b_.reshard(shard, to)).second;
  }

  const Computation& source_;
  const Plan& plan_;
  ShardBuilder b_;
  Instructions locals_;  // By the source's ids.
  std::unordered_map<const Instruction*, std::vector<std::pair<Tiling, Shard>>> resharded_;
};

void state_shardings(Instruction& op, const Placement& placement, int64_t devices) {
  std::vector<Sharding> shardings;
  for (const Placement* leaf : leaves_of(placement)) {
    shardings.push_back(to_sharding(leaf->tiling, devices));
  }
  write_shardings(op, shardings);
}

void end_with_copy(Computation& entry) { entry.root = Builder(entry).add(Op::copy, {entry.root}); }

// Inlining would drop the sharding of a root that is a call, and a root that is a parameter needs
// room for a second one.
bool separate_result(Module& module) {
  const Instruction& root = *module.entry->root;
  end_with_copy(*module.entry);
  const std::string* sharding = root.annotations.find("sharding");
  if (sharding != nullptr && read_open_dims(root).empty()) {
    module.entry->root->annotations.set("sharding", *sharding);
  }
  return true;
}

// Under explicit mesh axes JAX constrains every value, even those inside a combiner.
bool unconstrain_scalars(Module& module) {
  const auto pass_through = [](Builder&, Instruction& op) {
    return is_copy_or_constraint(op) && op.shape.is_array() ? op.operand(0) : nullptr;
  };
  bool changed = false;
  for (const Computation* computation : module.computations()) {
    for (const Instruction* op : computation->instructions()) {
      if (!calls_on_scalars(*op)) continue;
      for (Computation* callee : op->called) changed |= rewrite(*callee, pass_through);
    }
  }
  return changed;
}

// Each device would draw its own numbers for an array that all are meant to share. Inside a
// shard_map that is what they should do.
void draw_random_numbers_once(const Module& module) {
  Instructions draws;
  for (const Computation* computation : module.computations()) {
    for (Instruction* op : computation->instructions()) {
      if (leaves_manual_region(*op)) return;
      if (op->is(Op::rng)) draws.push_back(op);
    }
  }
  for (Instruction* op : draws) write_shardings(*op, {Sharding::on_device(0)});
}

bool split_among_partitions(Module& module) {
  const int64_t devices = read_device_counts(module).partitions;
  if (devices == 1) return false;
  draw_random_numbers_once(module);
  const Plan plan = propagate(module, devices);
  const Computation& whole = *module.entry;
  module.entry = Partitioner(whole, plan, devices).run(plan.of(whole.root));
  end_with_copy(*module.entry);
  state_shardings(*module.entry->root, plan.of(whole.root), devices);
  for (const Instruction* parameter : whole.parameters()) {
    state_shardings(*module.entry->parameters()[parameter->index()], plan.of(parameter), devices);
  }
  module.remove_unreachable_computations();
  return true;
}

}  // namespace
}  // namespace ulpine::spmd

namespace ulpine {

void partition(Module& module) {
  // Formats apply to ops as they were written, before one is expanded or split into several.
  static const Pass kPasses[] = {{"apply-format-policies", apply_format_policies},
                                 {"separate-result", spmd::separate_result},
                                 {"make-physical", make_physical},
                                 {"normalize-layouts", normalize_layouts},
                                 {"inline-calls", inline_calls},
                                 {"unshare-control-flow", unshare_control_flow},
                                 {"unconstrain-scalars", spmd::unconstrain_scalars},
                                 {"partition", spmd::split_among_partitions}};
  PassDriver(module).run(kPasses);
}

}  // namespace ulpine
