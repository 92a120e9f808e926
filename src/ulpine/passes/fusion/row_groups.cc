#include "ulpine/passes/fusion/row_groups.h"

#include <algorithm>
#include <numeric>

#include "ulpine/hlo/rewrite.h"
#include "ulpine/passes/fusion/stages.h"

namespace ulpine {
namespace {

// A row of f32 this long, and those of the stages around it, still fit in L2.
constexpr int64_t kMaxRowLength = 1 << 16;
// Past this many instructions, compile time matters more than a trip through memory.
constexpr int64_t kMaxGroupSize = 512;

int64_t leaf_size(const Instruction& op) {
  return (op.shape.is_tuple() ? op.shape.elements()[0] : op.shape).size();
}

// The most rows for which each row of `op` reads only the same row of its operand.
int64_t rows_kept(const Instruction& op, int64_t position) {
  const Shape& operand = op.operand(position)->shape;
  if (op.is(Op::tuple)) return operand.size();
  if (keeps_positions(op)) return std::gcd(operand.size(), op.shape.size());
  // Leading dimensions count for as long as the op leaves them alone.
  int64_t rows = 1;
  int64_t moved = 0;
  for (int64_t dim = 0; dim < operand.rank(); ++dim) {
    bool kept = false;
    if (op.is(Op::reduce)) kept = !contains(op.dims(), dim) || operand.dim(dim) == 1;
    if (op.is(Op::transpose)) kept = op.dims()[dim] == dim;
    if (op.is(Op::slice) || op.is(Op::dynamic_slice)) kept = op.shape.dim(dim) == operand.dim(dim);
    if (op.is(Op::broadcast)) {
      const Dims& sizes = op.shape.dims();
      const int64_t through = op.dims()[dim] + 1;
      kept = through > moved &&
             product(std::span(sizes).subspan(moved, through - moved)) == operand.dim(dim);
      moved = through;
    }
    if (!kept) break;
    rows *= operand.dim(dim);
  }
  return rows;
}

// For each operand of a stage, the most rows for which it is read row by row.
Dims rows_by_operand(const Instruction& stage) {
  const Computation& body = *stage.called[0];
  Dims rows(body.size());  // By id. Zero, which gcd ignores, until it is reached.
  rows[body.root->id] = leaf_size(*body.root);
  for (int64_t id = body.size() - 1; id >= 0; --id) {
    const Instruction& op = *body.instructions()[id];
    for (int64_t i = 0; i < std::ssize(op.operands); ++i) {
      int64_t& known = rows[op.operand(i)->id];
      known = std::gcd(known, std::gcd(rows[id], rows_kept(op, i)));
    }
  }
  Dims result;
  for (const Instruction* parameter : body.parameters()) result.push_back(rows[parameter->id]);
  return result;
}

// The most rows into which a stage can be cut and still read its large operands in order.
int64_t natural_rows(const Instruction& stage, const Dims& operand_rows) {
  int64_t rows = leaf_size(stage);
  for (size_t i = 0; i < operand_rows.size(); ++i) {
    if (stage.operands[i]->shape.size() == extent_of(stage)) rows = std::gcd(rows, operand_rows[i]);
  }
  return rows;
}

bool can_run_by_rows(const Instruction& op, const Instructions& users) {
  const auto takes_a_leaf = [](const Instruction* user) { return user->is(Op::get_tuple_element); };
  const auto has_own_tiles = [](const Instruction* member) {
    return is_hero(*member) && !member->is(Op::reduce);
  };
  return op.is(Op::fusion) && std::ranges::none_of(op.called[0]->instructions(), has_own_tiles) &&
         (op.shape.is_array() || (!users.empty() && std::ranges::all_of(users, takes_a_leaf)));
}

class RowGroupFinder {
 public:
  explicit RowGroupFinder(const Computation& computation)
      : computation_(computation),
        users_(find_users(computation)),
        group_of_(computation.size(), kNone),
        last_reader_(computation.size(), kNone) {}

  std::vector<Cluster> run() {
    for (Instruction* op : computation_.instructions()) {
      if (op->is(Op::get_tuple_element) && group_of_[op->operand(0)->id] != kNone) {
        add_member(group_of_[op->operand(0)->id], *op);
      } else if (can_run_by_rows(*op, users_[op->id])) {
        place(*op);
      }
    }
    std::vector<Cluster> clusters;
    for (Group& group : groups_) {
      if (group.stages > 1) clusters.push_back(finish(group));
    }
    return clusters;
  }

 private:
  static constexpr int kNone = -1;

  struct Group {
    Instructions members;
    int64_t rows = 0, extent = 0, size = 0, stages = 0;
  };

  // Where a value is computed, now that the members of a group run where its first one did.
  int position_of(const Instruction& op) const {
    if (op.is(Op::parameter) || op.is(Op::constant)) return -1;
    if (group_of_[op.id] != kNone) return groups_[group_of_[op.id]].members[0]->id;
    return op.id;
  }

  // A stage can only join a group that starts no earlier than its operands are ready. It joins one
  // that makes an operand, or else one that has just brought an operand into the cache.
  void place(Instruction& stage) {
    const Dims rows = rows_by_operand(stage);
    int ready = -1;
    for (const Instruction* operand : stage.operands)
      ready = std::max(ready, position_of(*operand));

    int chosen = kNone;
    for (const std::vector<int>* candidates : {&group_of_, &last_reader_}) {
      for (const Instruction* operand : stage.operands) {
        const int group = (*candidates)[operand->id];
        if (chosen != kNone || group == kNone || groups_[group].members[0]->id < ready) continue;
        if (admit(group, stage, rows, *operand)) chosen = group;
      }
    }
    if (chosen == kNone) {
      chosen = static_cast<int>(groups_.size());
      groups_.push_back({.rows = natural_rows(stage, rows),
                         .extent = extent_of(stage),
                         .size = stage.called[0]->size(),
                         .stages = 1});
    }
    add_member(chosen, stage);
    for (const Instruction* operand : stage.operands) {
      if (leaf_size(*operand) >= extent_of(stage)) last_reader_[operand->id] = chosen;
    }
  }

  // Counts `stage` in, if the group can still run by rows and so keep `shared` in the cache.
  bool admit(int number, const Instruction& stage, const Dims& operand_rows,
             const Instruction& shared) {
    Group& group = groups_[number];
    int64_t rows = std::gcd(group.rows, natural_rows(stage, operand_rows));
    for (size_t i = 0; i < stage.operands.size(); ++i) {
      const Instruction* operand = stage.operands[i];
      if (operand == &shared || group_of_[operand->id] == number)
        rows = std::gcd(rows, operand_rows[i]);
    }
    const int64_t extent = std::max(group.extent, extent_of(stage));
    const int64_t size = group.size + stage.called[0]->size();
    const bool starves_threads = rows < 4 && extent > kMaxRowLength / 4;
    if (extent / rows > kMaxRowLength || starves_threads || size > kMaxGroupSize) return false;
    group.rows = rows;
    group.extent = extent;
    group.size = size;
    ++group.stages;
    return true;
  }

  void add_member(int group, Instruction& op) {
    groups_[group].members.push_back(&op);
    group_of_[op.id] = group;
  }

  Cluster finish(const Group& group) const {
    Cluster cluster = {
        .members = group.members, .place = group.members[0], .kind = std::string(kRowGroupKind)};
    for (Instruction* member : group.members) {
      const auto outside = [&](const Instruction* user) {
        return group_of_[user->id] != group_of_[member->id];
      };
      if (member == computation_.root || std::ranges::any_of(users_[member->id], outside)) {
        cluster.results.push_back(member);
      }
    }
    cluster.annotations.set("backend_config", fmt::format("\"{}\"", group.rows));
    return cluster;
  }

  const Computation& computation_;
  std::vector<Instructions> users_;
  std::vector<int> group_of_;     // By id.
  std::vector<int> last_reader_;  // By id: the last group that read all of it.
  std::vector<Group> groups_;
};

}  // namespace

std::vector<Cluster> find_row_groups(const Computation& computation) {
  return RowGroupFinder(computation).run();
}

int64_t rows_of(const Instruction& group) {
  return std::stoll(group.annotations.find("backend_config")->substr(1));
}

int64_t extent_of(const Instruction& stage) {
  int64_t extent = leaf_size(stage);
  for (const Instruction* op : stage.called[0]->instructions()) {
    if (op->is(Op::reduce)) extent = op->operand(0)->shape.size();
  }
  return extent;
}

}  // namespace ulpine
