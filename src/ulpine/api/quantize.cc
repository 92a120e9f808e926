#include "ulpine/api/quantize.h"

#include "ulpine/api/cached.h"
#include "ulpine/api/convert.h"
#include "ulpine/passes/block_scaling.h"

namespace ulpine {
namespace {

std::string signature_of(const AnyArray& array) {
  if (const auto* plain = std::get_if<Literal>(&array)) return to_string(plain->shape());
  const QuantizedShape& shape = std::get<QuantizedArray>(array).shape();
  return fmt::format("{} {}", shape, Shape::tuple(shape.parts()));
}

std::vector<Literal> arguments_for(const AnyArray& array) {
  if (const auto* plain = std::get_if<Literal>(&array)) return {*plain};
  return std::get<QuantizedArray>(array).parts().list();
}

// Adds the parameters that arguments_for() fills. A quantized array comes decoded to `type`.
Instruction* add_parameters(Builder& b, const AnyArray& array, ElementType type) {
  std::vector<Expr> parts;
  for (const Literal& part : arguments_for(array)) {
    parts.emplace_back(b, b.parameter(Shape(part.type(), part.shape().dims())));
  }
  if (std::holds_alternative<Literal>(array)) return parts[0].op();
  const QuantizedShape& shape = std::get<QuantizedArray>(array).shape();
  return dequantize(BlockParts<Expr>::from_list(shape.format(), parts), shape, type).op();
}

ElementType default_product_type(const AnyArray& lhs, const AnyArray& rhs) {
  for (const Literal* plain : {std::get_if<Literal>(&lhs), std::get_if<Literal>(&rhs)}) {
    if (plain != nullptr && plain->type().is_float() && plain->type().bits >= 16) {
      return plain->type();
    }
  }
  return F32;
}

DotAttrs matmul_dims(const Shape& lhs, const Shape& rhs) {
  if (lhs.rank() == 0 || rhs.rank() == 0 || (rhs.rank() > 2 && rhs.rank() != lhs.rank())) {
    throw InvalidInput("cannot multiply arrays of {} and {} dimensions", lhs.rank(), rhs.rank());
  }
  const Dims batch = dims_between(0, rhs.rank() - 2);
  return {batch, batch, {lhs.rank() - 1}, {std::ssize(batch)}};
}

}  // namespace

QuantizedArray quantize(const Literal& array, const Quantization& how, uint64_t key) {
  const QuantizedShape shape(array.shape().dims(), how);
  std::vector<Literal> arguments = {array};
  const bool is_stochastic = how.rounding == RoundingMode::stochastic;
  if (is_stochastic) arguments.push_back(stochastic_bits(key, 0, shape.dims()));
  const std::string signature =
      fmt::format("quantize {} {} {} {} {} {} {}", array.type(), shape, how.format.block_size,
                  how.rounding, how.saturate, how.scale_rule, how.batch_rank);
  const auto program = compile_cached(signature, [&](Builder& b) {
    const Expr x(b, add_parameters(b, array, {}));
    QuantizeOperands operands;
    if (is_stochastic) operands.random = Expr(b, b.parameter(x.shape().with_type(U32)));
    return tuple_of(quantize(x, how, operands).list());
  });
  return {shape, program->run(arguments).elements()};
}

Literal dequantize(const QuantizedArray& array, ElementType type) {
  const auto program = compile_cached(fmt::format("dequantize {} {}", signature_of(array), type),
                                      [&](Builder& b) { return add_parameters(b, array, type); });
  return program->run(arguments_for(array));
}

Literal matmul(const AnyArray& lhs, const AnyArray& rhs, std::optional<ElementType> type) {
  const ElementType result = type.value_or(default_product_type(lhs, rhs));
  const std::string signature =
      fmt::format("matmul {} {} {}", signature_of(lhs), signature_of(rhs), result);
  const auto program = compile_cached(signature, [&](Builder& b) {
    const ElementType decoded = result == F64 ? F64 : F32;
    Instruction* left = add_parameters(b, lhs, decoded);
    Instruction* right = add_parameters(b, rhs, decoded);
    return b.dot(left, right, matmul_dims(left->shape, right->shape), result);
  });
  return program->run(joined(arguments_for(lhs), arguments_for(rhs)));
}

}  // namespace ulpine
