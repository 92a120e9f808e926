#include "ulpine/passes/grid_plan.h"

#include <map>
#include <numeric>

#include "ulpine/eval/scalar_function.h"
#include "ulpine/hlo/rewrite.h"
#include "ulpine/passes/helpers.h"
#include "ulpine/passes/specialize.h"

namespace ulpine {
namespace {

// An index map is evaluated at no more points than this for each axis, which takes under a second.
constexpr int64_t kMaxProbedPoints = 1 << 20;
constexpr int64_t kUnknownSize = -1;

bool has_any_of(const Dims& values, const Dims& wanted) {
  return std::ranges::any_of(wanted, [&](int64_t value) { return contains(values, value); });
}

bool has_all_of(const Dims& values, const Dims& wanted) {
  return std::ranges::all_of(wanted, [&](int64_t value) { return contains(values, value); });
}

// Whether blocks that start at multiples of their size start and end on whole bytes.
bool fills_whole_bytes(const Shape& block, const Shape& array) {
  int64_t bits = array.type().storage_bits();
  for (int64_t dim = array.rank() - 1; dim >= 0; bits *= array.dim(dim--)) {
    if (block.dim(dim) != array.dim(dim)) {
      return bits * std::gcd(block.dim(dim), array.dim(dim)) % 8 == 0;
    }
  }
  return bits % 8 == 0;
}

class GridPlanner {
 public:
  explicit GridPlanner(const GridCall& grid) : grid_(grid) {
    for (int64_t axis = 0; axis < grid.rank; ++axis) {
      const std::optional<uint64_t> code = splat_code(grid.op.operand(axis));
      sizes_.push_back(code && static_cast<int32_t>(*code) > 0 ? *code : kUnknownSize);
      (sizes_[axis] == 1 ? unit_axes_ : axes_).push_back(axis);
    }
    for (int64_t output = 0; output < grid.outputs; ++output) {
      for (const int64_t position : grid.start_positions(output)) {
        start_reads_.push_back(
            parameters_read(*specialize(grid.index_map, {position}, unit_axes_)->entry));
      }
      Dims& separating = separating_axes_.emplace_back(axes_);
      std::erase_if(separating, [&](int64_t axis) { return !separates(axis, output); });
    }
    find_needed_results();
  }

  GridPlan run() const {
    GridPlan plan = {.parallel_axes = find_parallel_axes(), .ordered_axes = axes_};
    std::erase_if(plan.ordered_axes,
                  [&](int64_t axis) { return contains(plan.parallel_axes, axis); });
    plan.tasks = product(pick(sizes_, plan.parallel_axes));
    const Dims read_first = read_by_kernel(plan.ordered_axes);
    for (int64_t output = 0; output < grid_.outputs; ++output) {
      plan.outputs.push_back(plan_output(output, plan.ordered_axes,
                                         contains(read_first, grid_.first_output + output)));
    }
    return plan;
  }

 private:
  // Whether steps that differ on `axis` always have disjoint blocks of `output`. That is judged by
  // the starts that depend on the axis, and on nothing that is unknown before the run.
  bool separates(int64_t axis, int64_t output) const {
    const auto is_known = [&](int64_t number) {
      return number < grid_.rank && sizes_[number] != kUnknownSize;
    };
    const Dims positions = grid_.start_positions(output);
    Dims dims, probed_sizes(grid_.rank, 1);
    for (int64_t dim = 0; dim < std::ssize(positions); ++dim) {
      const Dims& reads = start_reads_[positions[dim]];
      if (!contains(reads, axis) || !std::ranges::all_of(reads, is_known)) continue;
      dims.push_back(dim);
      for (const int64_t other : reads) probed_sizes[other] = sizes_[other];
    }
    const double points =
        std::accumulate(probed_sizes.begin(), probed_sizes.end(), 1.0, std::multiplies());
    return !dims.empty() && points <= kMaxProbedPoints && grid_.block(output).size() > 0 &&
           probe(axis, output, dims, probed_sizes);
  }

  // Whether, at all these points, the block is one tile along `dims` and tells the id on `axis`.
  bool probe(int64_t axis, int64_t output, const Dims& dims, const Dims& sizes) const {
    const auto map = specialize(grid_.index_map, pick(grid_.start_positions(output), dims));
    Computation* on_ids = build_computation(
        *map, "starts", std::vector(grid_.rank, Shape(S32, {})),
        [&](Builder& b, const Instructions& ids) { return inline_on_first(b, *map->entry, ids); });
    remove_dead_code(*on_ids);

    eval::ScalarFunction starts_at(*on_ids);
    const Shape &array = grid_.array(output), &block = grid_.block(output);
    std::vector<eval::Element> ids(grid_.rank);
    std::map<Dims, int64_t> owners;
    bool is_separate = true;
    eval::for_each_index(sizes, [&](const Dims& point, int64_t) {
      if (!is_separate) return;
      for (int64_t i = 0; i < grid_.rank; ++i) ids[i].code = point[i];
      Dims corner;
      for (const eval::Element start : starts_at(ids)) {
        const int64_t dim = dims[corner.size()], room = array.dim(dim) - block.dim(dim);
        corner.push_back(std::clamp<int64_t>(static_cast<int32_t>(start.code), 0, room));
        is_separate &= corner.back() % block.dim(dim) == 0;
      }
      is_separate &= owners.emplace(corner, point[axis]).first->second == point[axis];
    });
    return is_separate;
  }

  // Scratch matters only if some step passes it to an output, or to scratch that matters.
  void find_needed_results() {
    needed_results_ = dims_between(0, grid_.outputs);
    if (grid_.first_scratch == std::ssize(grid_.op.operands)) return;
    for (size_t known = 0; known != needed_results_.size();) {
      known = needed_results_.size();
      for (const int64_t number : read_by_kernel({})) {
        const int64_t result = number - grid_.first_output;
        if (number < grid_.first_scratch || contains(needed_results_, result)) continue;
        needed_results_.push_back(result);
      }
    }
  }

  // The parameters that matter to a step whose ids on these axes are 0.
  Dims read_by_kernel(const Dims& zero_axes) const {
    return parameters_read(
        *specialize(grid_.kernel, needed_results_, joined(unit_axes_, zero_axes))->entry);
  }

  Dims find_parallel_axes() const {
    if (grid_.op.has_side_effect()) return {};
    Dims axes = axes_;
    for (int64_t output = 0; output < grid_.outputs; ++output) {
      if (!fills_whole_bytes(grid_.block(output), grid_.array(output))) return {};
      std::erase_if(axes, [&](int64_t axis) { return !contains(separating_axes_[output], axis); });
    }
    if (grid_.outputs == 0) return {};
    if (std::ssize(needed_results_) == grid_.outputs) return axes;

    // Scratch passes from each step to the next. So a task must be a run of steps, of which the
    // first sets the scratch afresh.
    const Dims scratch = dims_between(grid_.first_scratch, std::ssize(grid_.op.operands));
    axes.erase(std::ranges::mismatch(axes, axes_).in1, axes.end());
    while (!axes.empty() &&
           has_any_of(read_by_kernel({axes_.begin() + std::ssize(axes), axes_.end()}), scratch)) {
      axes.pop_back();
    }
    return axes;
  }

  GridPlan::Output plan_output(int64_t output, const Dims& ordered_axes, bool is_read) const {
    const auto moves = [&](int64_t position) {
      return has_any_of(start_reads_[position], ordered_axes);
    };
    GridPlan::Output plan = {.stays = std::ranges::none_of(grid_.start_positions(output), moves)};
    const Shape& array = grid_.array(output);
    const bool runs = !contains(sizes_, kUnknownSize);
    if (plan.stays || has_all_of(separating_axes_[output], axes_)) {
      plan.fill = splat_code(grid_.op.operand(grid_.first_output + output));
    }
    if (plan.stays && runs && !is_read && !array.type().is_complex()) plan.fill = 0;

    const int64_t disjoint_blocks = product(pick(sizes_, separating_axes_[output]));
    plan.is_overwritten = plan.fill && runs && fills_whole_bytes(array, array) &&
                          disjoint_blocks * grid_.block(output).size() == array.size();
    return plan;
  }

  const GridCall& grid_;
  Dims sizes_;                         // By axis.
  Dims unit_axes_, axes_;              // Those of size 1, and the others.
  std::vector<Dims> start_reads_;      // By result of the index map: the parameters that it reads.
  std::vector<Dims> separating_axes_;  // By output.
  Dims needed_results_;                // Of the kernel.
};

}  // namespace

GridPlan plan_grid(const GridCall& grid) { return GridPlanner(grid).run(); }

}  // namespace ulpine
