#include "ulpine/passes/fusion/stages.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "ulpine/passes/fusion.h"
#include "ulpine/passes/fusion/loop_nest.h"
#include "ulpine/passes/helpers.h"

namespace ulpine {
namespace {

// LLVM's time grows faster than a block's length, and emitters recurse along operands.
constexpr size_t kMaxStageSize = 384;

constexpr int kNever = std::numeric_limits<int>::max();

// One way in which a stage reads a value.
struct Use {
  int stage;
  // Stands for the map from the stage's position to the value's. Zero is the identity.
  uint64_t path = 0;
  bool repeated = false;  // Whether it reads each element several times.

  auto operator<=>(const Use&) const = default;
};

// What is asked of a value by all that comes after it.
struct Demand {
  std::vector<Use> uses;
  int first_reader = kNever;  // The first that needs it in memory.

  bool in_memory() const { return first_reader != kNever; }
  void read_at(int position) { first_reader = std::min(first_reader, position); }
};

bool is_view(const Instruction& op) { return op.is(Op::reshape) || op.is(Op::bitcast_convert); }

// Whether an op has a loop of its own, but hands each element on to further ops.
bool takes_epilogue(const Instruction& op) {
  return op.shape.is_array() &&
         (op.is(Op::reduce) || op.is(Op::reduce_window) || is_contraction(op));
}

// Whether computing an op again for each use is as cheap as loading a stored copy.
bool is_free(const Instruction& op) {
  if (op.is(Op::convert)) return op.type().storage_bits() >= op.operand(0)->type().storage_bits();
  if (op.is(Op::transpose)) return op.dims().back() == op.shape.rank() - 1;
  if (index_factor(op) != 1) return true;
  return is_view(op) || op.is(Op::broadcast) || op.is(Op::iota) || op.is(Op::slice) ||
         op.is(Op::dynamic_slice) || op.is(Op::reverse);
}

// The operand of a contraction that kernels load one scalar at a time, if it is worth storing in
// the accumulator's type first.
const Instruction* stored_factor(const Instruction& op, const LoopNest& nest) {
  const bool tiny = product(nest.result) * product(nest.combined) <= 4096;
  const bool few_rows = op.is(Op::dot) && nest.count(nest.rows) <= 2;
  return tiny || few_rows ? nullptr : nest.reads[0].array;
}

// Whether `op` reads the elements of its operand at `position` more than once.
bool repeats_operand(const Instruction& op, int64_t position) {
  const int64_t size = op.operand(position)->shape.size();
  if (is_contraction(op)) {
    const LoopNest nest = loop_nest_of(op);
    const bool vectors = op.operand(position) == nest.reads[1].array;
    if (vectors && op.is(Op::dot)) return false;
    return product(nest.result) * product(nest.combined) > size;
  }
  if (op.is(Op::reduce_window) && !is_scan(op)) {
    const LoopNest nest = loop_nest_of(op);
    return product(nest.result) * product(nest.combined) > size;
  }
  if (op.is(Op::gather) || op.is(Op::broadcast) || is_elementwise(op.op))
    return op.shape.size() > size;
  // A scatter of single elements is scalar code, so its indices are better computed in vectors
  // first.
  if (op.is(Op::scatter))
    return position == std::ssize(op.operands) / 2 && size > 4096 &&
           op.operands.back()->shape.size() <= size;
  // These evaluate every operand at every position, and keep one.
  if (op.is(Op::concatenate)) return !is_hero(op);
  return op.is(Op::pad) && op.shape.size() > 2 * size;
}

// By id, the position by which a value must be computed so that an array can be updated in place,
// because it comes from a piece of that array and is no larger than the piece.
std::vector<int> find_deadlines(const Computation& computation) {
  std::vector<int> updated_at(computation.size(), kNever);
  for (const Instruction* op : computation.instructions()) {
    for (int64_t i = 0; i < std::ssize(op->operands); ++i) {
      if (updates_operand(*op, i)) updated_at[op->operand(i)->id] = op->id;
    }
  }
  std::vector<int> deadlines(computation.size(), kNever);
  for (const Instruction* op : computation.instructions()) {
    if (!is_fusible(*op) || is_hero(*op)) continue;
    int& deadline = deadlines[op->id];
    if (op->is(Op::slice) || op->is(Op::dynamic_slice) || op->is(Op::gather)) {
      // A piece that is taken after the update gets a stage of its own, which the runtime runs
      // first.
      deadline = std::max(updated_at[op->operand(0)->id], op->id + 1);
    }
    for (const Instruction* operand : op->operands) {
      if (op->shape.size() <= operand->shape.size())
        deadline = std::min(deadline, deadlines[operand->id]);
    }
  }
  return deadlines;
}

// Walks from the root to the parameters, so that all uses of a value are known when it is reached.
class StageFinder {
 public:
  explicit StageFinder(const Computation& computation)
      : computation_(computation),
        demands_(computation.size()),
        deadlines_(find_deadlines(computation)) {}

  std::vector<Cluster> run() {
    demands_[computation_.root->id].read_at(static_cast<int>(computation_.size()));
    for (int64_t id = computation_.size() - 1; id >= 0; --id) {
      Demand demand = std::move(demands_[id]);
      std::ranges::sort(demand.uses);
      demand.uses.erase(std::ranges::unique(demand.uses).begin(), demand.uses.end());
      visit(*computation_.instructions()[id], demand);
    }
    std::vector<Cluster> clusters;
    for (Stage& stage : stages_) {
      std::ranges::reverse(stage.members);
      clusters.push_back(std::move(stage));
    }
    return clusters;
  }

 private:
  struct Stage : Cluster {
    const Instruction* hero = nullptr;
  };

  void visit(Instruction& op, const Demand& demand) {
    if (op.is(Op::constant)) return copy_scalar(op, demand);
    if (!is_fusible(op)) return leave_outside(op, op.id);
    if (demand.uses.empty() && !demand.in_memory()) return;

    const bool expression = can_be_expression(op, demand);
    // These stay expressions for some users even when others need them stored.
    const bool weightless = is_view(op) || op.is(Op::broadcast) || op.is(Op::iota);
    if (expression && (weightless || !demand.in_memory())) {
      include(op, demand.uses);
      if (!demand.in_memory()) return;
      return is_view(op) ? leave_outside(op, op.id) : start_stage(op);
    }
    if (is_view(op)) return leave_outside(op, op.id);
    if (!join_first_user(op, demand)) start_stage(op);
  }

  void copy_scalar(Instruction& constant, const Demand& demand) {
    if (constant.shape.is_array() && constant.shape.size() == 1) include(constant, demand.uses);
  }

  void leave_outside(const Instruction& op, int position) {
    for (const Instruction* operand : op.operands) demands_[operand->id].read_at(position);
  }

  bool has_room(const Use& use) const { return stages_[use.stage].members.size() < kMaxStageSize; }

  bool is_too_late(const Instruction& op, const Use& use) const {
    return op.id < deadlines_[op.id] && stages_[use.stage].place->id >= deadlines_[op.id];
  }

  bool can_be_expression(const Instruction& op, const Demand& demand) const {
    const std::vector<Use>& uses = demand.uses;
    if (uses.empty() || is_too_late(op, uses.front())) return false;
    if (op.is(Op::broadcast) && op.operand(0)->is(Op::constant)) return true;
    if (!std::ranges::all_of(uses, [&](const Use& use) { return has_room(use); })) return false;
    if (is_hero(op)) return uses.size() == 1 && can_lead(op, uses[0]);
    if (is_free(op)) return true;
    if (uses.front().stage != uses.back().stage) return false;
    if (op.shape.size() == 1) return true;  // It leaves the loops.
    return uses.size() == 1 &&
           (!uses[0].repeated || is_scale_of_weights(op, stages_[uses[0].stage]));
  }

  // Storing the scales of a dot's weights would add to the traffic that bounds it.
  static bool is_scale_of_weights(const Instruction& op, const Stage& stage) {
    if (stage.hero == nullptr || !stage.hero->is(Op::dot) || kind_of(op.op) != OpKind::elementwise)
      return false;
    const LoopNest nest = loop_nest_of(*stage.hero);
    const int64_t size = op.shape.size();
    return size > nest.reads[0].array->shape.size() &&
           16 * size <= nest.reads[1].array->shape.size();
  }

  // Whether a hero can take over the loops of the stage that uses it. Tiles of a result overlap and
  // start anywhere, which packed elements do not allow.
  bool can_lead(const Instruction& hero, const Use& use) const {
    const Stage& stage = stages_[use.stage];
    const auto is_packed = [](const Instruction* result) { return result->type().is_sub_byte(); };
    return takes_epilogue(hero) && use.path == 0 && stage.hero == nullptr &&
           std::ranges::none_of(stage.results, is_packed);
  }

  // Makes `op` a further result of the first stage that uses it, if that runs over its positions.
  bool join_first_user(Instruction& op, const Demand& demand) {
    if (demand.uses.empty() || is_too_late(op, demand.uses.back())) return false;
    // Stages are numbered backwards.
    const Use& first = demand.uses.back();
    const auto in_stage = std::ranges::count(demand.uses, first.stage, &Use::stage);
    Stage& stage = stages_[first.stage];
    if (first.path != 0 || in_stage != 1 || !has_room(first) ||
        demand.first_reader <= stage.place->id)
      return false;
    if (is_hero(op) ? !can_lead(op, first) : stage.hero != nullptr && op.type().is_sub_byte())
      return false;
    stage.results.push_back(&op);
    include(op, {first});
    return true;
  }

  void start_stage(Instruction& op) {
    stages_.push_back({{.results = {&op}, .place = &op, .kind = std::string(kStageKind)}});
    include(op, {{.stage = static_cast<int>(stages_.size()) - 1}});
  }

  // Computes `op` in each stage that uses it, and passes the uses on to its operands.
  void include(Instruction& op, const std::vector<Use>& uses) {
    for (const Use& use : uses) {
      Stage& stage = stages_[use.stage];
      if (stage.members.empty() || stage.members.back() != &op) stage.members.push_back(&op);
      if (is_hero(op)) stage.hero = &op;
    }
    const Instruction* stored = is_contraction(op) ? stored_factor(op, loop_nest_of(op)) : nullptr;
    for (int64_t i = 0; i < std::ssize(op.operands); ++i) {
      const Instruction& operand = *op.operand(i);
      Demand& demand = demands_[operand.id];
      const bool repeats = repeats_operand(op, i);
      const bool in_memory =
          updates_operand(op, i) || (&operand == stored && !is_plain_piece(operand));
      for (const Use& use : uses) {
        if (in_memory) {
          demand.read_at(stages_[use.stage].place->id);
        } else {
          demand.uses.push_back(
              {use.stage, path_to(operand, op, use.path), use.repeated || repeats});
        }
      }
    }
  }

  // Whether `op` only picks elements of an array that is in memory anyway.
  static bool is_plain_piece(const Instruction& op) {
    return is_free(op) && kind_of(op.op) == OpKind::movement && !is_fusible(*op.operand(0));
  }

  static uint64_t path_to(const Instruction& operand, const Instruction& op, uint64_t path) {
    if (keeps_positions(op) && operand.shape.size() == op.shape.size()) return path;
    if (operand.shape.size() == 1) return 1;
    return (path + static_cast<uint64_t>(op.id) + 1) * 0x9e3779b97f4a7c15 | 1;
  }

  const Computation& computation_;
  std::vector<Demand> demands_;  // By id.
  std::vector<int> deadlines_;   // By id.
  std::vector<Stage> stages_;
};

}  // namespace

bool is_hero(const Instruction& op) {
  if (op.is(Op::concatenate)) {
    const Dims& sizes = op.shape.dims();
    const bool interleaves = product(std::span(sizes).subspan(op.dims()[0])) <= 4;
    // A roll reads one array at two places, which its user can do as cheaply.
    const bool rolls = op.operands.size() == 2 && op.operand(0)->is(Op::slice) &&
                       op.operand(1)->is(Op::slice) &&
                       op.operand(0)->operand(0) == op.operand(1)->operand(0);
    return !interleaves && !rolls && (op.operands.size() > 4 || op.shape.size() > 2048);
  }
  return kind_of(op.op) == OpKind::accumulate || op.is(Op::dynamic_update_slice);
}

int64_t index_factor(const Instruction& op) {
  if (!op.is(Op::multiply) || op.shape.rank() != 0 || !op.type().is_integer()) return 1;
  // Only a power of two survives overflow, and eight packed elements of any type fill whole bytes.
  return static_cast<int64_t>(std::gcd(splat_code(op.operand(1)).value_or(1), uint64_t{8}));
}

bool keeps_positions(const Instruction& op) {
  return is_elementwise(op.op) || op.is(Op::map) || is_view(op);
}

std::vector<Cluster> find_stages(const Computation& computation) {
  return StageFinder(computation).run();
}

}  // namespace ulpine
