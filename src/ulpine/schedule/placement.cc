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

// The loops of a scatter, which run over its updates.
class Scatter {
 public:
  explicit Scatter(Stage& stage)
      : stage_(stage),
        e_(stage.emitter),
        dims_(stage.hero->attrs<IndexingAttrs>()),
        indices_(*stage.hero->operand(std::ssize(stage.outputs))),
        sizes_(stage.hero->operands.back()->shape.dims()),
        index_dims_(other_dims(std::ssize(sizes_), dims_.window_dims)),
        along_(stage.sizes.size(), kNowhere) {
    const Dims windowed = other_dims(std::ssize(stage.sizes),
                                     joined(dims_.collapsed_dims, dims_.operand_batching_dims));
    for (size_t i = 0; i < windowed.size(); ++i) along_[windowed[i]] = dims_.window_dims[i];
    for (size_t i = 0; i < dims_.operand_batching_dims.size(); ++i) {
      const int64_t dim = dims_.indices_batching_dims[i];
      along_[dims_.operand_batching_dims[i]] =
          index_dims_[dim - (dim > dims_.index_vector_dim ? 1 : 0)];
    }
  }

  void emit(const Work& work) {
    // Updates that differ in a leading dimension that no index moves never meet.
    Dims apart;
    for (int64_t dim = 0; dim < std::ssize(along_) && !contains(dims_.index_map, dim); ++dim) {
      if (along_[dim] != kNowhere) apart.push_back(along_[dim]);
    }
    const auto not_apart = [&](Dims dims) {
      std::erase_if(dims, [&](int64_t dim) { return contains(apart, dim); });
      return dims;
    };
    const Dims in_order = not_apart(index_dims_);
    const Dims in_vectors = not_apart(dims_.window_dims);
    Position source(sizes_.size());
    const auto set = [&](const Dims& dims, const Position& position) {
      for (size_t i = 0; i < dims.size(); ++i) source[dims[i]] = position[i];
    };

    work.loop(pick(sizes_, apart), [&](const Position& unit) {
      set(apart, unit);
      e_.loop(pick(sizes_, in_order), [&](const Position& turn) {
        set(in_order, turn);
        if_window_fits(pick(source, index_dims_), [&](const Position& corner) {
          const LoopChoices choices = {.lanes = stage_.lanes(), .repeatable = false};
          for_each_vector(e_, pick(sizes_, in_vectors), choices, Work::serial(e_),
                          [&](const Position& within, Lanes lanes) {
                            set(in_vectors, within);
                            scatter_vector(stage_, source, target(corner, source), lanes);
                          });
        });
      });
    });
  }

 private:
  static constexpr int64_t kNowhere = -1;

  // Runs `body` on the corner that the index vector at `batch` names, if the window fits there.
  void if_window_fits(const Position& batch, const std::function<void(const Position&)>& body) {
    Elements scalars(stage_, {});
    Position corner(along_.size());
    Value fits = e_.builder.constant(Scalar::boolean, 1);
    for (int64_t i = 0; i < std::ssize(dims_.index_map); ++i) {
      const int64_t dim = dims_.index_map[i];
      const int64_t last = stage_.sizes[dim] - (along_[dim] == kNowhere ? 1 : sizes_[along_[dim]]);
      const Value start =
          scalars.index_at(indices_, index_position(batch, indices_, dims_.index_vector_dim, i));
      fits = fits & (cast(start, Scalar::u64) <= last);
      corner[dim] = e_.atoms.variable(start, {0, last});
    }
    e_.builder.branch(fits, [&] { body(corner); }, {}, kernel::Likelihood::likely);
  }

  Index target(Position corner, const Position& source) const {
    for (size_t dim = 0; dim < corner.size(); ++dim) {
      if (along_[dim] != kNowhere) corner[dim] = corner[dim] + source[along_[dim]];
    }
    return flatten(corner, stage_.sizes);
  }

  Stage& stage_;
  Emitter& e_;
  const IndexingAttrs& dims_;
  const Instruction& indices_;
  Dims sizes_;       // Of the updates.
  Dims index_dims_;  // Their dimensions that choose an index vector.
  Dims along_;       // For each dimension of the result, that of the updates which runs along it.
};

}  // namespace

void emit_scatter(Stage& stage, const Work& work) { Scatter(stage).emit(work); }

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
