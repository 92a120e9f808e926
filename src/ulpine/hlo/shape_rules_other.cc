// Shape rules for control flow, collectives, sorting, random numbers and linear algebra.
#include <algorithm>

#include "ulpine/hlo/shape_rules.h"

namespace ulpine::shape_rules {
namespace {

// A batch of square matrices.
const Shape& square_matrices(const Check& check) {
  const Shape& shape = check.array(0);
  check.require(shape.type().is_float() || shape.type().is_complex(), "is not defined on {}",
                shape.type());
  check.require(shape.rank() >= 2 && shape.dims().back() == shape.dim(shape.rank() - 2),
                "{} does not hold square matrices", shape);
  return shape;
}

void check_distinct_devices(const Check& check, Dims devices) {
  std::ranges::sort(devices);
  check.require(devices.empty() || devices[0] >= 0, "a device number is negative");
  check.require(std::ranges::adjacent_find(devices) == devices.end(), "a device is named twice");
}

void check_device_groups(const Check& check) {
  const std::vector<Dims>& groups = check.attrs<CollectiveAttrs>().groups;
  Dims members, targets;
  for (const Dims& group : groups) {
    check.require(!group.empty(), "a group of devices is empty");
    if (check.op().is(Op::collective_permute)) {
      check.length("a source and target", group.size(), 2);
      members.push_back(group[0]);
      targets.push_back(group[1]);
    } else {
      members.insert(members.end(), group.begin(), group.end());
    }
  }
  check_distinct_devices(check, std::move(members));
  check_distinct_devices(check, std::move(targets));
}

// The number of devices in a group depends on how the program is run, so the declared shape gives
// the size along the gathered or scattered dimension.
Shape gathered_or_scattered(const Check& check, int64_t i) {
  const Shape& declared = check.declared();
  const Shape& result = i < std::ssize(declared.elements()) ? declared.elements()[i] : declared;
  const Shape& operand = check.operand(i);
  const int64_t dim = check.only_dim(check.attrs<CollectiveAttrs>().dims, operand.rank());
  check.require(result.rank() == operand.rank(), "the ranks of {} and {} differ", operand, result);
  int64_t part = operand.dim(dim), whole = result.dim(dim);
  if (check.op().is(Op::reduce_scatter)) std::swap(part, whole);
  check.require(part == 0 ? whole == 0 : whole > 0 && whole % part == 0,
                "cannot split a size of {} into parts of {}", whole, part);
  Dims sizes = operand.dims();
  sizes[dim] = result.dim(dim);
  return operand.with_dims(std::move(sizes));
}

Shape all_to_all(const Check& check, std::vector<Shape> shapes) {
  const auto& attrs = check.attrs<CollectiveAttrs>();
  int64_t parts = check.count();
  if (!attrs.dims.empty()) {
    check.length("operands", shapes.size(), 1);
    parts = shapes[0].dim(check.only_dim(attrs.dims, shapes[0].rank()));
  }
  for (const Dims& group : attrs.groups) {
    const int64_t devices = std::ssize(group);
    check.require(attrs.dims.empty() ? parts == devices : parts % devices == 0,
                  "cannot share {} parts among {} devices", parts, devices);
  }
  if (!attrs.dims.empty()) return shapes[0];
  for (int64_t i = 1; i < check.count(); ++i) check.matches(i, shapes[0]);
  return Shape::tuple(std::move(shapes));
}

}  // namespace

Shape batch_norm(const Check& check) {
  const Shape& operand = check.array(0);
  const int64_t feature_dim = check.attrs<BatchNormAttrs>().feature_index;
  check.require(operand.type().is_float(), "is not defined on {}", operand.type());
  check.dim_in_range("feature_index", feature_dim, operand.rank());
  const Shape per_feature = operand.with_dims({operand.dim(feature_dim)});
  for (int64_t i = 1; i < check.count(); ++i) {
    check.matches(i, check.op().is(Op::batch_norm_grad) && i == 4 ? operand : per_feature);
  }
  if (check.op().is(Op::batch_norm_inference)) return operand;
  return Shape::tuple({operand, per_feature, per_feature});
}

Shape cholesky(const Check& check) { return square_matrices(check); }

Shape collective(const Check& check) {
  const Instruction& op = check.op();
  check_device_groups(check);
  std::vector<Shape> shapes;
  for (int64_t i = 0; i < std::max<int64_t>(check.count(), 1); ++i) {
    shapes.push_back(check.array(i));
    if (!op.called.empty()) check.combiner(0, {shapes[i]});
    if (op.is(Op::all_gather) || op.is(Op::reduce_scatter)) {
      shapes[i] = gathered_or_scattered(check, i);
    }
  }
  if (op.is(Op::all_to_all)) return all_to_all(check, std::move(shapes));
  return one_or_tuple(std::move(shapes));
}

Shape conditional(const Check& check) {
  const Shape& selector = check.array(0);
  const int64_t branches = check.count() - 1;
  check.require(selector.rank() == 0 && (selector.type() == S32 || selector.type() == PRED),
                "the selector must be pred[] or s32[], not {}", selector);
  check.require(selector.type() == PRED ? branches == 2 : branches > 0,
                "cannot choose among {} branches by {}", branches, selector);
  const Shape& result = check.callee(0, {check.operand(1)});
  for (int64_t i = 1; i < branches; ++i) check.callee(i, {check.operand(i + 1)}, result);
  return result;
}

Shape fft(const Check& check) {
  const Shape& operand = check.array(0);
  const auto& [kind, lengths] = check.attrs<FftAttrs>();
  const ElementType type = operand.type();
  check.require(kind == FftKind::rfft ? type == F32 || type == F64 : type.is_complex(),
                "this kind is not defined on {}", type);
  check.require(
      !lengths.empty() && std::ssize(lengths) <= operand.rank() && std::ranges::min(lengths) >= 0,
      "fft_length {} does not suit {}", Listed{lengths}, operand);
  const Dims batch(operand.dims().begin(), operand.dims().end() - std::ssize(lengths));
  const Dims signal = joined(batch, lengths);
  // A real signal's spectrum is symmetric, so only half of it is held.
  Dims half = signal;
  if (half.back() > 0) half.back() = half.back() / 2 + 1;
  check.require(operand.dims() == (kind == FftKind::irfft ? half : signal),
                "fft_length {} does not suit {}", Listed{lengths}, operand);
  if (kind == FftKind::rfft) return {complex_type(type), half};
  return {kind == FftKind::irfft ? type.component() : type, signal};
}

Shape map(const Check& check) {
  const Shape& result = check.callee(0, scalars_of(check.equal_arrays(check.count())));
  check.require(result.is_array() && result.rank() == 0, "{} must return a scalar, not {}",
                check.op().called[0]->name, result);
  return check.operand(0).with_type(result.type());
}

Shape rng(const Check& check) {
  const ElementType type = check.declared_array().type();
  check.scalar(0, type);
  check.scalar(1, type);
  return check.declared();
}

Shape rng_bit_generator(const Check& check) {
  const std::vector<Shape>& parts = check.declared().elements();
  const Shape& state = check.array(0);
  check.require(state.type().is_integer(), "the state must be integers, not {}", state);
  check.require(parts.size() == 2 && parts[1].is_array(),
                "the result must be the state and an array, not {}", check.declared());
  return Shape::tuple({state, parts[1]});
}

Shape sort(const Check& check) {
  std::vector<Shape> arrays = check.equal_arrays(check.count());
  check.dim_in_range("dimensions", check.attrs<SortAttrs>().dim, arrays[0].rank());
  std::vector<Shape> pairs;
  for (const Shape& scalar : scalars_of(arrays)) pairs.insert(pairs.end(), 2, scalar);
  check.callee(0, pairs, Shape(PRED, {}));
  return one_or_tuple(std::move(arrays));
}

Shape topk(const Check& check) {
  const Shape& operand = check.array(0);
  const int64_t k = check.attrs<TopKAttrs>().k;
  check.require(!operand.type().is_complex(), "is not defined on {}", operand.type());
  check.require(operand.rank() > 0 && k >= 0 && k <= operand.dims().back(),
                "cannot take {} from each row of {}", k, operand);
  Dims sizes = operand.dims();
  sizes.back() = k;
  return Shape::tuple({operand.with_dims(sizes), Shape(S32, sizes)});
}

Shape triangular_solve(const Check& check) {
  const Shape &a = square_matrices(check), &b = check.array(1);
  const int64_t free_dim = a.rank() - (check.attrs<TriangularAttrs>().left_side ? 1 : 2);
  Dims sizes = a.dims();
  if (b.rank() == a.rank()) sizes[free_dim] = b.dim(free_dim);
  check.matches(1, a.with_dims(std::move(sizes)));
  return b;
}

Shape while_loop(const Check& check) {
  const std::vector<Shape> state = check.operand_shapes();
  check.callee(0, state, Shape(PRED, {}));
  check.callee(1, state, state[0]);
  return state[0];
}

}  // namespace ulpine::shape_rules
