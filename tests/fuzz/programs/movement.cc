// Recipes for the ops that move elements, and for scatter, which mirrors gather.
#include "fuzz/programs/scope.h"

namespace ulpine::fuzz {
namespace {

int64_t any_divisor(Dice& dice, int64_t size) {
  Dims divisors = {1};
  for (int64_t d = 2; d * d <= size; ++d) {
    if (size % d == 0) divisors.insert(divisors.end(), {d, size / d});
  }
  return dice.one_of(divisors);
}

// Merges neighbouring dimensions and splits others.
Dims regrouped(Dice& dice, const Dims& sizes) {
  Dims merged, split;
  for (const int64_t size : sizes) {
    if (merged.empty() || dice.one_in(2)) merged.push_back(1);
    merged.back() *= size;
  }
  for (int64_t size : merged) {
    while (split.size() < 4 && dice.one_in(2)) size /= split.emplace_back(any_divisor(dice, size));
    split.push_back(size);
  }
  return split;
}

Instruction* reshaping(Scope& s) {
  Instruction* x = s.pick();
  return s.b.reshape(x, regrouped(s.dice, x->shape.dims()));
}

Instruction* transposing(Scope& s) {
  Instruction* x = s.dice.one_in(3) ? reshaping(s) : s.pick();
  return s.b.transpose(x, s.dice.permutation(x->shape.rank()));
}

Instruction* broadcasting(Scope& s) {
  Instruction* x = s.pick();
  if (x->shape.rank() > 4) return nullptr;
  const int64_t added = s.dice.integer(1, 2), rank = x->shape.rank() + added;
  Dims dims = s.dice.subset(rank, x->shape.rank());
  if (s.dice.one_in(6)) dims = s.dice.shuffled(dims);
  const Dims from = joined(x->shape.dims(), s.dice.sizes(added, s.room_beside(x)));
  const Dims to = joined(dims, other_dims(rank, dims));
  Dims sizes(rank);
  for (int64_t i = 0; i < rank; ++i) sizes[to[i]] = from[i];
  return s.b.broadcast(x, sizes, dims);
}

int64_t part_of(Dice& dice, int64_t size) {
  return std::min(size, dice.one_of({size, size, size - size / 2, dice.size(size)}));
}

Dims part_of(Dice& dice, Dims sizes) {
  for (int64_t& size : sizes) size = part_of(dice, size);
  return sizes;
}

Instruction* slicing(Scope& s) {
  Instruction* x = s.pick();
  Dims starts, limits, strides;
  for (const int64_t size : x->shape.dims()) {
    const int64_t length = part_of(s.dice, size);
    starts.push_back(s.dice.one_of({int64_t{0}, size - length, s.dice.integer(0, size - length)}));
    limits.push_back(starts.back() + length);
    strides.push_back(s.dice.mostly(1, 1, 4));
  }
  return s.b.slice(x, starts, limits, strides);
}

Instruction* reversing(Scope& s) {
  Instruction* x = s.pick();
  return s.b.reverse(x, s.dice.subset(x->shape.rank()));
}

Instruction* padding(Scope& s) {
  Instruction* x = s.pick();
  const int64_t rank = x->shape.rank();
  PadAttrs attrs = {Dims(rank), Dims(rank), Dims(rank)};
  for (const int64_t dim : s.dice.subset(rank, s.dice.integer(1, 2))) {
    attrs.low[dim] = s.dice.mostly(s.dice.integer(0, 2), -4, 20);
    attrs.high[dim] = s.dice.mostly(s.dice.integer(0, 2), -4, 20);
    attrs.interior[dim] = s.dice.mostly(0, 0, 3);
  }
  return s.b.pad(x, s.operand(x->shape.with_dims({})), attrs);
}

Instruction* concatenating(Scope& s) {
  Instruction* x = s.pick();
  if (x->shape.rank() == 0 || s.dice.one_in(5)) {
    x = s.b.reshape(x, joined(x->shape.dims(), Dims{1}));
  }
  const int64_t dim = s.dice.mostly(x->shape.rank() - 1, 0, x->shape.rank() - 1);
  const int64_t others = s.dice.one_in(25) ? 33 : s.dice.mostly(1, 1, 5);
  const bool are_equal = s.dice.one_in(2);
  Instructions parts = {x};
  while (std::ssize(parts) <= std::min(others, 2 * s.room_beside(x))) {
    Dims sizes = x->shape.dims();
    if (!are_equal) sizes[dim] = s.dice.size(sizes[dim] + 2);
    parts.push_back(s.operand(x->shape.with_dims(sizes)));
  }
  return s.b.concatenate(pick(parts, s.dice.permutation(std::ssize(parts))), dim);
}

Instructions starts_within(Scope& s, const Shape& whole, const Dims& sizes) {
  const ElementType type = s.index_type();
  Instructions starts;
  for (int64_t dim = 0; dim < whole.rank(); ++dim) {
    starts.push_back(s.indices({}, whole.dim(dim) - sizes[dim], type));
  }
  return starts;
}

Instruction* slicing_dynamically(Scope& s) {
  Instruction* x = s.pick();
  const Dims sizes = part_of(s.dice, x->shape.dims());
  return s.b.dynamic_slice(x, starts_within(s, x->shape, sizes), sizes);
}

Instruction* updating(Scope& s) {
  Instruction* x = s.pick();
  Instruction* update = s.operand(x->shape.with_dims(part_of(s.dice, x->shape.dims())));
  return s.b.dynamic_update_slice(x, update, starts_within(s, x->shape, update->shape.dims()));
}

Instruction* any_gather(Scope& s, Instruction* x) {
  const int64_t rank = x->shape.rank();
  IndexingAttrs attrs = {.index_map = s.dice.shuffled(s.dice.subset(rank, s.dice.mostly(1, 0, 3)))};
  int64_t most = 0;
  for (int64_t dim = 0; dim < rank; ++dim) {
    const bool is_indexed = contains(attrs.index_map, dim);
    const bool is_dropped = is_indexed ? !s.dice.one_in(3) : s.dice.one_in(4);
    if (is_dropped)
      (is_indexed ? attrs.collapsed_dims : attrs.operand_batching_dims).push_back(dim);
    attrs.slice_sizes.push_back(is_dropped ? 1 : part_of(s.dice, x->shape.dim(dim)));
    if (is_indexed) most = std::max(most, x->shape.dim(dim) - attrs.slice_sizes.back());
  }

  const Dims batch = pick(x->shape.dims(), attrs.operand_batching_dims);
  const int64_t each = std::max<int64_t>(product(batch) * product(attrs.slice_sizes), 1);
  const Dims unordered =
      joined(batch, s.dice.sizes(s.dice.mostly(1, 0, 2), s.most_elements() / each + 1));
  const int64_t batch_rank = std::ssize(unordered);
  const bool has_vector = attrs.index_map.size() != 1 || s.dice.one_in(2);
  attrs.index_vector_dim = has_vector ? s.dice.mostly(batch_rank, 0, batch_rank) : batch_rank;
  Dims sizes(batch_rank + (has_vector ? 1 : 0), std::ssize(attrs.index_map));
  const Dims places = s.dice.shuffled(other_dims(std::ssize(sizes), Dims{attrs.index_vector_dim}));
  for (int64_t i = 0; i < batch_rank; ++i) sizes[places[i]] = unordered[i];
  attrs.indices_batching_dims.assign(places.begin(), places.begin() + std::ssize(batch));

  const int64_t window_rank = rank - std::ssize(batch) - std::ssize(attrs.collapsed_dims);
  attrs.window_dims = s.dice.one_in(2) ? s.dice.subset(batch_rank + window_rank, window_rank)
                                       : dims_between(batch_rank, batch_rank + window_rank);
  return s.b.add(Op::gather, {x, s.indices(sizes, most, s.index_type())}, attrs);
}

Instruction* gathering(Scope& s) { return any_gather(s, s.pick()); }

Instruction* scattering(Scope& s) {
  Instruction* x = s.pick();
  const Instruction* gather = any_gather(s, x);
  IndexingAttrs attrs = gather->attrs<IndexingAttrs>();
  attrs.slice_sizes.clear();
  Instruction* updates = s.operand(gather->shape);
  if (s.dice.one_in(3)) {
    Builder b(*s.b.module().add_computation("overwrite"));
    for (int i = 0; i < 2; ++i) b.computation().root = b.parameter(x->shape.with_dims({}));
    return s.b.add(Op::scatter, {x, gather->operand(1), updates}, attrs, {&b.computation()});
  }
  const Combiner combiner = random_combiner(s, x->type());
  if (combiner.rounds) x = s.summable(x);
  if (combiner.rounds) updates = s.summable(updates);
  return s.b.add(Op::scatter, {x, gather->operand(1), updates}, attrs, {combiner.computation});
}

Instruction* reinterpreting(Scope& s) {
  Instruction* x = s.pick();
  const ElementType type = s.dice.one_in(2) ? s.dice.type() : s.dice.one_of({U8, U4, S16, U32});
  const int from = x->type().storage_bits();
  if (type.bits != type.storage_bits() || x->type().bits != from) return nullptr;
  if (const int64_t ways = type.bits / from; ways > 1) {
    x = s.b.reshape(x, {x->shape.size() / ways, ways});
  }
  return s.b.bitcast_convert(x, type);
}

Instruction* relaying(Scope& s) {
  Instruction* x = s.pick();
  Instruction* copy = s.b.add(Op::copy, s.laid_out(x->shape), {x});
  const Shape other = x->shape.with_dims(regrouped(s.dice, x->shape.dims()));
  return s.b.add(Op::bitcast, s.laid_out(other), {copy});
}

}  // namespace

std::vector<Recipe> movement_recipes() {
  return {reshaping, reshaping,     transposing,   transposing, broadcasting,        slicing,
          slicing,   reversing,     padding,       updating,    slicing_dynamically, gathering,
          relaying,  concatenating, concatenating, scattering,  reinterpreting};
}

}  // namespace ulpine::fuzz
