#include "ulpine/passes/sharding/propagate.h"

#include <set>

#include "ulpine/hlo/sharding_annotation.h"
#include "ulpine/passes/sharding/rules.h"

namespace ulpine::spmd {
namespace {

// What propagation may still change in a placement.
struct Freedom {
  Dims closed_dims;
  bool takes_manual = true;
  bool takes_unreduced = true;
  bool takes_padding = true;
};

// The arrays that one op relates: those of its rule.
struct Relation {
  Rule rule;
  Placements arrays;
  bool is_copy = false;
  // Dots and the like wait for the other ops, which settle tilings with no need to communicate.
  bool waits = false;
  bool varies_by_device = false;
};

class Propagation {
 public:
  explicit Propagation(int64_t devices) : devices_(devices) {}

  Plan run(const Computation& entry) && {
    Placements parameters;
    for (const Instruction* parameter : entry.parameters()) {
      parameters.push_back(place_result(*parameter));
      for (const Placement* leaf : leaves_of(*parameters.back())) {
        freedom_[leaf->id].takes_padding = freedom_[leaf->id].takes_unreduced = false;
      }
    }
    for (const Placement* leaf : leaves_of(*place(entry, parameters))) {
      freedom_[leaf->id].takes_padding = freedom_[leaf->id].takes_manual = false;
    }
    settle(&Propagation::spread_manual);
    settle(&Propagation::spread_splits);
    return std::move(plan_);
  }

 private:
  const Placement* place(const Computation& computation, const Placements& parameters) {
    for (const Instruction* op : computation.instructions()) {
      Placements operands;
      for (const Instruction* operand : op->operands) {
        operands.push_back(plan_.by_instruction[operand]);
      }
      const Placement* result =
          op->is(Op::parameter) ? parameters[op->index()] : place(*op, operands);
      plan_.by_instruction[op] = result;
    }
    return plan_.by_instruction[computation.root];
  }

  const Placement* place(const Instruction& op, const Placements& operands) {
    if (op.is(Op::tuple)) return add_placement(op.shape, operands);
    if (op.is(Op::get_tuple_element)) return operands[0]->elements[op.index()];
    if (op.is(Op::opt_barrier) || op.is(Op::add_dependency)) return operands[0];

    const Placement* result = place_result(op);
    if (op.is(Op::while_)) {
      link(leaves_of(operands), *result);
      link(leaves_of(*place(*op.called[1], {result})), *result);
      link_control(place(*op.called[0], {result}), *result);
    } else if (op.is(Op::conditional)) {
      for (size_t i = 0; i < op.called.size(); ++i) {
        link(leaves_of(*place(*op.called[i], {operands[i + 1]})), *result);
      }
      link_control(operands[0], *result);
    } else if (is_copy_or_constraint(op)) {
      link(leaves_of(operands), *result);
    } else {
      relate(op, operands, *result);
    }
    return result;
  }

  const Placement* place_result(const Instruction& op) {
    const Placement* result = place_shape(op.shape);
    if (op.annotations.find("sharding") == nullptr) return result;
    const Placements leaves = leaves_of(*result);
    const std::vector<std::optional<Sharding>> shardings = read_shardings(op);
    for (size_t i = 0; i < leaves.size(); ++i) {
      if (shardings[i]) constrain(*leaves[i], *shardings[i], op);
    }
    return result;
  }

  void constrain(const Placement& leaf, const Sharding& sharding, const Instruction& op) {
    try {
      plan_.placements[leaf.id].tiling = to_tiling(sharding, *leaf.shape, devices_);
    } catch (const InvalidInput& error) {
      throw InvalidInput(op.location, "{}: {}", op.op, error.what());
    }
    // Inside a shard_map, "replicated" speaks only of the axes that are not manual.
    const bool is_silent_on_manual = sharding.is_replicated() || sharding.is_on_device();
    freedom_[leaf.id] = {.closed_dims = other_dims(leaf.shape->rank(), read_open_dims(op)),
                         .takes_manual = is_silent_on_manual && !leaves_manual_region(op),
                         .takes_unreduced = false};
  }

  const Placement* place_shape(const Shape& shape) {
    Placements elements;
    for (const Shape& element : shape.elements()) elements.push_back(place_shape(element));
    return add_placement(shape, std::move(elements));
  }

  const Placement* add_placement(const Shape& shape, Placements elements) {
    freedom_.emplace_back();
    relations_of_.emplace_back();
    return &plan_.placements.emplace_back(Placement{
        &shape, Tiling::replicated(shape), std::move(elements), std::ssize(plan_.placements)});
  }

  void link(const Placements& sources, const Placement& to) {
    const Placements targets = leaves_of(to);
    for (size_t i = 0; i < targets.size(); ++i) {
      add_relation({copy_rule(*targets[i]->shape), {sources[i], targets[i]}, /*is_copy=*/true});
    }
  }

  // What a loop or branch gives differs wherever its condition does.
  void link_control(const Placement* condition, const Placement& result) {
    for (const Placement* leaf : leaves_of(result)) {
      add_relation({.rule = {.first_result = 1}, .arrays = {condition, leaf}});
    }
  }

  void relate(const Instruction& op, const Placements& operands, const Placement& result) {
    add_relation(
        {.rule = rule_for(op, devices_),
         .arrays = joined(leaves_of(operands), leaves_of(result)),
         .waits = kind_of(op.op) == OpKind::accumulate || op.is(Op::broadcast),
         .varies_by_device = op.is(Op::partition_id) || kind_of(op.op) == OpKind::collective});
  }

  void add_relation(Relation relation) {
    for (const Placement* array : relation.arrays) {
      relations_of_[array->id].push_back(std::ssize(relations_));
    }
    relations_.push_back(std::move(relation));
  }

  // Applies `step` until nothing changes. A change only ever refines a tiling, so there are few.
  void settle(void (Propagation::*step)(const Relation&)) {
    for (int64_t i = 0; i < std::ssize(relations_); ++i) pending_.emplace(relations_[i].waits, i);
    while (!pending_.empty()) {
      const int64_t next = pending_.extract(pending_.begin()).value().second;
      (this->*step)(relations_[next]);
    }
  }

  void change(const Placement& array, Tiling tiling) {
    if (tiling == array.tiling || !tiling.is_valid()) return;
    plan_.placements[array.id].tiling = std::move(tiling);
    for (const int64_t i : relations_of_[array.id]) pending_.emplace(relations_[i].waits, i);
  }

  void spread_manual(const Relation& relation) {
    const std::span arrays = relation.arrays;
    Split manual;
    for (const Placement* operand : arrays.first(relation.rule.first_result)) {
      manual = finer_of(manual, operand->tiling.manual);
    }
    if (manual.is_whole() && relation.varies_by_device) manual = Split::by_device(devices_);
    for (const Placement* result : arrays.subspan(relation.rule.first_result)) {
      if (!freedom_[result->id].takes_manual) continue;
      Tiling tiling = result->tiling;
      tiling.manual = finer_of(tiling.manual, manual);
      change(*result, std::move(tiling));
    }
  }

  void spread_splits(const Relation& relation) {
    if (relation.is_copy) {
      take_unreduced(*relation.arrays[0], *relation.arrays[1]);
      take_unreduced(*relation.arrays[1], *relation.arrays[0]);
    }
    if (relation.rule.factors.empty()) return;
    const FactorSplits splits = finest_splits(relation);
    for (int64_t i = 0; i < std::ssize(relation.arrays); ++i) {
      refine(*relation.arrays[i], relation.rule.dims_under(i, splits));
    }
  }

  void take_unreduced(const Placement& array, const Placement& other) {
    if (!freedom_[array.id].takes_unreduced || !array.tiling.unreduced.is_whole()) return;
    change(array, {array.tiling.dims, array.tiling.manual, other.tiling.unreduced});
  }

  // Where arrays disagree, a result wins, and then the largest operand.
  static FactorSplits finest_splits(const Relation& relation) {
    const Rule& rule = relation.rule;
    Dims order = dims_between(0, std::ssize(relation.arrays));
    std::ranges::sort(order, {}, [&](int64_t i) {
      return std::tuple(i < rule.first_result, -relation.arrays[i]->shape->size(), i);
    });
    FactorSplits finest;
    for (const Factor& factor : rule.factors) finest.push_back(factor.given);
    for (const int64_t i : order) {
      const FactorSplits own = rule.read(i, relation.arrays[i]->tiling);
      for (size_t factor = 0; factor < own.size(); ++factor) {
        if (own[factor].starts_with(finest[factor])) finest[factor] = own[factor];
      }
    }
    return finest;
  }

  void refine(const Placement& array, const std::vector<Split>& dims) {
    const Freedom& freedom = freedom_[array.id];
    for (int64_t dim = 0; dim < std::ssize(dims); ++dim) {
      const Split &old = array.tiling.dims[dim], &split = dims[dim];
      if (split.count() <= old.count() || !split.starts_with(old)) continue;
      if (contains(freedom.closed_dims, dim)) continue;
      if (!freedom.takes_padding && array.shape->dim(dim) % split.count() != 0) continue;
      change(array, array.tiling.with(dim, split));
    }
  }

  int64_t devices_;
  Plan plan_;
  std::vector<Freedom> freedom_;    // By placement.
  std::vector<Dims> relations_of_;  // By placement.
  std::vector<Relation> relations_;
  std::set<std::pair<bool, int64_t>> pending_;  // Whether a relation waits, and its position.
};

}  // namespace

Placements leaves_of(const Placement& placement) {
  return placement.shape->is_tuple() ? leaves_of(placement.elements) : Placements{&placement};
}

Placements leaves_of(const Placements& placements) {
  Placements leaves;
  for (const Placement* placement : placements)
    leaves = joined(std::move(leaves), leaves_of(*placement));
  return leaves;
}

Plan propagate(const Module& module, int64_t devices) {
  return Propagation(devices).run(*module.entry);
}

}  // namespace ulpine::spmd
