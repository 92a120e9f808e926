#include "ulpine/schedule/elements.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "ulpine/passes/fusion/stages.h"

#include "ulpine/passes/fusion/block_dots.h"

namespace ulpine {

using kernel::Element;
using kernel::Scalar;
using kernel::Value;

Position index_position(Position batch, const Instruction& indices, int64_t index_vector_dim,
                        int64_t component) {
  if (index_vector_dim < indices.shape.rank())
    batch.insert(batch.begin() + index_vector_dim, component);
  return batch;
}

Element Elements::at(const Instruction& op, const Position& position) {
  return entry(op, position).element;
}

Element Elements::at_any(const Instruction& op, Position position) {
  // A whole row that is not there is read from one that is, which keeps its loads on their quick
  // path.
  for (int64_t dim = 0; dim < op.shape.rank(); ++dim) {
    const int64_t size = op.shape.dim(dim);
    if (position[dim].varies() || position[dim].within(size) || dim == op.shape.rank() - 1)
      continue;
    position[dim] =
        e_.atoms.variable(min(max(e_.value(position[dim]), 0), size - 1), {0, size - 1});
  }
  const Bounds outer = std::exchange(bounds_, Bounds::unknown);
  const Element element = at(op, position);
  bounds_ = outer;
  return element;
}

void Elements::store_results(const Index& index, const Values& hero_values) {
  std::vector<Element> elements;
  for (size_t i = 0; i < hero_values.size(); ++i) {
    const Shape& shape = stage_.hero->shape;
    elements.push_back(kernel::element_from_value(
        shape.is_tuple() ? shape.elements()[i].type() : shape.type(), hero_values[i]));
  }
  if (elements.size() == 1) hero_ = {std::exchange(elements, {})[0]};
  // All loads come before all stores, so a result may overwrite an operand.
  if (elements.empty()) {
    for (const Instruction* result : stage_.results) {
      elements.push_back(result == stage_.hero
                             ? hero_.element
                             : at(*result, unflatten(index, result->shape.dims())));
    }
  }
  for (size_t i = 0; i < elements.size(); ++i)
    store_codes(e_, stage_.outputs[i], index, lanes_, elements[i].code);
}

const Elements::Entry& Elements::entry(const Instruction& op, const Position& position) {
  if (&op == stage_.hero) return hero_;
  std::pair key(op.id, position);
  if (const auto found = built_.find(key); found != built_.end()) return found->second;
  return built_.emplace(std::move(key), build(op, position)).first->second;
}

Elements::Entry Elements::build(const Instruction& op, const Position& position) {
  if (op.is(Op::parameter)) return load(op, position);
  if (op.is(Op::constant)) return {kernel::constant_element(e_.builder, op.literal())};
  if (op.is(Op::iota)) return {iota(op, position)};
  if (op.is(Op::map)) return {word_dot(op, position)};
  if (op.is(Op::pad)) return {pad(op, position)};
  if (op.is(Op::concatenate)) return {concatenate(op, position)};
  if (is_elementwise(op.op) || op.is(Op::bitcast_convert)) return compute(op, position);
  return entry(*op.operand(0), source_position(op, position));
}

Elements::Entry Elements::load(const Instruction& parameter, const Position& position) {
  const ElementType type = parameter.type();
  const Index index = flatten(position, parameter.shape.dims());
  const Value codes = load_codes(e_, stage_.inputs[parameter.index()], index, lanes_, bounds_);
  Entry loaded = {kernel::element_from_code(type, codes)};
  if (type.storage_bits() <= 4 && codes.lanes() > 1) {
    loaded.key = cast(codes, Scalar::u32);
    loaded.table = kernel::element_from_code(type, e_.builder.iota({Scalar::u32, 16}));
  }
  return loaded;
}

Elements::Entry Elements::compute(const Instruction& op, const Position& position) {
  std::vector<Element> elements;
  std::vector<Element> tables;
  Value key;
  bool tabulated = true;
  for (const Instruction* operand : op.operands) {
    const Entry& input = entry(*operand, operand->shape.rank() == 0 ? Position() : position);
    elements.push_back(input.element);
    tables.push_back(input.key.defined() ? input.table : input.element);
    if (input.element.value.lanes() == 1) continue;
    tabulated &= input.key.defined() && (!key.defined() || key.id() == input.key.id());
    key = input.key;
  }
  const kernel::Known known = known_for(stage_.facts[op.operand(0)->id], op.type());
  if (tabulated && key.defined()) {
    const Element table = kernel::apply_instruction(op, tables, known);
    if (bits_of(table.value.scalar()) != 32)
      return {kernel::apply_instruction(op, elements, known), key, table};
    return {{lookup(table.value, key), lookup(cast(table.code, Scalar::u32), key)}, key, table};
  }
  const Element result = kernel::apply_instruction(op, elements, known);
  if (result.value.lanes() > 1 || lanes_.width == 1)
    e_.tally.cost += kind_of(op.op) == OpKind::function ? 20 : 1;
  return {result};
}

Element Elements::iota(const Instruction& op, const Position& position) {
  const Index& index = position[op.index()];
  // Counting along the lanes is cheap, but dividing there is not.
  if (!index.varying().in_lane(0)) e_.charge_irregular(6);
  const kernel::Converted number = kernel::convert(e_.value(index), op.type());
  return {number.value, number.code};
}

Element Elements::word_dot(const Instruction& map, const Position& position) {
  const auto operand = [&](int64_t i) {
    return splat(value_at(*map.operand(i), position), lanes_.width);
  };
  const auto [a, b] = types_within_words(map);
  e_.tally.cost += 1;
  return kernel::element_from_value(
      S32, dot_words(bitcast(operand(0), kernel::value_scalar(a)),
                     bitcast(operand(1), kernel::value_scalar(b)), operand(2)));
}

Value Elements::is_within(const Index& index, int64_t size) {
  if (index.within(size)) return e_.builder.constant(Scalar::boolean, 1);
  if (!index.varying().in_lane(0)) e_.charge_irregular(6);
  const Value value = e_.value(index);
  if (size > INT32_MAX) return cast(cast(value, Scalar::i64), Scalar::u64) < size;
  return cast(value, kernel::integer_scalar(bits_of(value.scalar()), false)) < size;
}

Element Elements::pad(const Instruction& op, Position position) {
  const auto& padding = op.attrs<PadAttrs>();
  const Instruction& padded = *op.operand(0);
  Value present = e_.builder.constant(Scalar::boolean, 1);
  for (size_t dim = 0; dim < position.size(); ++dim) {
    const Index spread = position[dim] - padding.low[dim];
    const int64_t step = padding.interior[dim] + 1;
    if (step == 1 && padding.low[dim] == 0 && padding.high[dim] == 0) continue;
    position[dim] = spread / step;
    present =
        present & is_within(position[dim], padded.shape.dims()[dim]) & is_within(spread % step, 1);
  }
  return kernel::select(present, at_any(padded, position), at(*op.operand(1), {}));
}

Element Elements::concatenate(const Instruction& op, const Position& position) {
  const int64_t dim = op.dims()[0];
  Position shifted = position;
  std::optional<Element> result;
  for (const Instruction* part : op.operands) {
    const Element element = at_any(*part, shifted);
    result = result
                 ? kernel::select(is_within(shifted[dim], part->shape.dim(dim)), element, *result)
                 : element;
    shifted[dim] = shifted[dim] - part->shape.dim(dim);
  }
  return *result;
}

Value Elements::index_at(const Instruction& op, const Position& position) {
  const Value value = value_at(op, position);
  if (value.scalar() == Scalar::u64) return cast(min(value, INT64_MAX), Scalar::i64);
  const bool small = value.lanes() > 1 && (op.type().bits < 32 || op.type() == S32);
  return cast(value, small ? Scalar::i32 : Scalar::i64);
}

Index Elements::clamped_start(const Instruction& starts, const Position& position, int64_t size,
                              int64_t extent) {
  const Value start = index_at(starts, position);
  const int64_t last = extent - size;
  const ElementType type = starts.type();
  if (!type.is_signed && type.bits < 32 && std::cmp_less_equal(low_bits(type.bits), last))
    return e_.atoms.variable(start, {0, last});
  const int64_t limit = start.scalar() == Scalar::i32 ? std::min<int64_t>(last, INT32_MAX) : last;
  const int64_t factor = std::gcd(index_factor(starts), limit);
  const Value units = min(max(start, 0), limit) >> std::countr_zero<uint64_t>(factor);
  return e_.atoms.variable(units, {0, last / factor}) * factor;
}

Position Elements::gathered_position(const Instruction& op, const Position& position) {
  const auto& dims = op.attrs<IndexingAttrs>();
  const Shape& source = op.operand(0)->shape;
  const Instruction& indices = *op.operand(1);
  const Position batch = pick(position, other_dims(op.shape.rank(), dims.window_dims));
  const auto in_indices = [&](int64_t component) {
    return index_position(batch, indices, dims.index_vector_dim, component);
  };

  Position result(source.rank());
  const Dims windowed =
      other_dims(source.rank(), joined(dims.collapsed_dims, dims.operand_batching_dims));
  for (size_t i = 0; i < windowed.size(); ++i) result[windowed[i]] = position[dims.window_dims[i]];
  for (size_t i = 0; i < dims.operand_batching_dims.size(); ++i) {
    result[dims.operand_batching_dims[i]] = in_indices(0)[dims.indices_batching_dims[i]];
  }
  for (int64_t i = 0; i < std::ssize(dims.index_map); ++i) {
    const int64_t dim = dims.index_map[i];
    result[dim] =
        result[dim] + clamped_start(indices, in_indices(i),
                                    std::max<int64_t>(dims.slice_sizes[dim], 1), source.dim(dim));
  }
  return result;
}

// Where a data movement op reads its first operand.
Position Elements::source_position(const Instruction& op, Position position) {
  const Dims& source = op.operand(0)->shape.dims();
  if (op.is(Op::reshape)) return reshape(position, op.shape.dims(), source);
  if (op.is(Op::gather)) return gathered_position(op, position);
  Position result(source.size());
  for (int64_t dim = 0; dim < std::ssize(source); ++dim) {
    if (op.is(Op::broadcast)) {
      if (source[dim] > 1) result[dim] = position[op.dims()[dim]];
    } else if (op.is(Op::transpose)) {
      result[op.dims()[dim]] = position[dim];
    } else if (op.is(Op::reverse)) {
      result[dim] =
          contains(op.dims(), dim) ? Index(source[dim] - 1) - position[dim] : position[dim];
    } else if (op.is(Op::slice)) {
      result[dim] =
          position[dim] * op.attrs<SliceAttrs>().strides[dim] + op.attrs<SliceAttrs>().starts[dim];
    } else if (op.is(Op::dynamic_slice)) {
      result[dim] =
          position[dim] + clamped_start(*op.operand(dim + 1), {}, op.shape.dim(dim), source[dim]);
    } else {
      throw InternalError(op.location, "{} reached a kernel", op.op);
    }
  }
  return result;
}

}  // namespace ulpine
