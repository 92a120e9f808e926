#include "ulpine/hlo/shape_inference.h"

#include "ulpine/array/physical.h"
#include "ulpine/hlo/shape_rules.h"

namespace ulpine {
namespace shape_rules {
namespace {

// The kinds of element on which an op is defined, as a set.
constexpr unsigned booleans = 1U << static_cast<unsigned>(TypeKind::boolean);
constexpr unsigned integers = 1U << static_cast<unsigned>(TypeKind::integer);
constexpr unsigned floats = 1U << static_cast<unsigned>(TypeKind::floating);
constexpr unsigned complexes = 1U << static_cast<unsigned>(TypeKind::complex);
constexpr unsigned extendeds = 1U << static_cast<unsigned>(TypeKind::extended);
constexpr unsigned numbers = integers | floats | complexes;

// The one shape that the operands from `first` on must share.
const Shape& uniform(const Check& check, unsigned kinds, int64_t first = 0) {
  const Shape& shape = check.array(first);
  check.require((kinds >> static_cast<unsigned>(shape.type().kind) & 1U) != 0,
                "is not defined on {}", shape.type());
  for (int64_t i = first + 1; i < check.count(); ++i) {
    check.require(check.operand(i) == shape, "operands {} and {} differ", shape, check.operand(i));
  }
  return shape;
}

Shape real_valued(const Shape& shape) {
  return shape.type().is_complex() ? shape.with_type(shape.type().component()) : shape;
}

Shape make_complex(const Check& check) {
  const Shape& parts = uniform(check, floats);
  check.require(parts.type() == F32 || parts.type() == F64, "is not defined on {}", parts.type());
  return parts.with_type(complex_type(parts.type()));
}

Shape convert(const Check& check) {
  const Shape& operand = check.array(0);
  if (check.op().is(Op::stochastic_convert)) {
    const Shape& random = check.array(1);
    check.require(
        random.type().is_integer() && !random.type().is_signed && random.dims() == operand.dims(),
        "{} needs as many unsigned integers, not {}", operand, random);
  } else {
    check.require(check.attrs<ConvertAttrs>().rounding.mode != RoundingMode::stochastic,
                  "stochastic rounding needs the random bits of a stochastic-convert");
  }
  return operand.with_type(check.declared_array().type());
}

Shape reduce_precision(const Check& check) {
  const auto [exponent_bits, mantissa_bits] = check.attrs<ReducePrecisionAttrs>();
  check.require(exponent_bits >= 1 && mantissa_bits >= 0,
                "cannot keep {} exponent bits and {} mantissa bits", exponent_bits, mantissa_bits);
  return uniform(check, floats);
}

Shape select(const Check& check) {
  const Shape& shape = uniform(check, booleans | numbers | extendeds, 1);
  check.matches(0, shape.with_type(PRED));
  return shape;
}

Shape get_tuple_element(const Check& check) {
  const std::vector<Shape>& elements = check.operand(0).elements();
  const int64_t index = check.op().index();
  check.require(index >= 0 && index < std::ssize(elements), "{} has no element {}",
                check.operand(0), index);
  return elements[index];
}

Shape after_all(const Check& check) {
  for (int64_t i = 0; i < check.count(); ++i) check.matches(i, Shape());
  return {};
}

Shape infeed(const Check& check) {
  const std::vector<Shape>& parts = check.declared().elements();
  check.require(parts.size() == 2, "the result must be a value and a token, not {}",
                check.declared());
  return Shape::tuple({parts[0], after_all(check)});
}

Shape apply_rule(const Check& check) {
  const Instruction& op = check.op();
  switch (op.op) {
    case Op::parameter:
      check.require(op.index() >= 0, "the number {} is negative", op.index());
      return check.declared();
    case Op::constant: return op.literal().shape();
    case Op::iota:
      check.dim_in_range("iota_dimension", op.index(), check.declared_array().rank());
      return check.declared();
    case Op::partition_id:
    case Op::replica_id: return {U32, {}};

    case Op::add:
    case Op::clamp:
    case Op::maximum:
    case Op::minimum:
    case Op::multiply: return uniform(check, booleans | numbers);
    case Op::divide:
    case Op::negate:
    case Op::power:
    case Op::sign:
    case Op::subtract: return uniform(check, numbers);
    case Op::remainder: return uniform(check, integers | floats);
    case Op::and_:
    case Op::not_:
    case Op::or_:
    case Op::xor_: return uniform(check, booleans | integers);
    case Op::count_leading_zeros:
    case Op::mulhi:
    case Op::popcnt:
    case Op::shift_left:
    case Op::shift_right_arithmetic:
    case Op::shift_right_logical: return uniform(check, integers);
    case Op::ceil:
    case Op::erf:
    case Op::floor:
    case Op::round_nearest_afz:
    case Op::round_nearest_even: return uniform(check, floats);
    case Op::acos:
    case Op::acosh:
    case Op::asin:
    case Op::asinh:
    case Op::atan2:
    case Op::atanh:
    case Op::cbrt:
    case Op::cos:
    case Op::cosh:
    case Op::exp:
    case Op::exp2:
    case Op::expm1:
    case Op::log:
    case Op::log1p:
    case Op::logistic:
    case Op::rsqrt:
    case Op::sin:
    case Op::sinh:
    case Op::sqrt:
    case Op::tan:
    case Op::tanh: return uniform(check, floats | complexes);
    case Op::abs: return real_valued(uniform(check, numbers));
    case Op::imag:
    case Op::real: return real_valued(uniform(check, floats | complexes));
    case Op::compare: return uniform(check, booleans | numbers | extendeds).with_type(PRED);
    case Op::is_finite: return uniform(check, floats).with_type(PRED);
    case Op::complex: return make_complex(check);
    case Op::convert:
    case Op::stochastic_convert: return convert(check);
    case Op::reduce_precision: return reduce_precision(check);
    case Op::select: return select(check);

    case Op::bitcast: return bitcast(check);
    case Op::bitcast_convert: return bitcast_convert(check);
    case Op::broadcast: return broadcast(check);
    case Op::concatenate: return concatenate(check);
    case Op::dynamic_slice: return dynamic_slice(check);
    case Op::dynamic_update_slice: return dynamic_update_slice(check);
    case Op::gather: return gather(check);
    case Op::pad: return pad(check);
    case Op::reshape: return reshape(check);
    case Op::reverse: return reverse(check);
    case Op::slice: return slice(check);
    case Op::transpose: return transpose(check);

    case Op::convolution: return convolution(check);
    case Op::dot: return dot(check);
    case Op::ragged_dot: return ragged_dot(check);
    case Op::reduce: return reduce(check);
    case Op::reduce_window: return reduce_window(check);
    case Op::scaled_dot: return scaled_dot(check);
    case Op::scatter: return scatter(check);
    case Op::select_and_scatter: return select_and_scatter(check);

    case Op::add_dependency: check.matches(1, Shape()); return check.operand(0);
    case Op::after_all: return after_all(check);
    case Op::copy:
    case Op::domain:
    case Op::opt_barrier: return check.operand(0);
    case Op::get_tuple_element: return get_tuple_element(check);
    case Op::tuple: return Shape::tuple(check.operand_shapes());

    case Op::call:
    case Op::fusion: return check.callee(0, check.operand_shapes());
    case Op::conditional: return conditional(check);
    case Op::grid_call: return grid_call(check);
    case Op::map: return map(check);
    case Op::while_: return while_loop(check);

    case Op::all_gather:
    case Op::all_reduce:
    case Op::all_to_all:
    case Op::collective_broadcast:
    case Op::collective_permute:
    case Op::reduce_scatter: return collective(check);

    case Op::batch_norm_grad:
    case Op::batch_norm_inference:
    case Op::batch_norm_training: return batch_norm(check);
    case Op::cholesky: return cholesky(check);
    case Op::custom_call: return check.declared();
    case Op::fft: return fft(check);
    case Op::get_dimension_size: check.only_dim(op.dims(), check.array(0).rank()); return {S32, {}};
    case Op::infeed: return infeed(check);
    case Op::outfeed: check.matches(1, Shape()); return {};
    case Op::rng: return rng(check);
    case Op::rng_bit_generator: return rng_bit_generator(check);
    case Op::sort: return sort(check);
    case Op::topk: return topk(check);
    case Op::triangular_solve: return triangular_solve(check);
  }
  throw InternalError("opcode {} is out of range", static_cast<int>(op.op));
}

int64_t number_of_callees(const Instruction& op) {
  switch (op.op) {
    case Op::all_reduce:
    case Op::call:
    case Op::fusion:
    case Op::map:
    case Op::reduce:
    case Op::reduce_scatter:
    case Op::reduce_window:
    case Op::scatter:
    case Op::sort: return 1;
    case Op::grid_call:
    case Op::select_and_scatter:
    case Op::while_: return 2;
    case Op::conditional: return std::max<int64_t>(std::ssize(op.operands) - 1, 0);
    case Op::custom_call: return std::ssize(op.called);
    default: return 0;
  }
}

Shape infer(const Instruction& op, const Shape* declared) try {
  const Check check(op, declared);
  const int64_t arity = arity_of(op.op).value_or(check.count());
  check.require(check.count() == arity, "takes {} operands, not {}", arity, check.count());
  check.length("called computations", op.called.size(), number_of_callees(op));
  check.require(op.attributes.index() == default_attributes(op.op).index(),
                "has the attributes of another op");
  check_extended_types(check);
  Shape inferred = apply_rule(check);
  check.require(declared == nullptr || inferred == *declared,
                "the result is {}, but is declared as {}", inferred, op.shape);
  return inferred;
} catch (const InvalidInput& error) {
  throw InvalidInput(op.location, "{}: {}", op.op, error.what());
}

}  // namespace
}  // namespace shape_rules

Shape infer_shape(const Instruction& op) { return shape_rules::infer(op, nullptr); }

void check_shape(const Instruction& op) { shape_rules::infer(op, &op.shape); }

Attributes default_attributes(Op op) {
  switch (op) {
    case Op::get_tuple_element:
    case Op::grid_call:
    case Op::iota:
    case Op::parameter: return IndexAttrs{};
    case Op::constant: return ConstantAttrs{};
    case Op::broadcast:
    case Op::concatenate:
    case Op::get_dimension_size:
    case Op::map:
    case Op::reduce:
    case Op::reverse:
    case Op::transpose: return DimsAttrs{};
    case Op::convert: return ConvertAttrs{};
    case Op::stochastic_convert: return ConvertAttrs{{.mode = RoundingMode::stochastic}};
    case Op::compare: return CompareAttrs{};
    case Op::reduce_precision: return ReducePrecisionAttrs{};
    case Op::slice: return SliceAttrs{};
    case Op::pad: return PadAttrs{};
    case Op::gather:
    case Op::scatter: return IndexingAttrs{};
    case Op::dot:
    case Op::ragged_dot:
    case Op::scaled_dot: return DotAttrs{};
    case Op::reduce_window:
    case Op::select_and_scatter: return WindowAttrs{};
    case Op::convolution: return ConvolutionAttrs{};
    case Op::sort: return SortAttrs{};
    case Op::topk: return TopKAttrs{};
    case Op::fft: return FftAttrs{};
    case Op::cholesky:
    case Op::triangular_solve: return TriangularAttrs{};
    case Op::batch_norm_grad:
    case Op::batch_norm_inference:
    case Op::batch_norm_training: return BatchNormAttrs{};
    case Op::fusion: return KindAttrs{"kLoop"};
    case Op::rng: return KindAttrs{"rng_uniform"};
    case Op::rng_bit_generator: return KindAttrs{"rng_default"};
    case Op::custom_call: return CustomCallAttrs{};
    default: return kind_of(op) == OpKind::collective ? CollectiveAttrs{} : Attributes{};
  }
}

Shape bitcast_shape(const Shape& operand, ElementType type) {
  if (type.is_extended()) return logical_shape(operand, type);
  if (operand.type().is_extended()) {
    const Shape physical = physical_shape(operand);
    if (physical.type() == type) return physical;
    throw InvalidInput("{} is stored as {}, not as {}", operand, physical, type);
  }
  const int from = operand.type().storage_bits(), to = type.storage_bits();
  if (from == to) return operand.with_type(type);
  Dims sizes = operand.dims();
  if (from > to) {
    sizes.push_back(from / to);
  } else if (!sizes.empty()) {
    sizes.pop_back();
  }
  return {type, std::move(sizes)};
}

}  // namespace ulpine
