#include "ulpine/schedule/reduction.h"

namespace ulpine {
namespace {

// Going across, the total of each row takes a register.
constexpr int64_t kRowsAcross = 8;

void assign(Position& position, const Dims& loops, const Index& index, const Dims& sizes) {
  const Position parts = unflatten(index, pick(sizes, loops));
  for (size_t i = 0; i < loops.size(); ++i) position[loops[i]] = parts[i];
}

}  // namespace

Reduction::Reduction(Stage& stage)
    : stage(stage),
      e(stage.emitter),
      nest(loop_nest_of(*stage.hero)),
      combiner(stage),
      whole_result_(nest.result) {
  if (product(stage.sizes) != product(nest.result)) {
    nest.result = stage.sizes;
    nest.columns = dims_between(0, std::ssize(stage.sizes));
  }
  batches = nest.count(nest.batch);
  rows = nest.count(nest.rows);
  columns = nest.count(nest.columns);
  depth = product(nest.combined);
}

Position Reduction::place(const Index& batch, const Index& row, const Index& column) const {
  Position position(nest.result.size());
  assign(position, nest.batch, batch, nest.result);
  assign(position, nest.columns, column, nest.result);
  return with_row(std::move(position), row);
}

Position Reduction::with_row(Position result, const Index& row) const {
  assign(result, nest.rows, row, nest.result);
  return result;
}

bool Reduction::multiplies_words() const {
  return is_contraction(*stage.hero) && nest.reads[0].array->type() != stage.hero->type();
}

kernel::Element Reduction::term(Elements& elements, int64_t read, const Position& result,
                                const Position& combined) const {
  const bool whole = nest.result == whole_result_;
  const Position counters =
      joined(whole ? result : unflatten(stage.first + flatten(result, nest.result), whole_result_),
             combined);
  Position position;
  for (const LoopNest::Subscript& subscript : nest.reads[read].subscripts) {
    Index& index = position.emplace_back();
    for (const auto [loop, stride] : subscript) index = index + counters[loop] * stride;
  }
  return elements.at(*nest.reads[read].array, position);
}

Values Reduction::terms(Elements& elements, const Position& result,
                        const Position& combined) const {
  Values values;
  for (int64_t read = 0; read < std::ssize(nest.reads); ++read) {
    values.push_back(term(elements, read, result, combined).value);
  }
  return values;
}

void Reduction::finish(const Position& result, Lanes lanes, const Values& total) const {
  Elements(stage, lanes)
      .store_results(stage.first + flatten(result, nest.result), combiner.result(total));
}

Splitter unsplit(const Reduction& r) {
  return [&r](int64_t) {
    return Parts{1, [&r](const Index&, const Position& result, Lanes lanes, const Values& total) {
                   r.finish(result, lanes, total);
                 }};
  };
}

void emit_reduction(const Reduction& r, const Work& work, const Splitter& split) {
  if (r.rows > kFewRows || r.multiplies_words()) return emit_matmul(r, work, split);
  if (!r.combiner.any_order()) return emit_across(r, plan_across(r), work, unsplit(r));

  const VectorLoops along = plan_along(r);
  const bool long_rows =
      along.regular && product(along.inner()) >= along.lanes && along.lanes >= r.stage.lanes();
  if (r.rows > kRowsAcross) {
    return long_rows && r.depth >= 256 ? emit_along(r, along, work, split)
                                       : emit_matmul(r, work, split);
  }
  if (long_rows && r.depth >= 4 * along.lanes) return emit_along(r, along, work, split);

  // Going along, each total ends with a few shuffles and merges.
  const VectorLoops across = plan_across(r);
  if (along.cost + 3.0 / static_cast<double>(r.depth) < across.cost)
    return emit_along(r, along, work, split);
  emit_across(r, across, work, split);
}

}  // namespace ulpine
