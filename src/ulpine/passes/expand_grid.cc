// A grid-call becomes a loop over its tasks, around a loop over the steps of one. Both carry a list
// that is laid out like the kernel's parameters; simplify-loops then drops what does not change.
#include "ulpine/hlo/rewrite.h"
#include "ulpine/host/host_call.h"
#include "ulpine/passes/expand.h"
#include "ulpine/passes/expr.h"
#include "ulpine/passes/grid_plan.h"
#include "ulpine/passes/helpers.h"

namespace ulpine {
namespace {

class GridExpander {
 public:
  explicit GridExpander(const Instruction& op) : grid_(op), plan_(plan_grid(grid_)) {}

  Instruction* run(Builder& b) const {
    Instructions values = grid_.op.operands;
    for (int64_t axis = 0; axis < grid_.rank; ++axis) {
      values.push_back(std::exchange(values[axis], b.scalar(S32, 0)));
    }
    for (int64_t output = 0; output < grid_.outputs; ++output) {
      if (!plan_.outputs[output].is_overwritten) continue;
      values[grid_.first_output + output] = b.add(Op::custom_call, grid_.array(output), {},
                                                  CustomCallAttrs{std::string(kUnwrittenTarget)});
    }
    values = loop(b, std::move(values), plan_.parallel_axes, &GridExpander::run_task);
    return tuple_unless_single(b,
                               pick(values, dims_between(grid_.first_output, grid_.first_scratch)));
  }

 private:
  // Changes the outputs and scratch among `values`: the kernel's arguments, and the grid's sizes.
  using Body = void (GridExpander::*)(Builder&, Instructions& values) const;

  void run_task(Builder& b, Instructions& values) const {
    Instructions inner = values;
    take_blocks(b, inner, true);
    inner = loop(b, std::move(inner), plan_.ordered_axes, &GridExpander::run_step);
    put_blocks(b, inner, values, true);
  }

  void run_step(Builder& b, Instructions& values) const {
    Instructions arguments = {values.begin(), values.end() - grid_.rank};
    take_blocks(b, arguments, false);
    const Instructions results = elements_of(b, b.inline_call(grid_.kernel, arguments));
    std::ranges::copy(results, arguments.begin() + grid_.first_output);
    put_blocks(b, arguments, values, false);
    std::ranges::copy(results.begin() + grid_.outputs, results.end(),
                      values.begin() + grid_.first_scratch);
  }

  Instructions starts_at(Builder& b, const Instructions& values) const {
    const Instructions arguments = {values.begin(), values.begin() + grid_.first_output};
    return elements_of(b, b.inline_call(grid_.index_map, arguments));
  }

  // Replaces by its block each output that stays for a whole task, or else each that does not.
  void take_blocks(Builder& b, Instructions& values, bool staying) const {
    const Instructions starts = starts_at(b, values);
    for (int64_t output = 0; output < grid_.outputs; ++output) {
      const GridPlan::Output& plan = plan_.outputs[output];
      if (plan.stays != staying) continue;
      const Shape& block = grid_.block(output);
      Instruction*& value = values[grid_.first_output + output];
      value = plan.fill ? b.broadcast(constant_code(b, block.type(), *plan.fill), block.dims())
                        : b.dynamic_slice(value, pick(starts, grid_.start_positions(output)),
                                          block.dims());
    }
  }

  // Undoes take_blocks: the outputs in `values` get what `changed` holds for them.
  void put_blocks(Builder& b, const Instructions& changed, Instructions& values,
                  bool staying) const {
    const Instructions starts = starts_at(b, values);
    for (int64_t output = 0; output < grid_.outputs; ++output) {
      const int64_t i = grid_.first_output + output;
      values[i] = plan_.outputs[output].stays != staying
                      ? changed[i]
                      : b.dynamic_update_slice(values[i], changed[i],
                                               pick(starts, grid_.start_positions(output)));
    }
  }

  Expr size_of(Builder& b, const Instructions& values, int64_t axis) const {
    return max(Expr(b, values.end()[axis - grid_.rank]), 0).to(S64);
  }

  // Runs `body` at each point of `axes`. The state of the loop is its turn and then `values`.
  Instructions loop(Builder& b, Instructions values, const Dims& axes, Body body) const {
    if (axes.empty()) {
      (this->*body)(b, values);
      return values;
    }
    const auto is_unfinished = [&](Builder& inner, const Instructions& parameters) {
      const Instructions state = elements_of(inner, parameters[0]);
      Expr turns(inner, inner.scalar(S64, 1));
      for (const int64_t axis : axes) turns = turns * size_of(inner, state, axis);
      return (Expr(inner, state[0]) < turns).op();
    };
    const auto turn = [&](Builder& inner, const Instructions& parameters) {
      inner.set_origin(&grid_.op);
      const Instructions state = elements_of(inner, parameters[0]);
      Instructions next = {state.begin() + 1, state.end()};
      set_ids(Expr(inner, state[0]), axes, next);
      (this->*body)(inner, next);
      for (const int64_t axis : axes) next[axis] = state[1 + axis];
      return inner.tuple(joined(Instructions{(Expr(inner, state[0]) + 1).op()}, next));
    };
    Instruction* state = b.tuple(joined(Instructions{b.scalar(S64, 0)}, values));
    Instruction* result =
        b.add(Op::while_, {state}, {},
              {build_computation(b.module(), "grid_condition", {state->shape}, is_unfinished),
               build_computation(b.module(), "grid_body", {state->shape}, turn)});
    if (body == &GridExpander::run_task) {
      result->annotations.set(kIndependentTurns, std::to_string(plan_.tasks));
    }
    return pick(elements_of(b, result), dims_between(1, std::ssize(values) + 1));
  }

  void set_ids(Expr turn, const Dims& axes, Instructions& values) const {
    for (size_t i = axes.size() - 1; i > 0; --i) {
      const Expr size = size_of(turn.builder(), values, axes[i]);
      values[axes[i]] = (turn % size).to(S32).op();
      turn = turn / size;
    }
    values[axes[0]] = turn.to(S32).op();
  }

  GridCall grid_;
  GridPlan plan_;
};

}  // namespace

bool expand_grid_calls(Module& module) {
  return rewrite(module, [](Builder& b, Instruction& op) -> Instruction* {
    // Only what is proved here may run out of order, whatever the input says.
    if (op.is(Op::while_)) op.annotations.erase(kIndependentTurns);
    return op.is(Op::grid_call) ? GridExpander(*use_windows_as_blocks(b, op)).run(b) : nullptr;
  });
}

}  // namespace ulpine
