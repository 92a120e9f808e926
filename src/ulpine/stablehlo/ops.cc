#include "ulpine/stablehlo/ops.h"

#include <string>
#include <unordered_map>

namespace ulpine::stablehlo {
namespace {

using Rule = Instruction* (*)(const Translation&);

template <typename T>
T enumerator(const Attribute& attribute, const std::vector<T>& by_code) {
  return entry_at(by_code, attribute.integer());
}

template <Op opcode>
Instruction* plain(const Translation& it) {
  return it.as(opcode);
}

template <Op opcode>
Instruction* with_dims(const Translation& it) {
  return it.as(opcode, DimsAttrs{it.op.property().integers()});
}

template <Op opcode>
Instruction* with_one_dim(const Translation& it) {
  return it.as(opcode, DimsAttrs{{it.op.property().integer()}});
}

template <Op opcode>
Instruction* with_index(const Translation& it) {
  return it.as(opcode, IndexAttrs{it.op.property().integer()});
}

// StableHLO lets the condition of a select and the bounds of a clamp be scalars.
template <Op opcode>
Instruction* with_scalars_spread(const Translation& it) {
  Instructions operands = it.operands;
  for (Instruction*& operand : operands) {
    if (operand->shape.rank() == 0) operand = it.builder.broadcast(operand, it.shape.dims());
  }
  return it.builder.add(opcode, it.shape, operands);
}

Instruction* import_constant(const Translation& it) {
  const Literal literal = it.op.property().literal();
  Instruction* constant = it.builder.constant(literal);
  return literal.shape() == it.shape ? constant : it.builder.broadcast(constant, it.shape.dims());
}

// Unlike HLO's, it may stretch a size of 1 and reorder dimensions.
Instruction* import_broadcast_in_dim(const Translation& it) {
  const Dims targets = it.op.property().integers();
  Dims sizes, kept;
  for (size_t dim = 0; dim < targets.size(); ++dim) {
    const int64_t size = entry_at(it.operand(0)->shape.dims(), dim);
    if (size != entry_at(it.shape.dims(), targets[dim])) continue;
    sizes.push_back(size);
    kept.push_back(targets[dim]);
  }
  Dims order = dims_between(0, std::ssize(kept));
  std::ranges::sort(order, {}, [&](int64_t dim) { return kept[dim]; });
  Instruction* sorted = it.builder.transpose(it.builder.reshape(it.operand(0), sizes), order);
  return it.builder.broadcast(sorted, it.shape.dims(), pick(kept, order));
}

Instruction* import_broadcast(const Translation& it) {
  const int64_t rank = it.shape.rank();
  return it.as(Op::broadcast, DimsAttrs{dims_between(rank - it.operand(0)->shape.rank(), rank)});
}

Instruction* import_compare(const Translation& it) {
  using enum Direction;
  constexpr int64_t kTotalOrder = 2;
  const auto [type, direction] = it.op.properties<2>();
  return it.as(Op::compare, CompareAttrs{enumerator<Direction>(direction, {eq, ne, ge, gt, le, lt}),
                                         type.integer() == kTotalOrder});
}

Instruction* import_reduce_precision(const Translation& it) {
  const auto [exponent, mantissa] = it.op.properties<2>();
  return it.as(Op::reduce_precision, ReducePrecisionAttrs{exponent.integer(), mantissa.integer()});
}

Instruction* import_slice(const Translation& it) {
  const auto [limits, starts, strides] = it.op.properties<3>();
  return it.as(Op::slice, SliceAttrs{starts.integers(), limits.integers(), strides.integers()});
}

Instruction* import_pad(const Translation& it) {
  const auto [high, low, interior] = it.op.properties<3>();
  return it.as(Op::pad, PadAttrs{low.integers(), high.integers(), interior.integers()});
}

Instruction* import_gather(const Translation& it) {
  const auto [collapsed, vector_dim, sorted, offset_dims, operand_batching, slice_sizes, index_map,
              indices_batching] = it.op.properties<8>();
  return it.as(Op::gather, IndexingAttrs{.window_dims = offset_dims.integers(),
                                         .collapsed_dims = collapsed.integers(),
                                         .index_map = index_map.integers(),
                                         .operand_batching_dims = operand_batching.integers(),
                                         .indices_batching_dims = indices_batching.integers(),
                                         .index_vector_dim = vector_dim.integer(),
                                         .slice_sizes = slice_sizes.integers(),
                                         .indices_are_sorted = sorted.boolean()});
}

Instruction* import_scatter(const Translation& it) {
  const auto [vector_dim, sorted, input_batching, inserted, index_map, indices_batching, unique,
              window_dims] = it.op.properties<8>();
  return it.as(Op::scatter, IndexingAttrs{.window_dims = window_dims.integers(),
                                          .collapsed_dims = inserted.integers(),
                                          .index_map = index_map.integers(),
                                          .operand_batching_dims = input_batching.integers(),
                                          .indices_batching_dims = indices_batching.integers(),
                                          .index_vector_dim = vector_dim.integer(),
                                          .indices_are_sorted = sorted.boolean(),
                                          .unique_indices = unique.boolean()});
}

// The other properties ask for a precision, and every dot has the highest.
Instruction* import_dot_general(const Translation& it) {
  const auto all = it.op.properties<12>();
  return it.as(Op::dot, DotAttrs{.lhs_batch = all[2].integers(),
                                 .rhs_batch = all[8].integers(),
                                 .lhs_contracting = all[4].integers(),
                                 .rhs_contracting = all[10].integers()});
}

Instruction* import_dot(const Translation& it) {
  return it.as(Op::dot, DotAttrs{.lhs_contracting = {it.operand(0)->shape.rank() - 1},
                                 .rhs_contracting = {0}});
}

Window make_window(const Dims& sizes, const Attribute& strides, const Attribute& padding) {
  const Dims steps = strides.integers(), edges = padding.integers();
  Window window;
  for (size_t i = 0; i < sizes.size(); ++i) {
    window.push_back({.size = sizes[i],
                      .stride = entry_at(steps, i),
                      .pad_low = entry_at(edges, 2 * i),
                      .pad_high = entry_at(edges, 2 * i + 1)});
  }
  return window;
}

template <typename T>
void set_in_window(Window& window, T WindowDim::* field, const Attribute& attribute) {
  const Dims values = attribute.integers();
  for (size_t i = 0; i < window.size(); ++i) window[i].*field = entry_at(values, i);
}

Instruction* import_reduce_window(const Translation& it) {
  const auto [base_dilations, padding, window_dilations, sizes, strides] = it.op.properties<5>();
  Window window = make_window(sizes.integers(), strides, padding);
  set_in_window(window, &WindowDim::base_dilation, base_dilations);
  set_in_window(window, &WindowDim::window_dilation, window_dilations);
  return it.as(Op::reduce_window, WindowAttrs{window});
}

Instruction* import_select_and_scatter(const Translation& it) {
  const auto [padding, sizes, strides] = it.op.properties<3>();
  return it.as(Op::select_and_scatter,
               WindowAttrs{make_window(sizes.integers(), strides, padding)});
}

Instruction* import_convolution(const Translation& it) {
  const auto [batch_groups, feature_groups, input_batch, input_feature, input_spatial, kernel_input,
              kernel_output, kernel_spatial, input_dilation, output_batch, output_feature,
              output_spatial, padding, precision, kernel_dilation, reversal, strides] =
      it.op.properties<17>();
  Dims sizes = kernel_spatial.integers();
  for (int64_t& size : sizes) size = entry_at(it.operand(1)->shape.dims(), size);
  Window window = make_window(sizes, strides, padding);
  set_in_window(window, &WindowDim::base_dilation, input_dilation);
  set_in_window(window, &WindowDim::window_dilation, kernel_dilation);
  set_in_window(window, &WindowDim::reversed, reversal);
  return it.as(Op::convolution, ConvolutionAttrs{.window = window,
                                                 .input_batch = input_batch.integer(),
                                                 .input_feature = input_feature.integer(),
                                                 .kernel_input = kernel_input.integer(),
                                                 .kernel_output = kernel_output.integer(),
                                                 .output_batch = output_batch.integer(),
                                                 .output_feature = output_feature.integer(),
                                                 .input_spatial = input_spatial.integers(),
                                                 .kernel_spatial = kernel_spatial.integers(),
                                                 .output_spatial = output_spatial.integers(),
                                                 .feature_groups = feature_groups.integer(),
                                                 .batch_groups = batch_groups.integer()});
}

Instruction* import_sort(const Translation& it) {
  const auto [dimension, is_stable] = it.op.properties<2>();
  const int64_t dim = dimension.integer();
  return it.as(Op::sort,
               SortAttrs{dim < 0 ? dim + it.operand(0)->shape.rank() : dim, is_stable.boolean()});
}

Instruction* import_fft(const Translation& it) {
  using enum FftKind;
  const auto [lengths, kind] = it.op.properties<2>();
  return it.as(Op::fft,
               FftAttrs{enumerator<FftKind>(kind, {fft, ifft, rfft, irfft}), lengths.integers()});
}

Instruction* import_cholesky(const Translation& it) {
  return it.as(Op::cholesky, TriangularAttrs{.lower = it.op.property().boolean()});
}

Instruction* import_triangular_solve(const Translation& it) {
  using enum Transposition;
  const auto [left_side, lower, transposition, unit_diagonal] = it.op.properties<4>();
  return it.as(
      Op::triangular_solve,
      TriangularAttrs{lower.boolean(), left_side.boolean(), unit_diagonal.boolean(),
                      enumerator<Transposition>(transposition, {none, none, transpose, adjoint})});
}

template <Op opcode>
Instruction* import_batch_norm(const Translation& it) {
  const auto [epsilon, feature_index] = it.op.properties<2>();
  return it.as(opcode, BatchNormAttrs{static_cast<float>(epsilon.real()), feature_index.integer()});
}

// Its third operand only repeats the shape.
Instruction* import_rng(const Translation& it) {
  const auto kind = enumerator<std::string>(it.op.property(), {"", "rng_uniform", "rng_normal"});
  return it.builder.add(Op::rng, it.shape, {it.operand(0), it.operand(1)}, KindAttrs{kind});
}

Instruction* import_rng_bit_generator(const Translation& it) {
  const std::vector<std::string> kinds = {"rng_default", "rng_three_fry", "rng_philox"};
  return it.as(Op::rng_bit_generator, KindAttrs{enumerator(it.op.property(), kinds)});
}

Instruction* import_barrier(const Translation& it) {
  return it.builder.add(Op::opt_barrier,
                        {it.operands.size() == 1 ? it.operand(0) : it.builder.tuple(it.operands)});
}

// Rows of ids, of which the short ones are padded with -1.
CollectiveAttrs collective_attrs(const Attribute& groups, const Attribute& channel, Dims dims = {},
                                 bool use_global_device_ids = false) {
  CollectiveAttrs result = {.dims = std::move(dims),
                            .channel_id = channel.integer() > 0 ? channel.integer() : -1,
                            .use_global_device_ids = use_global_device_ids};
  const Dims ids = groups.integers();
  const size_t row_size = entry_at(groups.shape().dims(), 1);
  for (size_t i = 0; i < ids.size(); ++i) {
    if (i % row_size == 0) result.groups.emplace_back();
    if (ids[i] >= 0) result.groups.back().push_back(ids[i]);
  }
  return result;
}

Instruction* import_all_reduce(const Translation& it) {
  const auto [channel, groups, global] = it.op.properties<3>();
  return it.as(Op::all_reduce, collective_attrs(groups, channel, {}, global.boolean()));
}

Instruction* import_all_gather(const Translation& it) {
  const auto [dim, channel, groups, global] = it.op.properties<4>();
  return it.as(Op::all_gather,
               collective_attrs(groups, channel, {dim.integer()}, global.boolean()));
}

Instruction* import_reduce_scatter(const Translation& it) {
  const auto [channel, groups, dim, global] = it.op.properties<4>();
  return it.as(Op::reduce_scatter,
               collective_attrs(groups, channel, {dim.integer()}, global.boolean()));
}

template <Op opcode>
Instruction* import_exchange(const Translation& it) {
  const auto [channel, groups] = it.op.properties<2>();
  return it.as(opcode, collective_attrs(groups, channel));
}

// HLO's all-to-all joins the pieces along the dimension that it split. They move afterwards.
Instruction* import_all_to_all(const Translation& it) {
  const auto [channel, concat_dim, groups, split_count, split_dim] = it.op.properties<5>();
  const int64_t split = split_dim.integer(), concat = concat_dim.integer();
  const int64_t pieces = std::max<int64_t>(split_count.integer(), 1);
  const std::vector<Shape> shapes = it.shape.leaves();
  Instructions results;
  for (Instruction* operand : it.operands) {
    Instruction* exchanged = it.builder.add(Op::all_to_all, operand->shape, {operand},
                                            collective_attrs(groups, channel, {split}));
    Dims sizes = operand->shape.dims();
    sizes[split] /= pieces;
    sizes.insert(sizes.begin() + split, pieces);
    Dims order = other_dims(std::ssize(sizes), Dims{split});
    order.insert(std::ranges::find(order, entry_at(order, concat)), split);
    Instruction* moved = it.builder.transpose(it.builder.reshape(exchanged, sizes), order);
    results.push_back(it.builder.reshape(moved, entry_at(shapes, results.size()).dims()));
  }
  return results.size() == 1 ? results[0] : it.builder.tuple(results);
}

// The exact answer is a fine approximation. The operands are arrays and then initial values.
Instruction* import_approximate_top_k(const Translation& it, const Attribute& config) {
  Instructions arrays = it.operands;
  arrays.resize(arrays.size() / 2);
  const SortAttrs order = {.dim = config.at("reduction_dim").integer(), .is_stable = true};
  Instruction* sorted = it.builder.add(Op::sort, arrays, order, it.called);
  Instructions results;
  for (const Shape& shape : it.shape.elements()) {
    results.push_back(it.builder.slice(it.builder.get_tuple_element(sorted, std::ssize(results)),
                                       Dims(shape.rank(), 0), shape.dims()));
  }
  return it.builder.tuple(results);
}

Instruction* import_custom_call(const Translation& it) {
  const auto [api_version, own_config, target, called, has_side_effect] = it.op.properties<5>();
  const Attribute config = it.op.extra("mhlo.backend_config").value_or(own_config);
  if (target.string() == "ulpine.grid_call") {
    return it.as(Op::grid_call, IndexAttrs{config.at("grid_rank").integer()});
  }
  if (target.string() == "ApproxTopK") return import_approximate_top_k(it, config);
  Instruction* call = it.as(
      Op::custom_call, CustomCallAttrs{std::string(target.string()), has_side_effect.boolean()});
  if (std::string text = config.text(); text != "\"\"") {
    call->annotations.set("backend_config", std::move(text));
  }
  return call;
}

// The ops that have attributes, or another name in HLO.
const std::unordered_map<std::string_view, Rule>& translation_rules() {
  static const std::unordered_map<std::string_view, Rule> rules = {
      {"all_gather", import_all_gather},
      {"all_reduce", import_all_reduce},
      {"all_to_all", import_all_to_all},
      {"batch_norm_grad", import_batch_norm<Op::batch_norm_grad>},
      {"batch_norm_inference", import_batch_norm<Op::batch_norm_inference>},
      {"batch_norm_training", import_batch_norm<Op::batch_norm_training>},
      {"broadcast", import_broadcast},
      {"broadcast_in_dim", import_broadcast_in_dim},
      {"cholesky", import_cholesky},
      {"clamp", with_scalars_spread<Op::clamp>},
      {"collective_broadcast", import_exchange<Op::collective_broadcast>},
      {"collective_permute", import_exchange<Op::collective_permute>},
      {"compare", import_compare},
      {"concatenate", with_one_dim<Op::concatenate>},
      {"constant", import_constant},
      {"convert", [](const Translation& it) { return it.as(Op::convert, ConvertAttrs{}); }},
      {"convolution", import_convolution},
      {"create_token", plain<Op::after_all>},
      {"custom_call", import_custom_call},
      {"dot", import_dot},
      {"dot_general", import_dot_general},
      {"fft", import_fft},
      {"gather", import_gather},
      {"get_dimension_size", with_one_dim<Op::get_dimension_size>},
      {"get_tuple_element", with_index<Op::get_tuple_element>},
      {"iota", with_index<Op::iota>},
      {"map", with_dims<Op::map>},
      {"optimization_barrier", import_barrier},
      {"pad", import_pad},
      {"reduce", with_dims<Op::reduce>},
      {"reduce_precision", import_reduce_precision},
      {"reduce_scatter", import_reduce_scatter},
      {"reduce_window", import_reduce_window},
      {"reverse", with_dims<Op::reverse>},
      {"rng", import_rng},
      {"rng_bit_generator", import_rng_bit_generator},
      {"scatter", import_scatter},
      {"select", with_scalars_spread<Op::select>},
      {"select_and_scatter", import_select_and_scatter},
      {"slice", import_slice},
      {"sort", import_sort},
      {"transpose", with_dims<Op::transpose>},
      {"triangular_solve", import_triangular_solve},
  };
  return rules;
}

std::optional<Op> opcode_named_like(std::string_view name) {
  std::string spelling(name);
  std::ranges::replace(spelling, '_', '-');
  return parse_op(spelling);
}

Dims integers_in(const Attribute& array) {
  Dims result;
  for (const Attribute& element : array.elements()) result.push_back(element.integer());
  return result;
}

// JAX gives ((lhs_contracting, rhs_contracting), (lhs_batch, rhs_batch)).
Instruction* import_scaled_dot(const Translation& it, const Attribute& numbers) {
  const auto dims = [&](size_t role, size_t side) {
    return integers_in(entry_at(entry_at(numbers.elements(), role).elements(), side));
  };
  return it.as(Op::scaled_dot, DotAttrs{.lhs_batch = dims(1, 0),
                                        .rhs_batch = dims(1, 1),
                                        .lhs_contracting = dims(0, 0),
                                        .rhs_contracting = dims(0, 1)});
}

}  // namespace

Instruction* translate_op(const Translation& it) {
  const std::string_view name = it.op.name;
  if (const auto rule = translation_rules().find(name); rule != translation_rules().end()) {
    return rule->second(it);
  }
  if (const std::optional<Op> opcode = opcode_named_like(name)) return it.as(*opcode);
  throw Unsupported("the op stablehlo.{} is not supported", name);
}

Instruction* translate_known_composite(const Translation& it) {
  const auto [attributes, decomposition, full_name] = it.op.properties<3>();
  const std::string_view name = full_name.string();
  if (name == "chlo.top_k") return it.as(Op::topk, TopKAttrs{attributes.at("k").integer()});
  if (name == "xla.scaled_dot") return import_scaled_dot(it, attributes.at("dimension_numbers"));
  if (!name.starts_with("chlo.") && !name.starts_with("ulpine.")) return nullptr;
  // A decomposition would round many times, and complex sinh and cosh would cancel and overflow.
  const std::optional<Op> opcode = opcode_named_like(name.substr(name.find('.') + 1));
  if (!opcode || !is_elementwise(*opcode)) return nullptr;
  return it.as(*opcode);
}

}  // namespace ulpine::stablehlo
