#include "ulpine/passes/sharding/rules.h"

#include <numeric>

#include "ulpine/hlo/combiner.h"
#include "ulpine/hlo/placement_hint.h"
#include "ulpine/hlo/sharding_annotation.h"

namespace ulpine::spmd {
namespace {

using enum Factor::Kind;

class RuleBuilder {
 public:
  struct Place {
    int64_t array, dim;
  };

  RuleBuilder(const std::vector<Shape>& operands, const Shape& result)
      : shapes_(Shape::tuple(operands).leaves()) {
    rule_.first_result = std::ssize(shapes_);
    shapes_ = joined(std::move(shapes_), result.leaves());
    for (const Shape& shape : shapes_) rule_.arrays.emplace_back(shape.rank());
  }

  int64_t result() const { return rule_.first_result; }
  int64_t rank(int64_t array) const { return shapes_[array].rank(); }
  int64_t size(Place place) const { return shapes_[place.array].dim(place.dim); }
  bool is_free(Place place) const { return rule_.arrays[place.array][place.dim].empty(); }

  // Gives the places a new factor, inside those that they have. By default it is as large as all
  // their sizes allow.
  void relate(const std::vector<Place>& places, Factor factor = {.size = 0}) {
    const int64_t given_size = factor.size;
    for (const Place& place : places) {
      if (given_size == 0) factor.size = std::gcd(factor.size, size(place));
      if (size(place) == 0) return;
    }
    for (const Place& place : places) {
      factor.is_partial |= factor.size != size(place);
      rule_.arrays[place.array][place.dim].push_back(std::ssize(rule_.factors));
    }
    rule_.factors.push_back(std::move(factor));
  }

  void relate(const std::vector<Place>& places, Factor::Kind kind) {
    relate(places, {.kind = kind, .size = 0});
  }

  // Relates dimension `dim` of all the arrays that have one.
  void relate_everywhere(int64_t dim, Factor::Kind kind = parallel) {
    std::vector<Place> places;
    for (int64_t array = 0; array < std::ssize(shapes_); ++array) {
      if (dim < rank(array)) places.push_back({array, dim});
    }
    relate(places, kind);
  }

  // For an op whose arrays line up. It moves elements along each dimension that `moves` picks.
  template <typename Moves>
  void line_up(Moves moves) {
    for (int64_t dim = 0; dim < rank(result()); ++dim) {
      relate_everywhere(dim, moves(dim) ? moved : parallel);
    }
  }

  void line_up_all_but(const Dims& moving) {
    line_up([&](int64_t dim) { return contains(moving, dim); });
  }

  void line_up_first(int64_t count) {
    for (int64_t dim = 0; dim < count; ++dim) relate_everywhere(dim);
  }

  Rule finish() && { return std::move(rule_); }

 private:
  std::vector<Shape> shapes_;
  Rule rule_;
};

using Place = RuleBuilder::Place;

bool calls_target(const Instruction& op, std::string_view target) {
  return op.is(Op::custom_call) && op.attrs<CustomCallAttrs>().target == target;
}

void relate_broadcast(RuleBuilder& r, const Instruction& op) {
  for (int64_t dim = 0; dim < r.rank(0); ++dim) r.relate({{0, dim}, {1, op.dims()[dim]}});
  for (const int64_t dim : other_dims(r.rank(1), op.dims())) r.relate({{1, dim}});
}

// Walks both shapes from the major end. Where they part ways, as [6,4] and [4,6] do after a factor
// of 2, nothing relates until they have covered the same number of elements again.
void relate_reshape(RuleBuilder& r, const Dims& from, const Dims& to) {
  if (product(from) == 0) return;
  int64_t i = -1, j = -1, left = 1, right = 1;
  while (true) {
    while (left == 1 && ++i < std::ssize(from)) left = from[i];
    while (right == 1 && ++j < std::ssize(to)) right = to[j];
    if (left == 1) return;
    const int64_t common = std::gcd(left, right);
    if (common > 1) r.relate({{0, i}, {1, j}}, Factor{.size = common});
    left /= common;
    right /= common;
    if (left == 1 || right == 1) continue;
    while (left != right) left < right ? left *= from[++i] : right *= to[++j];
    left = right = 1;
  }
}

void relate_dynamic_update(RuleBuilder& r) {
  for (int64_t dim = 0; dim < r.rank(0); ++dim) {
    if (r.size({0, dim}) == r.size({1, dim})) {
      r.relate_everywhere(dim);
    } else {
      r.relate({{0, dim}, {r.result(), dim}}, moved);
    }
  }
}

// A shard can be reduced alone only if it is known how often the initial value may take part.
void relate_reduce(RuleBuilder& r, const Instruction& op) {
  const int64_t count = r.result() / 2;
  const bool can_split = combining_op(*op.called[0]) || only_selects(*op.called[0]);
  int64_t kept = 0;
  for (int64_t dim = 0; dim < r.rank(0); ++dim) {
    const bool is_reduced = contains(op.dims(), dim);
    std::vector<Place> places;
    for (int64_t i = 0; i < count; ++i) {
      places.push_back({i, dim});
      if (!is_reduced) places.push_back({r.result() + i, kept});
    }
    if (!is_reduced) ++kept;
    if (!is_reduced || can_split) r.relate(places, is_reduced ? reduced : parallel);
  }
}

// The scales of a scaled-dot, operands 2 and 3, follow the operands 0 and 1.
void relate_dot(RuleBuilder& r, const Instruction& op) {
  const auto& dims = op.attrs<DotAttrs>();
  const auto relate = [&](std::vector<Place> places, Factor::Kind kind) {
    for (const Place& place : std::vector(places)) {
      const Place scale = {place.array + 2, place.dim};
      const bool has_scale = scale.array < r.result() && r.rank(scale.array) > 0;
      if (has_scale && r.size(scale) > 1) places.push_back(scale);
    }
    r.relate(places, kind);
  };
  int64_t next = 0;
  for (size_t i = 0; i < dims.lhs_batch.size(); ++i) {
    relate({{0, dims.lhs_batch[i]}, {1, dims.rhs_batch[i]}, {r.result(), next++}}, parallel);
  }
  for (const int64_t dim : other_dims(r.rank(0), joined(dims.lhs_batch, dims.lhs_contracting))) {
    relate({{0, dim}, {r.result(), next++}}, parallel);
  }
  for (const int64_t dim : other_dims(r.rank(1), joined(dims.rhs_batch, dims.rhs_contracting))) {
    relate({{1, dim}, {r.result(), next++}}, parallel);
  }
  for (size_t i = 0; i < dims.lhs_contracting.size(); ++i) {
    relate({{0, dims.lhs_contracting[i]}, {1, dims.rhs_contracting[i]}}, reduced);
  }
}

void relate_convolution(RuleBuilder& r, const ConvolutionAttrs& dims) {
  if (dims.batch_groups != 1) return;
  r.relate({{0, dims.input_batch}, {2, dims.output_batch}});
  if (dims.feature_groups != 1) return;
  r.relate({{1, dims.kernel_output}, {2, dims.output_feature}});
  r.relate({{0, dims.input_feature}, {1, dims.kernel_input}}, reduced);
}

// The places that one dimension has in each of the three roles of a gather or scatter: the arrays
// that are indexed, the indices, and the slices that are read or written.
struct IndexingRoles {
  Dims arrays;
  int64_t indices;
  Dims slices;
};

std::vector<Place> places_in(const Dims& arrays, int64_t dim) {
  std::vector<Place> places;
  for (const int64_t array : arrays) places.push_back({array, dim});
  return places;
}

void relate_indexing(RuleBuilder& r, const Instruction& op, const IndexingRoles& roles) {
  const auto& dims = op.attrs<IndexingAttrs>();
  const Dims index_dims = other_dims(r.rank(roles.indices), Dims{dims.index_vector_dim});
  const Dims slice_dims = other_dims(r.rank(roles.slices[0]), dims.window_dims);
  for (size_t i = 0; i < index_dims.size(); ++i) {
    std::vector<Place> places = places_in(roles.slices, slice_dims[i]);
    places.push_back({roles.indices, index_dims[i]});
    const auto batch = std::ranges::find(dims.indices_batching_dims, index_dims[i]);
    if (batch != dims.indices_batching_dims.end()) {
      const int64_t dim = dims.operand_batching_dims[batch - dims.indices_batching_dims.begin()];
      r.relate(joined(places, places_in(roles.arrays, dim)));
    } else if (op.is(Op::gather)) {
      r.relate(places);
    }
  }
  const Dims windowed =
      other_dims(r.rank(0), joined(dims.collapsed_dims, dims.operand_batching_dims));
  for (size_t i = 0; i < windowed.size(); ++i) {
    if (r.size({0, windowed[i]}) != r.size({roles.slices[0], dims.window_dims[i]})) continue;
    r.relate(
        joined(places_in(roles.arrays, windowed[i]), places_in(roles.slices, dims.window_dims[i])));
  }
}

// Each device looks up the rows that it has. The results are combined by their bits, which complex
// numbers cannot be.
void relate_gather(RuleBuilder& r, const Instruction& op) {
  relate_indexing(r, op, {.arrays = {0}, .indices = 1, .slices = {2}});
  const auto& dims = op.attrs<IndexingAttrs>();
  for (const int64_t dim : dims.index_map) {
    if (contains(dims.collapsed_dims, dim) && !op.type().is_complex())
      r.relate({{0, dim}}, reduced);
  }
}

void relate_scatter(RuleBuilder& r, const Instruction& op) {
  const int64_t count = r.result() / 2;
  const Dims arrays = joined(dims_between(0, count), dims_between(r.result(), r.result() + count));
  relate_indexing(r, op, {arrays, count, dims_between(count + 1, r.result())});
  for (int64_t dim = 0; dim < r.rank(0); ++dim) {
    if (r.is_free({0, dim})) r.relate(places_in(arrays, dim), moved);
  }
}

// `global` is the instruction whose sharding says how the whole array is cut.
void relate_manual_end(RuleBuilder& r, const Instruction& op, int64_t devices) {
  const int64_t whole = enters_manual_region(op) ? 0 : 1, local = 1 - whole;
  if (op.operands.size() != 1 || r.result() != 1 || op.shape.is_tuple() || r.rank(0) != r.rank(1)) {
    throw InvalidInput(op.location, "a shard_map must take and return single arrays of one rank");
  }
  const Instruction& global = whole == 0 ? *op.operand(0) : op;
  const Tiling tiling =
      to_tiling(read_shardings(global)[0].value_or(Sharding()), global.shape, devices);
  for (int64_t dim = 0; dim < r.rank(0); ++dim) {
    const int64_t size = r.size({whole, dim}), part = r.size({local, dim});
    if (size == 0 && part == 0) continue;
    const int64_t pieces = part == 0 ? 0 : size / part;
    if (pieces == 0 || pieces * part != size || tiling.dims[dim].count() % pieces != 0) {
      throw InvalidInput(op.location, "the sharding of {} does not cut size {} into parts of {}",
                         global.shape, size, part);
    }
    if (pieces > 1) {
      r.relate({{whole, dim}}, {manual, pieces, true, tiling.dims[dim].outer(pieces)});
    }
    r.relate({{0, dim}, {1, dim}}, Factor{.size = part});
  }
}

void relate_op(RuleBuilder& r, const Instruction& op, int64_t devices) {
  const auto changes_size = [&](int64_t dim) { return r.size({0, dim}) != op.shape.dim(dim); };
  switch (op.op) {
    case Op::iota: return r.line_up_all_but({});
    case Op::bitcast_convert: return r.line_up_first(std::min(r.rank(0), r.rank(1)));
    case Op::broadcast: return relate_broadcast(r, op);
    case Op::reshape: return relate_reshape(r, op.operand(0)->shape.dims(), op.shape.dims());
    case Op::transpose:
      for (int64_t dim = 0; dim < r.rank(1); ++dim) r.relate({{0, op.dims()[dim]}, {1, dim}});
      return;
    case Op::concatenate:
    case Op::reverse: return r.line_up_all_but(op.dims());
    case Op::slice:
    case Op::dynamic_slice: return r.line_up(changes_size);
    case Op::dynamic_update_slice: return relate_dynamic_update(r);
    case Op::pad:
      return r.line_up([&, &pad = op.attrs<PadAttrs>()](int64_t dim) {
        return pad.low[dim] != 0 || pad.high[dim] != 0 || pad.interior[dim] != 0;
      });
    case Op::gather: return relate_gather(r, op);
    case Op::scatter: return relate_scatter(r, op);
    case Op::reduce: return relate_reduce(r, op);
    case Op::dot:
    case Op::scaled_dot: return relate_dot(r, op);
    case Op::convolution: return relate_convolution(r, op.attrs<ConvolutionAttrs>());
    case Op::reduce_window:
    case Op::select_and_scatter:
      return r.line_up(
          [&](int64_t dim) { return op.attrs<WindowAttrs>().window[dim] != WindowDim(); });
    case Op::sort: return r.line_up_all_but({op.attrs<SortAttrs>().dim});
    case Op::topk: return r.line_up_first(r.rank(0) - 1);
    case Op::fft: return r.line_up_first(r.rank(0) - std::ssize(op.attrs<FftAttrs>().lengths));
    case Op::cholesky:
    case Op::triangular_solve: return r.line_up_first(r.rank(0) - 2);
    default: break;
  }
  if (is_elementwise(op.op) || calls_target(op, "ulpine.fma")) {
    r.line_up_all_but({});
  } else if (kind_of(op.op) == OpKind::collective && op.operands.size() == 1) {
    r.line_up_all_but(op.attrs<CollectiveAttrs>().dims);
  } else if (enters_manual_region(op) || leaves_manual_region(op)) {
    relate_manual_end(r, op, devices);
  }
}

}  // namespace

FactorSplits Rule::read(int64_t array, const Tiling& tiling) const {
  FactorSplits splits(factors.size());
  for (size_t dim = 0; dim < tiling.dims.size(); ++dim) {
    Split rest = tiling.dims[dim];
    for (const int64_t index : arrays[array][dim]) {
      if (rest.is_whole()) break;
      const Factor& factor = factors[index];
      splits[index] = factor.is_partial ? rest.outer(std::gcd(rest.count(), factor.size)) : rest;
      if (splits[index].count() != factor.size) break;
      rest = rest.after(splits[index]);
    }
  }
  return splits;
}

std::vector<Split> Rule::dims_under(int64_t array, const FactorSplits& splits) const {
  std::vector<Split> dims(arrays[array].size());
  for (size_t dim = 0; dim < dims.size(); ++dim) {
    for (const int64_t index : arrays[array][dim]) {
      dims[dim] = dims[dim] * splits[index];
      if (splits[index].count() != factors[index].size) break;
    }
  }
  return dims;
}

Rule rule_for(const Instruction& op, int64_t devices) {
  std::vector<Shape> operands;
  for (const Instruction* operand : op.operands) operands.push_back(operand->shape);
  RuleBuilder builder(operands, op.shape);
  relate_op(builder, op, devices);
  return std::move(builder).finish();
}

Rule copy_rule(const Shape& shape) {
  RuleBuilder builder({shape}, shape);
  builder.line_up_all_but({});
  return std::move(builder).finish();
}

bool enters_manual_region(const Instruction& op) {
  return calls_target(op, "SPMDFullToShardShape");
}

bool leaves_manual_region(const Instruction& op) {
  return calls_target(op, "SPMDShardToFullShape");
}

bool is_copy_or_constraint(const Instruction& op) {
  if (op.is(Op::copy) || op.is(Op::domain)) return true;
  return is_placement_hint(op) && !enters_manual_region(op) && !leaves_manual_region(op);
}

}  // namespace ulpine::spmd
