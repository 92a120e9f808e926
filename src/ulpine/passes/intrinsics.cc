#include "ulpine/passes/intrinsics.h"

#include <algorithm>
#include <array>

#include "ulpine/hlo/rewrite.h"
#include "ulpine/hlo/scanner.h"
#include "ulpine/hlo/sharding_annotation.h"
#include "ulpine/passes/block_scaling.h"
#include "ulpine/passes/helpers.h"
#include "ulpine/passes/keys.h"

namespace ulpine {
namespace {

// The same memory as `stored`, if it is the bytes of that shape. JAX has no dtype for a declared
// format. Single bits divide every width, and none of these steps moves data.
Expr view_bytes_as(Expr stored, const Shape& shape) {
  if (stored.shape() == shape) return stored;
  const bool is_bytes = stored.type() == U8 || shape.type() == U8;
  const int64_t from = stored.type().storage_bits(), to = shape.type().storage_bits();
  if (!is_bytes || stored.shape().size() * from != shape.size() * to) {
    throw InvalidInput("{} does not match {}", stored.shape(), shape);
  }
  if (from == to) return stored.bitcast(shape.type()).reshape(shape.dims());
  const Expr bits = stored.bitcast(U1).reshape(to == 1 ? shape.dims() : Dims{shape.size(), to});
  return bits.bitcast(shape.type()).reshape(shape.dims());
}

void read_quantization_field(Scanner& scanner, Quantization& how, std::optional<int64_t>& rank) {
  const std::string_view name = scanner.word("the name of a field");
  scanner.expect("=");
  if (name == "format") {
    how.format = block_format_named(scanner.quoted());
  } else if (name == "rounding") {
    how.rounding = rounding_mode_named(scanner.quoted());
  } else if (name == "scale_rule") {
    how.scale_rule = scale_rule_named(scanner.quoted());
  } else if (name == "saturate") {
    how.saturate = scanner.accept_word("true");
    if (!how.saturate && !scanner.accept_word("false")) scanner.fail_expecting("true or false");
  } else if (name == "axis") {
    how.axis = scanner.integer();
  } else if (name == "rank") {
    rank = scanner.integer();
  } else {
    throw InvalidInput("the backend_config has no field '{}'", name);
  }
  if (scanner.accept(":")) scanner.word("an integer's type");
}

// `rank` is that of one array. JAX's vmap adds leading dimensions and keeps the configuration.
Quantization read_quantization(const Instruction& op, const Shape& array) {
  const std::string* config = op.annotations.find("backend_config");
  Scanner scanner(config != nullptr ? std::string_view(*config) : "{}", "backend_config");
  Quantization how;
  std::optional<int64_t> rank;
  scanner.list("{", "}", [&] { read_quantization_field(scanner, how, rank); });
  if (!how.format.element.is_array()) throw InvalidInput("the backend_config names no format");
  if (!array.is_array()) throw InvalidInput("{} is not an array", array);
  how.batch_rank = array.rank() - std::clamp<int64_t>(rank.value_or(array.rank()), 0, array.rank());
  return how;
}

// An array, and random bits if the rounding is stochastic.
QuantizeOperands quantize_operands(Builder& b, const Instruction& op) {
  if (op.operands.size() == 1) return {};
  return {.random = Expr(b, op.operand(1))};
}

Instruction* expand_round_to(Builder& b, const Instruction& op) {
  const QuantizeOperands operands = quantize_operands(b, op);
  const Expr x(b, op.operand(0));
  return round_to(x, read_quantization(op, x.shape()), operands).op();
}

Instruction* expand_quantize(Builder& b, const Instruction& op) {
  const QuantizeOperands operands = quantize_operands(b, op);
  const Expr x(b, op.operand(0));
  const std::vector<Expr> parts = quantize(x, read_quantization(op, x.shape()), operands).list();
  check_trailing_dims_are_whole(op, 1);
  const std::vector<Shape> declared = op.shape.leaves();
  Instructions results;
  for (const Expr part : parts) {
    const bool is_declared = declared.size() == parts.size();
    results.push_back((is_declared ? view_bytes_as(part, declared[results.size()]) : part).op());
  }
  return tuple_unless_single(b, results);
}

Instruction* expand_dequantize(Builder& b, const Instruction& op) {
  const QuantizedShape shape(op.shape.dims(), read_quantization(op, op.shape));
  const std::vector<Shape> wanted = shape.parts();
  if (op.operands.size() != wanted.size()) {
    throw InvalidInput("{} takes the operands {}", shape, Shape::tuple(wanted));
  }
  check_trailing_dims_are_whole(*op.operand(0), 1);
  std::vector<Expr> parts;
  for (Instruction* operand : op.operands) {
    parts.push_back(view_bytes_as({b, operand}, wanted[parts.size()]));
  }
  return dequantize(BlockParts<Expr>::from_list(shape.format(), parts), shape, op.type()).op();
}

// The dimensions that the result has past those of the keys.
Dims sizes_for_each_key(const Instruction& op) {
  return pick(op.shape.dims(), dims_between(op.operand(0)->shape.rank(), op.shape.rank()));
}

Instruction* expand_key_seed(Builder& b, const Instruction& op) {
  return seed_keys({b, op.operand(0)}, op.type()).op();
}

Instruction* expand_key_split(Builder& b, const Instruction& op) {
  return split_keys({b, op.operand(0)}, sizes_for_each_key(op)).op();
}

Instruction* expand_key_fold_in(Builder& b, const Instruction& op) {
  return fold_into_keys({b, op.operand(0)}, {b, op.operand(1)}).op();
}

Instruction* expand_key_bits(Builder& b, const Instruction& op) {
  return random_bits({b, op.operand(0)}, sizes_for_each_key(op), op.type()).op();
}

struct Intrinsic {
  std::string_view target;
  Instruction* (*expand)(Builder&, const Instruction&);
  size_t least_operands, most_operands;
};

constexpr auto kIntrinsics = std::to_array<Intrinsic>({
    {"ulpine.round_to", expand_round_to, 1, 2},
    {"ulpine.quantize", expand_quantize, 1, 2},
    {"ulpine.dequantize", expand_dequantize, 1, 4},
    {"ulpine.key_seed", expand_key_seed, 1, 1},
    {"ulpine.key_split", expand_key_split, 1, 1},
    {"ulpine.key_fold_in", expand_key_fold_in, 2, 2},
    {"ulpine.key_bits", expand_key_bits, 1, 1},
});

Instruction* expand_intrinsic(Builder& b, Instruction& op) {
  if (!op.is(Op::custom_call)) return nullptr;
  const std::string& target = op.attrs<CustomCallAttrs>().target;
  const auto* intrinsic = std::ranges::find(kIntrinsics, target, &Intrinsic::target);
  if (intrinsic == kIntrinsics.end()) return nullptr;
  try {
    const size_t count = op.operands.size();
    if (count < intrinsic->least_operands || count > intrinsic->most_operands) {
      throw InvalidInput("cannot take {} operands", count);
    }
    Instruction* result = intrinsic->expand(b, op);
    if (result->shape != op.shape) {
      throw InvalidInput("the result is {}, but is declared as {}", result->shape, op.shape);
    }
    // A copy carries the sharding, since the result may be an operand itself.
    const std::string* sharding = op.annotations.find("sharding");
    if (sharding == nullptr) return result;
    result = b.add(Op::copy, {result});
    result->annotations.set("sharding", *sharding);
    return result;
  } catch (const InvalidInput& error) {
    throw InvalidInput(op.location, "{}: {}", target, error.what());
  }
}

}  // namespace

bool expand_intrinsics(Module& module) { return rewrite(module, expand_intrinsic); }

}  // namespace ulpine
