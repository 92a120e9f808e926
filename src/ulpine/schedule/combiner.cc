#include "ulpine/schedule/combiner.h"

#include <algorithm>

#include "ulpine/hlo/combiner.h"
#include "ulpine/passes/fusion/loop_nest.h"
#include "ulpine/schedule/elements.h"
#include "ulpine/schedule/vector_loops.h"

namespace ulpine {
namespace {

using kernel::Scalar;
using kernel::Value;

Value identity_of(Op op, Value initial) {
  kernel::Builder& b = initial.builder();
  if (op == Op::multiply) return b.constant(initial.scalar(), 1);
  if (op == Op::add && is_float(initial.scalar())) return b.constant(initial.scalar(), -0.0);
  if (op == Op::add || op == Op::xor_) return b.constant(initial.scalar(), 0);
  return initial;
}

Value multiply_add(Value a, Value b, Value total) {
  if (total.scalar() == Scalar::boolean) return total | (a & b);
  return is_float(total.scalar()) && total.builder().machine().has_fma ? fma(a, b, total)
                                                                       : total + a * b;
}

// Flips the magnitude of negative floats, so that their bits are in order. It is its own inverse.
Value flip_negative(Value bits) {
  const int width = bits_of(bits.scalar());
  return bits ^ ((bits >> (width - 1)) & low_bits(width - 1));
}

// What moves the NaNs at one end of that order past those at the other, by wrapping.
int64_t nan_rotation(Op extreme, Scalar scalar) {
  const auto nans = static_cast<int64_t>(low_bits(bits_of(scalar) == 32 ? 23 : 52));
  return extreme == Op::maximum ? -nans : nans;
}

}  // namespace

Combiner::Combiner(Stage& stage) {
  const Instruction& hero = *stage.hero;
  if (is_contraction(hero)) {
    empty_ = {stage.emitter.builder.constant(kernel::value_scalar(hero.type()), 0)};
    return;
  }
  computation_ = hero.called[0];
  const int64_t count = std::ssize(hero.operands) / 2;
  Elements elements(stage, {});
  for (int64_t i = 0; i < count; ++i) {
    initial_.push_back(elements.value_at(*hero.operand(count + i), {}));
    if (const auto op = combining_op(*computation_, i))
      empty_.push_back(identity_of(*op, initial_[i]));
  }
  starts_at_identity_ = std::ssize(empty_) == count;
  if (!starts_at_identity_) {
    empty_ = initial_;
    any_order_ = hero.is(Op::reduce) && count > 1 && only_selects(*computation_);
  }

  // One integer instruction then does the work of the several that NaNs and signed zeros take.
  const std::optional<Op> op = combining_op(*computation_);
  if ((op == Op::maximum || op == Op::minimum) && is_float(initial_[0].scalar())) {
    extreme_ = op;
    terms_have_sign_ = !hero.operand(0)->is(Op::abs);
    empty_ = {to_key(initial_[0], true)};
  }
}

Value Combiner::to_key(Value x, bool has_sign) const {
  const Value bits = bitcast(x, kernel::integer_scalar(bits_of(x.scalar()), true));
  return (has_sign ? flip_negative(bits) : bits) + nan_rotation(*extreme_, x.scalar());
}

Value Combiner::from_key(Value key) const {
  return bitcast(flip_negative(key - nan_rotation(*extreme_, key.scalar())), initial_[0].scalar());
}

Values Combiner::add(const Values& total, const Values& terms) const {
  if (computation_ == nullptr) return {multiply_add(terms[0], terms[1], total[0])};
  return merge(total, extreme_ ? Values{to_key(terms[0], terms_have_sign_)} : terms);
}

Values Combiner::merge(const Values& a, const Values& b) const {
  if (computation_ == nullptr)
    return {a[0].scalar() == Scalar::boolean ? a[0] | b[0] : a[0] + b[0]};
  if (extreme_) return {extreme_ == Op::maximum ? max(a[0], b[0]) : min(a[0], b[0])};
  const int lanes = std::max(a[0].lanes(), b[0].lanes());
  return each(kernel::apply_computation(*computation_, joined(a, b)),
              [&](Value part) { return splat(part, std::max(lanes, part.lanes())); });
}

Values Combiner::result(const Values& total) const {
  if (extreme_) return {from_key(total[0])};
  return starts_at_identity_ ? merge(initial_, total) : total;
}

Accumulator::Accumulator(const Values& total, int lanes) : lanes_(lanes) {
  for (const Value part : total) parts_.emplace_back(splat(part, lanes));
}

Values Accumulator::get() const {
  Values total;
  for (const kernel::Variable& part : parts_) total.push_back(part.get());
  return total;
}

void Accumulator::update(const std::function<Values(const Values&)>& change, Lanes lanes) const {
  const Values old = get();
  const Values changed =
      change(each(old, [&](Value part) { return slice_lanes(part, 0, lanes.width); }));
  const Value in_use = old[0].builder().iota({Scalar::i32, lanes_}) < lanes.count;
  for (size_t i = 0; i < parts_.size(); ++i)
    parts_[i].set(select(in_use, slice_lanes(changed[i], 0, lanes_), old[i]));
}

TotalArray::TotalArray(Emitter& e, const Combiner& combiner, int64_t size,
                       const std::function<Value(int64_t)>& pointer)
    : e_(&e) {
  for (const Value part : combiner.empty_total()) {
    const int64_t bytes = size * ceil_div(bits_of(part.scalar()), 8);
    parts_.push_back(
        array_of(part.scalar(), size, pointer ? pointer(bytes) : e.builder.scratch(bytes)));
  }
}

Values TotalArray::load(const Index& index, Lanes lanes) const {
  Values total;
  for (const Array& part : parts_)
    total.push_back(splat(load_value(*e_, part, index, lanes), lanes.width));
  return total;
}

void TotalArray::store(const Index& index, Lanes lanes, const Values& total) const {
  for (size_t i = 0; i < parts_.size(); ++i) store_value(*e_, parts_[i], index, lanes, total[i]);
}

void TotalArray::fill(const Values& total, int lanes) const {
  for_each_vector(*e_, {parts_[0].size}, {lanes}, Work::serial(*e_),
                  [&](const Position& at, Lanes vector) { store(at[0], vector, total); });
}

}  // namespace ulpine
