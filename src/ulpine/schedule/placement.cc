#include "ulpine/schedule/placement.h"

#include "ulpine/schedule/elements.h"
#include "ulpine/schedule/vector_loops.h"

namespace ulpine {
namespace {

using kernel::Scalar;
using kernel::Value;

// Writes all of `source` to the stage's result, starting at `corner`.
void emit_block(Stage& stage, const Instruction& source, const Position& corner, const Work& work) {
  const LoopChoices choices = {.lanes = stage.lanes(), .widening = stage.widening()};
  for_each_vector(
      stage.emitter, source.shape.dims(), choices, work, [&](Position position, Lanes lanes) {
        const Value codes = Elements(stage, lanes).at(source, position).code;
        for (size_t dim = 0; dim < corner.size(); ++dim)
          position[dim] = position[dim] + corner[dim];
        store_codes(stage.emitter, stage.outputs[0], flatten(position, stage.sizes), lanes, codes);
      });
}

// Combines the updates at `source` into the results at `target`.
void scatter_vector(Stage& stage, const Position& source, const Index& target, Lanes lanes) {
  const Instruction& scatter = *stage.hero;
  const Computation& combiner = *scatter.called[0];
  const int64_t count = std::ssize(stage.outputs);
  Elements elements(stage, lanes);
  std::vector<kernel::Element> written;
  Values arguments;
  for (const Array& output : stage.outputs)
    arguments.push_back(load_value(stage.emitter, output, target, lanes));
  for (int64_t i = 0; i < count; ++i) {
    arguments.push_back(
        written.emplace_back(elements.at(*scatter.operand(count + 1 + i), source)).value);
  }
  if (count > 1 || combiner.root != combiner.parameters()[1]) {
    const Values combined = kernel::apply_computation(combiner, arguments);
    for (int64_t i = 0; i < count; ++i)
      written[i] = kernel::element_from_value(stage.outputs[i].type, combined[i]);
  }
  for (int64_t i = 0; i < count; ++i)
    store_codes(stage.emitter, stage.outputs[i], target, lanes, written[i].code);
}

}  // namespace

void emit_scatter(Stage& stage) {
  Emitter& e = stage.emitter;
  const Instruction& scatter = *stage.hero;
  const auto& dims = scatter.attrs<IndexingAttrs>();
  const Instruction& indices = *scatter.operand(std::ssize(stage.outputs));
  const Shape& updates = scatter.operands.back()->shape;
  const Dims batch_dims = other_dims(updates.rank(), dims.window_dims);
  const Dims windowed =
      other_dims(std::ssize(stage.sizes), joined(dims.collapsed_dims, dims.operand_batching_dims));
  const Dims window = pick(updates.dims(), dims.window_dims);
  Dims room = stage.sizes;  // The number of places at which a window fits.
  for (size_t i = 0; i < windowed.size(); ++i) room[windowed[i]] -= window[i] - 1;

  e.loop(pick(updates.dims(), batch_dims), [&](const Position& batch) {
    const auto in_indices = [&](int64_t component) {
      return index_position(batch, indices, dims.index_vector_dim, component);
    };
    Position corner(stage.sizes.size());
    for (size_t i = 0; i < dims.operand_batching_dims.size(); ++i) {
      corner[dims.operand_batching_dims[i]] = in_indices(0)[dims.indices_batching_dims[i]];
    }
    Elements scalars(stage, {});
    Value fits = e.builder.constant(Scalar::boolean, 1);
    for (int64_t i = 0; i < std::ssize(dims.index_map); ++i) {
      const int64_t dim = dims.index_map[i];
      const Value start = scalars.index_at(indices, in_indices(i));
      fits = fits & (cast(start, Scalar::u64) < room[dim]);
      corner[dim] = e.atoms.variable(start, {0, room[dim] - 1});
    }
    const auto scatter_window = [&] {
      for_each_vector(e, window, {.lanes = stage.lanes(), .repeatable = false}, Work::serial(e),
                      [&](const Position& within, Lanes lanes) {
                        Position source(updates.rank());
                        Position target = corner;
                        for (size_t i = 0; i < batch.size(); ++i) source[batch_dims[i]] = batch[i];
                        for (size_t i = 0; i < within.size(); ++i) {
                          source[dims.window_dims[i]] = within[i];
                          target[windowed[i]] = target[windowed[i]] + within[i];
                        }
                        scatter_vector(stage, source, flatten(target, stage.sizes), lanes);
                      });
    };
    e.builder.branch(fits, scatter_window, {}, kernel::Likelihood::likely);
  });
}

void emit_update_slice(Stage& stage, const Work& work) {
  const Instruction& update = *stage.hero->operand(1);
  Elements scalars(stage, {});
  Position corner;
  for (int64_t dim = 0; dim < update.shape.rank(); ++dim) {
    corner.push_back(scalars.clamped_start(*stage.hero->operand(2 + dim), {}, update.shape.dim(dim),
                                           stage.sizes[dim]));
  }
  emit_block(stage, update, corner, work);
}

void emit_piece(Stage& stage, int64_t number, const Work& work) {
  const int64_t dim = stage.hero->dims()[0];
  Position corner(stage.sizes.size());
  for (int64_t i = 0; i < number; ++i)
    corner[dim] = corner[dim] + stage.hero->operand(i)->shape.dim(dim);
  emit_block(stage, *stage.hero->operand(number), corner, work);
}

}  // namespace ulpine
