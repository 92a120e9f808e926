#include "ulpine/passes/block_scaling.h"

#include <cmath>
#include <limits>

#include "ulpine/passes/helpers.h"

namespace ulpine {
namespace {

constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Blocks lie along one dimension of the elements, `inner`, which the other parts lack.
Expr spread_over_block(Expr per_block, const Dims& sizes, int64_t inner) {
  return per_block.broadcast(sizes, other_dims(std::ssize(sizes), Dims{inner}));
}

Expr spread_over_tensor(Expr per_tensor, const Dims& sizes) {
  return per_tensor.broadcast(sizes, dims_between(0, per_tensor.shape().rank()));
}

// [..., length, ...] to [..., blocks, block size, ...].
Expr split_into_blocks(Expr x, int64_t axis, int64_t block_size) {
  Builder& b = x.builder();
  Dims sizes = x.shape().dims();
  PadAttrs padding = {.low = Dims(sizes.size()), .high = Dims(sizes.size())};
  padding.high[axis] = round_up(sizes[axis], block_size) - sizes[axis];
  sizes[axis] = ceil_div(sizes[axis], block_size);
  sizes.insert(sizes.begin() + axis + 1, block_size);
  return Expr(b, b.pad(x.op(), b.scalar(x.type(), 0), padding)).reshape(sizes);
}

Expr join_blocks(Expr blocks, int64_t axis, const Dims& sizes) {
  Dims padded = sizes;
  padded[axis] = blocks.shape().dim(axis) * blocks.shape().dim(axis + 1);
  Builder& b = blocks.builder();
  return {b, b.slice(blocks.reshape(padded).op(), Dims(sizes.size()), sizes)};
}

// f32 wherever it gives the same results as f64.
ElementType scaling_type(const BlockFormat& format, ElementType values) {
  const auto fits = [](ElementType type) {
    return type.is_float() ? compute_type(type) == F32 : cast_preserves_values(type, F32);
  };
  // The exponent of a subnormal f32 is not read, so it must lie below the least scale.
  const bool scales_subnormals =
      format.scales_by_powers_of_two() &&
      format.scale->least_exponent() + std::ilogb(format.max_element()) < -F32.bias;
  const bool suits_f32 = fits(values) && fits(format.element) && fits(*format.scale);
  return suits_f32 && !scales_subnormals ? F32 : F64;
}

Expr round_elements(Expr x, ElementType type, Rounding rounding, std::optional<Expr> random) {
  Builder& b = x.builder();
  if (!random) return {b, b.convert(x.op(), type, rounding)};
  return {b, b.add(Op::stochastic_convert, x.shape().with_type(type), {x.op(), random->op()},
                   ConvertAttrs{rounding})};
}

// The greatest power of two that is at most `x`, or zero for a subnormal.
Expr binade_of(Expr x) {
  const Expr bits = x.bitcast(integer_type(x.type().bits, false));
  return (bits & static_cast<double>(x.type().infinity_code())).bitcast(x.type());
}

// Quantizes blocks where they lie, with no transposing.
class BlockEncoder {
 public:
  BlockEncoder(Expr x, const Quantization& how, int64_t axis)
      : how_(how),
        format_(how.format),
        inner_(axis + 1),
        blocks_(
            split_into_blocks(x.to(scaling_type(format_, x.type())), axis, format_.block_size)) {}

  BlockParts<Expr> encode(const QuantizeOperands& operands) const {
    BlockParts<Expr> parts = {.elements = blocks_};
    std::optional<Expr> lowest;
    if (format_.has_zero_point) lowest = extreme(Op::minimum, blocks_, {inner_});
    // What the top of the element's range must reach. Half of a span cannot overflow.
    const Expr reach = lowest ? extreme(Op::maximum, blocks_, {inner_}) * 0.5 - *lowest * 0.5
                              : extreme(Op::maximum, abs(blocks_), {inner_});
    std::optional<Expr> outer_scale;
    if (format_.has_tensor_scale) {
      parts.tensor_scale = operands.tensor_scale ? *operands.tensor_scale : tensor_scale(reach);
      outer_scale = spread_over_tensor(parts.tensor_scale->to(reach.type()), reach.shape().dims());
    }
    const Expr scale = format_.scales_by_powers_of_two() ? power_of_two_scale(reach)
                                                         : ratio_scale(reach, outer_scale);
    const Expr checked = select(reach < kInfinity, scale, kNotANumber);
    parts.scales = checked.to(*format_.scale);
    const Expr step = outer_scale ? checked * *outer_scale : checked;
    if (lowest) {
      const Expr zero = format_.element.lowest_finite() - *lowest / step;
      parts.zero_points = round_elements(zero, format_.element, {RoundingMode::nearest_even}, {});
    }
    parts.elements = encode_elements(in_steps(step), parts.zero_points, operands.random);
    return parts;
  }

 private:
  static Expr extreme(Op combiner, Expr x, Dims dims) {
    Builder& b = x.builder();
    return {b, b.reduce(combiner, x.op(), b.scalar(x.type(), 0), std::move(dims))};
  }

  Expr spread(Expr per_block) const {
    return spread_over_block(per_block, blocks_.shape().dims(), inner_);
  }

  // The element's counterpart of a block's reach.
  double element_reach() const {
    if (!format_.has_zero_point) return format_.max_element();
    return (format_.element.max_finite() - format_.element.lowest_finite()) / 2;
  }

  // Gives the greatest finite block the greatest scale. No step may underflow to zero.
  Expr tensor_scale(Expr reach) const {
    const Expr greatest = extreme(Op::maximum, select(reach < kInfinity, reach, 0),
                                  dims_between(how_.batch_rank, reach.shape().rank()));
    const Expr ratio = greatest / (element_reach() * format_.scale->max_finite());
    const double least = F32.min_positive() / std::min(format_.scale->min_positive(), 1.0);
    return min(max(ratio, std::min(least, 1.0)), F32.max_finite()).to(F32);
  }

  Expr power_of_two_scale(Expr reach) const {
    const double top_binade = std::ldexp(1.0, std::ilogb(element_reach()));
    Expr scale = max(binade_of(reach) * (1 / top_binade), format_.scale->min_positive());
    if (how_.scale_rule == ScaleRule::round_up || format_.has_zero_point) {
      scale = select(reach > scale * element_reach(), scale + scale, scale);
    }
    return min(scale, format_.scale->max_finite());
  }

  Expr ratio_scale(Expr reach, std::optional<Expr> outer_scale) const {
    const Expr top = outer_scale ? *outer_scale * element_reach() : reach.like(element_reach());
    const bool rounds_up = how_.scale_rule == ScaleRule::round_up;
    const Rounding rounding = {rounds_up ? RoundingMode::up : RoundingMode::nearest_even, true};
    const Expr ratio = max(reach / top, format_.scale->min_positive());
    return round_elements(ratio, *format_.scale, rounding, {}).to(reach.type());
  }

  // Each value over its block's step. A block with a NaN scale holds zeros.
  Expr in_steps(Expr step) const {
    // The reciprocal of an e8m0 scale is exact.
    Expr ratio = format_.scale == F8E8M0FNU ? blocks_ * spread(1 / step) : blocks_ / spread(step);
    if (format_.fraction_bits() != 0) ratio = ratio * std::ldexp(1.0, format_.fraction_bits());
    using enum RoundingMode;
    if (how_.rounding == up || how_.rounding == down || how_.rounding == to_odd) {
      // These modes must see that a ratio which underflowed is not zero.
      const double tiny = ratio.type().min_positive();
      ratio = select(equal(ratio, 0), min(max(blocks_, -tiny), tiny), ratio);
    }
    return select(is_nan(ratio), 0, ratio);
  }

  Expr encode_elements(Expr steps, std::optional<Expr> zero_points,
                       std::optional<Expr> random) const {
    if (random) random = split_into_blocks(*random, inner_ - 1, format_.block_size);
    const Rounding rounding = {how_.rounding, true};
    if (!zero_points) return round_elements(steps, format_.element, rounding, random);
    // Adding the zero point first would round twice.
    const Expr whole = round_elements(steps, S32, rounding, random).to(steps.type());
    return (whole + spread(zero_points->to(steps.type()))).to(format_.element);
  }

  Quantization how_;
  BlockFormat format_;
  int64_t inner_;
  Expr blocks_;
};

Expr decode_blocks(const BlockParts<Expr>& parts, const BlockFormat& format, int64_t inner,
                   ElementType type) {
  if (!parts.scales) return parts.elements.to(type);
  const ElementType wide = scaling_type(format, type);
  const Dims& sizes = parts.elements.shape().dims();
  Expr values = parts.elements.to(wide);
  if (parts.zero_points) {
    values = values - spread_over_block(parts.zero_points->to(wide), sizes, inner);
  }
  Expr scales = parts.scales->to(wide);
  if (format.fraction_bits() != 0) scales = scales * std::ldexp(1.0, -format.fraction_bits());
  values = values * spread_over_block(scales, sizes, inner);
  if (parts.tensor_scale) values = values * spread_over_tensor(parts.tensor_scale->to(wide), sizes);
  return values.to(type);
}

void check_quantize_operands(Expr x, const Quantization& how, const QuantizeOperands& operands) {
  if (!x.type().is_float() && !x.type().is_integer()) {
    throw InvalidInput("cannot quantize {}: it does not hold real numbers", x.shape());
  }
  if (operands.random.has_value() != (how.rounding == RoundingMode::stochastic)) {
    throw InvalidInput("stochastic rounding needs random bits, and no other rounding takes them");
  }
  if (operands.random && operands.random->shape() != x.shape().with_type(U32)) {
    throw InvalidInput("the random bits for {} must be {}, not {}", x.shape(),
                       x.shape().with_type(U32), operands.random->shape());
  }
}

Expr round_to_plain(Expr x, const Quantization& how, const QuantizeOperands& operands) {
  return round_elements(x, how.format.element, {how.rounding, how.saturate}, operands.random);
}

}  // namespace

BlockParts<Expr> quantize(Expr x, const Quantization& how, const QuantizeOperands& operands) {
  check_quantize_operands(x, how, operands);
  const QuantizedShape shape(x.shape().dims(), how);
  const int64_t axis = shape.axis();
  BlockParts<Expr> parts =
      how.format.scale ? BlockEncoder(x, how, axis).encode(operands)
                       : BlockParts<Expr>{split_into_blocks(round_to_plain(x, how, operands), axis,
                                                            how.format.block_size)};
  const Dims blocks = {axis, axis + 1};
  parts.elements = parts.elements.transpose(joined(other_dims(shape.rank() + 1, blocks), blocks));
  for (std::optional<Expr>* part : {&parts.scales, &parts.zero_points}) {
    if (*part) *part = (*part)->transpose(shape.grid_order());
  }
  return parts;
}

Expr dequantize(const BlockParts<Expr>& parts, const QuantizedShape& shape, ElementType type) {
  const Dims order = shape.grid_order();
  const Expr blocks = decode_blocks(parts, shape.format(), shape.rank(), type);
  return join_blocks(blocks, shape.rank() - 1, pick(shape.dims(), order))
      .transpose(sorting_permutation(order));
}

Expr round_to(Expr x, const Quantization& how, const QuantizeOperands& operands) {
  check_quantize_operands(x, how, operands);
  if (!how.format.scale) return round_to_plain(x, how, operands).to(x.type());
  const int64_t axis = QuantizedShape(x.shape().dims(), how).axis();
  const BlockParts<Expr> parts = BlockEncoder(x, how, axis).encode(operands);
  return join_blocks(decode_blocks(parts, how.format, axis + 1, x.type()), axis, x.shape().dims());
}

}  // namespace ulpine
