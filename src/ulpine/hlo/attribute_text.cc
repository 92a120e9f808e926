#include "ulpine/hlo/attribute_text.h"

#include <bit>

#include "ulpine/hlo/attribute_syntax.h"
#include "ulpine/hlo/join.h"
#include "ulpine/hlo/value_text.h"

namespace ulpine {
namespace syntax {

// The plain values. They are overloads of those in attribute_syntax.h, so not in a namespace apart.
static void read(Scanner& scanner, int64_t& value) { value = scanner.integer(); }
static std::string write(int64_t value) { return std::to_string(value); }

static void read(Scanner& scanner, bool& value) {
  value = read_array(scanner, Shape(PRED, {})).code(0) != 0;
}
static std::string write(bool value) { return value ? "true" : "false"; }

static void read(Scanner& scanner, float& value) {
  value = std::bit_cast<float>(static_cast<uint32_t>(read_array(scanner, Shape(F32, {})).code(0)));
}
static std::string write(float value) { return fmt::format("{}", value); }

static void read(Scanner& scanner, Dims& dims) { dims = scanner.integers(); }
static std::string write(const Dims& dims) { return "{" + join(dims, ",") + "}"; }

static void read(Scanner& scanner, std::string& word) { word = scanner.word("a word"); }
static std::string write(const std::string& word) { return word; }

}  // namespace syntax

namespace {

using Fields = std::vector<Field>;
using Spellings = std::span<const std::string_view>;

// In the order of the enumerators.
constexpr std::string_view kDirections[] = {"EQ", "NE", "LT", "LE", "GT", "GE"};
constexpr std::string_view kFftKinds[] = {"FFT", "IFFT", "RFFT", "IRFFT"};
constexpr std::string_view kTranspositions[] = {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"};

constexpr std::string_view kComparisonTypes[] = {"TOTALORDER", "FLOAT", "SIGNED", "UNSIGNED"};
constexpr std::string_view kOrders[] = {"TOTAL", "PARTIAL"};
constexpr std::string_view kDistributions[] = {"rng_uniform", "rng_normal"};
constexpr std::string_view kGenerators[] = {"rng_default", "rng_three_fry", "rng_philox"};

constexpr std::string_view kAnnotations[] = {"backend_config",
                                             "constrain_layout",
                                             "domain",
                                             "frontend_attributes",
                                             "independent_turns",
                                             "infeed_config",
                                             "is_associative",
                                             "is_composite",
                                             "is_stable",
                                             "metadata",
                                             "operand_precision",
                                             "origin",
                                             "outfeed_config",
                                             "outfeed_shape",
                                             "output_to_operand_aliasing",
                                             "parameter_replication",
                                             "precision_config",
                                             "result_accuracy",
                                             "sharding",
                                             "statistics"};

// Always written.
template <typename Value>
Field field(std::string_view name, Value& value, bool required = true) {
  return {name, required, [&value](Scanner& scanner) { syntax::read(scanner, value); },
          [&value] { return syntax::write(value); }};
}

// Left out where it is `usual`.
template <typename Value>
Field optional_field(std::string_view name, Value& value, Value usual = {}) {
  Field result = field(name, value, false);
  result.write = [&value, usual] { return value == usual ? "" : syntax::write(value); };
  return result;
}

size_t read_choice(Scanner& scanner, Spellings spellings) {
  for (size_t i = 0; i < spellings.size(); ++i) {
    if (scanner.accept_word(spellings[i])) return i;
  }
  scanner.fail_expecting("one of " + join(spellings, ", ", std::identity{}));
}

template <typename Enum>
Field enum_field(std::string_view name, Enum& value, Spellings spellings, bool required = true) {
  return {name, required,
          [&value, spellings](Scanner& s) { value = static_cast<Enum>(read_choice(s, spellings)); },
          [&value, spellings] { return std::string(spellings[static_cast<size_t>(value)]); }};
}

Field keyword_field(std::string_view name, std::string& value, Spellings spellings) {
  Field result = field(name, value);
  result.read = [&value, spellings](Scanner& s) { value = spellings[read_choice(s, spellings)]; };
  return result;
}

// One dimension, written as a list.
Field dimension_field(int64_t& dim) {
  const auto read = [&dim](Scanner& scanner) {
    scanner.expect("{");
    dim = scanner.integer();
    scanner.expect("}");
  };
  return {"dimensions", true, read, [&dim] { return syntax::write(Dims{dim}); }};
}

// They only repeat the shape, or stand for it where the text leaves it out.
Field slice_sizes_field(Instruction& op) {
  const auto read = [&op](Scanner& scanner) {
    const Location where = scanner.location();
    const Dims sizes = scanner.integers();
    if (!op.shape.is_array() && !op.operands.empty())
      op.shape = op.operand(0)->shape.with_dims(sizes);
    if (sizes == op.shape.dims()) return;
    throw InvalidInput(where, "dynamic-slice: sizes {} are not those of {}", syntax::write(sizes),
                       op.shape);
  };
  return {"dynamic_slice_sizes", false, read, [&op] { return syntax::write(op.shape.dims()); }};
}

Fields describe(Op /*op*/, std::monostate& /*attrs*/) { return {}; }
Fields describe(Op /*op*/, ConstantAttrs& /*attrs*/) { return {}; }

Fields describe(Op op, IndexAttrs& attrs) {
  if (op == Op::parameter) return {};
  if (op == Op::grid_call) return {field("grid_rank", attrs.index)};
  return {field(op == Op::iota ? "iota_dimension" : "index", attrs.index)};
}

Fields describe(Op op, DimsAttrs& attrs) {
  return {field("dimensions", attrs.dims, op != Op::map && op != Op::broadcast)};
}

Fields describe(Op op, ConvertAttrs& attrs) {
  std::optional<RoundingMode>& mode = attrs.rounding.mode;
  const auto read = [&mode](Scanner& scanner) {
    mode = parse_rounding_mode(scanner.peek_word());
    if (!mode) scanner.fail_expecting("a rounding mode, such as nearest_even or toward_zero");
    scanner.word("a rounding mode");
  };
  const auto write = [&mode] { return std::string(mode ? to_string(*mode) : ""); };
  const Field saturate = optional_field("saturate", attrs.rounding.saturate);
  if (op == Op::stochastic_convert) return {saturate};
  return {{"rounding", false, read, write}, saturate};
}

Fields describe(Op /*op*/, CompareAttrs& attrs) {
  bool& total = attrs.total_order;
  return {enum_field("direction", attrs.direction, kDirections),
          {"type", false, [&total](Scanner& s) { total |= read_choice(s, kComparisonTypes) == 0; },
           [&total] { return total ? "TOTALORDER" : ""; }},
          // The spelling in later versions of XLA.
          {"order", false, [&total](Scanner& s) { total |= read_choice(s, kOrders) == 0; },
           [] { return ""; }}};
}

Fields describe(Op /*op*/, ReducePrecisionAttrs& attrs) {
  return {field("exponent_bits", attrs.exponent_bits), field("mantissa_bits", attrs.mantissa_bits)};
}

Fields describe(Op /*op*/, SliceAttrs& attrs) { return {field("slice", attrs)}; }
Fields describe(Op /*op*/, PadAttrs& attrs) { return {field("padding", attrs, false)}; }

Fields describe(Op op, IndexingAttrs& attrs) {
  const bool is_gather = op == Op::gather;
  const auto either = [&](const char* gather, const char* scatter) {
    return is_gather ? gather : scatter;
  };
  return {field(either("offset_dims", "update_window_dims"), attrs.window_dims),
          field(either("collapsed_slice_dims", "inserted_window_dims"), attrs.collapsed_dims),
          field(either("start_index_map", "scatter_dims_to_operand_dims"), attrs.index_map),
          optional_field(either("operand_batching_dims", "input_batching_dims"),
                         attrs.operand_batching_dims),
          optional_field(either("start_indices_batching_dims", "scatter_indices_batching_dims"),
                         attrs.indices_batching_dims),
          field("index_vector_dim", attrs.index_vector_dim),
          is_gather ? field("slice_sizes", attrs.slice_sizes)
                    : optional_field("unique_indices", attrs.unique_indices),
          optional_field("indices_are_sorted", attrs.indices_are_sorted)};
}

Fields describe(Op /*op*/, DotAttrs& attrs) {
  return {optional_field("lhs_batch_dims", attrs.lhs_batch),
          field("lhs_contracting_dims", attrs.lhs_contracting, false),
          optional_field("rhs_batch_dims", attrs.rhs_batch),
          field("rhs_contracting_dims", attrs.rhs_contracting, false),
          optional_field("lhs_ragged_dims", attrs.lhs_ragged),
          optional_field("rhs_group_dims", attrs.rhs_group),
          optional_field("algorithm", attrs.algorithm)};
}

Fields describe(Op /*op*/, WindowAttrs& attrs) { return {optional_field("window", attrs.window)}; }

Fields describe(Op /*op*/, ConvolutionAttrs& attrs) {
  return {optional_field("window", attrs.window), field("dim_labels", attrs),
          optional_field<int64_t>("feature_group_count", attrs.feature_groups, 1),
          optional_field<int64_t>("batch_group_count", attrs.batch_groups, 1)};
}

Fields describe(Op /*op*/, SortAttrs& attrs) {
  return {dimension_field(attrs.dim), optional_field("is_stable", attrs.is_stable)};
}

Fields describe(Op /*op*/, TopKAttrs& attrs) {
  return {field("k", attrs.k), field("largest", attrs.largest, false)};
}

Fields describe(Op /*op*/, FftAttrs& attrs) {
  return {enum_field("fft_type", attrs.kind, kFftKinds), field("fft_length", attrs.lengths)};
}

Fields describe(Op op, TriangularAttrs& attrs) {
  if (op == Op::cholesky) return {optional_field("lower", attrs.lower)};
  return {optional_field("left_side", attrs.left_side), optional_field("lower", attrs.lower),
          optional_field("unit_diagonal", attrs.unit_diagonal),
          enum_field("transpose_a", attrs.transposition, kTranspositions, false)};
}

Fields describe(Op /*op*/, BatchNormAttrs& attrs) {
  return {field("epsilon", attrs.epsilon), field("feature_index", attrs.feature_index)};
}

Fields describe(Op op, KindAttrs& attrs) {
  if (op == Op::fusion) return {field("kind", attrs.kind, false)};
  if (op == Op::rng) return {keyword_field("distribution", attrs.kind, kDistributions)};
  return {keyword_field("algorithm", attrs.kind, kGenerators)};
}

Fields describe(Op /*op*/, CustomCallAttrs& attrs) {
  std::string& target = attrs.target;
  return {{"custom_call_target", true, [&target](Scanner& scanner) { target = scanner.quoted(); },
           [&target] { return quote(target); }},
          optional_field("custom_call_has_side_effect", attrs.has_side_effect)};
}

Fields describe(Op op, CollectiveAttrs& attrs) {
  const bool permutes = op == Op::collective_permute;
  return {optional_field<int64_t>("channel_id", attrs.channel_id, -1),
          field(permutes ? "source_target_pairs" : "replica_groups", attrs.groups, permutes),
          optional_field("use_global_device_ids", attrs.use_global_device_ids),
          optional_field("dimensions", attrs.dims)};
}

}  // namespace

std::vector<Field> fields_of(Instruction& op) {
  if (op.is(Op::dynamic_slice)) return {slice_sizes_field(op)};
  return std::visit([&](auto& attrs) { return describe(op.op, attrs); }, op.attributes);
}

std::vector<Field> fields_of(ScanAttrs& attrs) {
  return {dimension_field(attrs.dim), field("num_carries", attrs.carries),
          optional_field("is_reverse", attrs.reverse)};
}

CalleeNames callee_names(const Instruction& op) {
  switch (op.op) {
    case Op::all_reduce:
    case Op::call:
    case Op::map:
    case Op::reduce:
    case Op::reduce_scatter:
    case Op::reduce_window:
    case Op::scatter:
    case Op::sort: return {.each = {"to_apply"}};
    case Op::fusion: return {.each = {"calls"}};
    case Op::select_and_scatter: return {.each = {"select", "scatter"}};
    case Op::grid_call: return {.each = {"index_map", "kernel"}};
    case Op::while_: return {.each = {"condition", "body"}};
    case Op::custom_call: return {.all = "called_computations"};
    case Op::conditional:
      if (op.operands.empty() || op.operand(0)->type() != PRED)
        return {.all = "branch_computations"};
      return {.each = {"true_computation", "false_computation"}};
    default: return {};
  }
}

bool is_annotation(Op op, std::string_view name) {
  return op == Op::custom_call || std::ranges::find(kAnnotations, name) != std::end(kAnnotations);
}

}  // namespace ulpine
