#include "ulpine/audit/probe.h"

#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "ulpine/array/typed.h"
#include "ulpine/passes/helpers.h"

namespace ulpine::audit {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

// A record's figures. Across runs of the op the first ones add up, and the rest keep their maximum.
enum Figure : uint8_t {
  kCount,
  kOverflows,
  kUnderflows,
  kNewNans,
  kUpdates,
  kLostUpdates,
  kOwnSquares,
  kTotalErrorSquares,
  kIdealSquares,
  kOwnErrorSquares,
  kMax,
  kMinusMin,
  kMinusMinMagnitude,
  kMinusFirstBreak,  // The clock at the first overflow or new NaN.
  kMinusFirstLoss,   // The clock at the first underflow or lost update.
  kFigureCount,
};

using Figures = std::array<std::optional<Expr>, kFigureCount>;

// Several sums and maxima over arrays of one shape, in one pass.
class Tally {
 public:
  explicit Tally(Combiners& combiners) : combiners_(&combiners) {}

  void sum(Figure figure, Expr terms) { parts_.push_back({figure, Op::add, terms}); }
  void peak(Figure figure, Expr terms) { parts_.push_back({figure, Op::maximum, terms}); }
  void count(Figure figure, Expr holds) {
    sum(figure, holds.to(holds.shape().size() > std::numeric_limits<int32_t>::max() ? S64 : S32));
  }

  // Adds each total, as an f64, to its figure.
  void finish(Figures& figures) const {
    if (parts_.empty()) return;
    Builder& b = parts_[0].terms.builder();
    Instructions terms, initial;
    for (const Part& part : parts_) {
      terms.push_back(part.terms.op());
      initial.push_back(b.scalar(part.terms.type(), part.op == Op::add ? 0 : -kUnbounded));
    }
    const DimsAttrs all = {dims_between(0, terms[0]->shape.rank())};
    const Instructions totals =
        elements_of(b, b.add(Op::reduce, joined(terms, initial), all, {combiner(b.module())}));
    for (size_t i = 0; i < parts_.size(); ++i) {
      std::optional<Expr>& figure = figures[parts_[i].figure];
      const Expr total = Expr(b, totals[i]).to(F64);
      figure = figure ? *figure + total : total;
    }
  }

 private:
  struct Part {
    Figure figure;
    Op op;
    Expr terms;
  };

  Computation* combiner(Module& module) const {
    std::string key;
    for (const Part& part : parts_) key += fmt::format("{} {} ", part.op, part.terms.type());
    Computation*& shared = (*combiners_)[key];
    if (shared == nullptr) shared = build_combiner(module);
    return shared;
  }

  Computation* build_combiner(Module& module) const {
    std::vector<Shape> scalars;
    for (const Part& part : parts_) scalars.emplace_back(part.terms.type(), Dims{});
    const auto combine = [&](Builder& b, const Instructions& x) {
      Instructions results;
      for (size_t i = 0; i < parts_.size(); ++i) {
        results.push_back(b.binary(parts_[i].op, x[i], x[parts_.size() + i]));
      }
      return tuple_unless_single(b, results);
    };
    return build_computation(module, "tally", joined(scalars, scalars), combine);
  }

  Combiners* combiners_;
  std::vector<Part> parts_;
};

Expr in_machine_type(Expr x) { return x.to(compute_type(x.type())); }
Expr nowhere(Expr x) { return {x.builder(), x.builder().full(x.shape().with_type(PRED), 0)}; }

// Whether finite values round past the largest of a format. Under a scale they saturate by design.
Expr overflows(Expr x, const std::optional<BlockFormat>& format) {
  if (!format || format->scale) return nowhere(x);
  const ElementType type = format->element;
  const int step = type.is_float() ? type.max_exponent() - type.mantissa_bits : 0;
  const double halfway = type.max_finite() + std::ldexp(0.5, step);
  const bool tie_stays = type.is_float() && type.max_finite_code() % 2 == 0;
  return is_finite(x) & (tie_stays ? abs(x) > halfway : abs(x) >= halfway);
}

// Whether values other than zero round to it. `rounded` is needed only under a scale.
Expr underflows(Expr x, Expr rounded, const std::optional<BlockFormat>& format) {
  if (!format) return nowhere(x);
  if (format->scale) return unequal(x, 0) & equal(rounded, 0);
  return unequal(x, 0) &
         (abs(x) <= (format->element.is_float() ? format->element.min_positive() : 1) / 2);
}

// The squares are f64, since those of a gradient may be too small for f32.
void tally_error(Tally& tally, Figure squares, Figure error_squares, Expr right, Expr low) {
  const Expr finite = is_finite(right), zero = right.like(0);
  const auto square = [&](Expr x) {
    const Expr wide = select(finite, x, zero).to(F64);
    return wide * wide;
  };
  tally.sum(squares, square(right));
  tally.sum(error_squares, square(low - right));
}

class Probe {
 public:
  Probe(const Instruction& op, const FormattedOp& formatted, const Observation& seen,
        Combiners& combiners)
      : op_(op),
        formatted_(formatted),
        seen_(seen),
        own_(in_machine_type(seen.own)),
        ideal_(in_machine_type(seen.ideal)),
        low_(in_machine_type(seen.low)),
        combiners_(combiners),
        tally_(combiners) {}

  Expr figures(Expr clock) {
    const Expr finite = is_finite(own_), nothing = own_.like(-kUnbounded);
    tally_.peak(kMax, select(finite, own_, nothing));
    tally_.peak(kMinusMin, select(finite, -own_, nothing));
    tally_.peak(kMinusMinMagnitude, select(finite & unequal(own_, 0), -abs(own_), nothing));
    tally_error(tally_, kOwnSquares, kTotalErrorSquares, own_, low_);
    if (formatted_.changes()) tally_error(tally_, kIdealSquares, kOwnErrorSquares, ideal_, low_);
    if (!seen_.weights.empty()) tally_updates();
    is_elementwise(op_.op) ? tally_elementwise_events() : tally_events_apart();

    const Expr zero = clock.like(0), never = clock.like(-kUnbounded);
    const auto figure = [&](int i) { return figures_[i].value_or(zero); };
    const auto minus_clock_if = [&](Expr count) { return select(count > zero, -clock, never); };
    figures_[kCount] = clock.like(static_cast<double>(own_.shape().size()));
    figures_[kMinusFirstBreak] = minus_clock_if(figure(kOverflows) + figure(kNewNans));
    figures_[kMinusFirstLoss] = minus_clock_if(figure(kUnderflows) + figure(kLostUpdates));
    Instructions parts;
    for (int i = 0; i < kFigureCount; ++i) parts.push_back(figure(i).reshape({1}).op());
    return {clock.builder(), clock.builder().concatenate(parts, 0)};
  }

 private:
  struct Events {
    Expr overflow, underflow;
  };

  Events events_of(Expr x, Expr rounded) const {
    const std::optional<BlockFormat> format = formatted_.format_of(x.type());
    const Expr wide = in_machine_type(x);
    return {overflows(wide, format), underflows(wide, in_machine_type(rounded), format)};
  }

  // Nothing can happen to an operand that is already in the format.
  std::optional<Events> events_of_operand(int64_t i) const {
    const Expr x = seen_.operands[i];
    const std::optional<BlockFormat> format = formatted_.format_of(x.type());
    if (!format) return std::nullopt;
    if (format->scale) return events_of(x, formatted_.rounded_operand(x, i));
    const bool is_widened =
        x.op()->is(Op::convert) && x.op()->operand(0)->type() == format->element;
    return is_widened ? std::nullopt : std::optional(events_of(x, x));
  }

  // An element counts once, whether it was an operand or the result that left the range.
  void tally_elementwise_events() {
    auto [overflow, underflow] = events_of(seen_.ideal, seen_.low);
    Expr new_nan = is_nan(low_) & ~is_nan(own_);
    Expr new_infinity = equal(abs(low_), kUnbounded) & is_finite(own_);
    for (int64_t i = 0; i < std::ssize(seen_.operands); ++i) {
      if (!seen_.operands[i].type().is_float()) continue;
      const Expr operand = in_machine_type(seen_.operands[i]);
      if (const auto events = events_of_operand(i)) {
        overflow = overflow | events->overflow;
        underflow = underflow | events->underflow;
      }
      new_nan = new_nan & ~is_nan(operand);
      new_infinity = new_infinity & is_finite(operand);
    }
    tally_.count(kOverflows, overflow | new_infinity);
    tally_.count(kUnderflows, underflow);
    tally_.count(kNewNans, new_nan);
    tally_.finish(figures_);
  }

  // Any element of an operand may reach any of the result, so one NaN among them excuses all.
  void tally_events_apart() {
    for (int64_t i = 0; i < std::ssize(seen_.operands); ++i) {
      if (!seen_.operands[i].type().is_float()) continue;
      Tally tally(combiners_);
      if (const auto events = events_of_operand(i)) count_events(tally, *events);
      tally.count(kNewNans, is_nan(in_machine_type(seen_.operands[i])));
      tally.finish(figures_);
    }
    const std::optional<Expr> old_nans = std::exchange(figures_[kNewNans], std::nullopt);
    count_events(tally_, events_of(seen_.ideal, seen_.low));
    tally_.count(kNewNans, is_nan(low_) & ~is_nan(own_));
    tally_.finish(figures_);
    if (old_nans) figures_[kNewNans] = select(*old_nans > 0, 0, *figures_[kNewNans]);
  }

  static void count_events(Tally& tally, const Events& events) {
    tally.count(kOverflows, events.overflow);
    tally.count(kUnderflows, events.underflow);
  }

  // An update is lost if the op's own type would have changed the weight, and the format does not.
  void tally_updates() {
    Expr changed = ~nowhere(low_), kept = nowhere(low_);
    for (const int64_t i : seen_.weights) {
      const Expr weight = seen_.operands[i];
      changed = changed & unequal(ideal_, in_machine_type(weight));
      kept = kept | equal(low_, in_machine_type(formatted_.rounded_operand(weight, i)));
    }
    tally_.count(kUpdates, changed);
    tally_.count(kLostUpdates, changed & kept);
  }

  const Instruction& op_;
  const FormattedOp& formatted_;
  const Observation& seen_;
  Expr own_, ideal_, low_;
  Combiners& combiners_;
  Tally tally_;
  Figures figures_;
};

Expr is_summed_figure(Builder& b) { return Expr(b, b.iota({S32, {kFigureCount}}, 0)) < int{kMax}; }

Instruction* empty_exponents(Builder& b) { return b.full({S64, {kExponentBins}}, 0); }

// A histogram is made one element at a time, and a sample draws the same picture. A stride that
// shares no factor with the size visits every column.
Expr sample_of(Expr x) {
  constexpr int64_t kMostSamples = 4096;
  const int64_t size = x.shape().size();
  int64_t stride = ceil_div(size, kMostSamples);
  while (std::gcd(stride, size) != 1) ++stride;
  return {x.builder(), x.builder().slice(x.reshape({size}).op(), {0}, {size}, {stride})};
}

Instruction* add_exponents(Instruction* histogram, Expr x) {
  Builder& b = x.builder();
  const Expr sample = sample_of(x).to(F32);
  const Expr field = abs(sample).bitcast(S32) >> F32.mantissa_bits;
  const Expr bins = select(equal(sample, 0), 0, max(field, 1));
  const IndexingAttrs each = {.collapsed_dims = {0}, .index_map = {0}, .index_vector_dim = 1};
  return b.add(Op::scatter, {histogram, bins.op(), b.full(bins.shape().with_type(S64), 1)}, each,
               {b.scalar_computation(Op::add, S64)});
}

double relative_error(double squares, double error_squares) {
  const double error = error_squares == 0 ? 0 : std::sqrt(error_squares / squares);
  return std::isnan(error) ? kUnbounded : error;
}

// Underflows are harmless while they cost about what rounding does, as in the tail of a softmax.
double tolerated_error(const BlockFormat& format) {
  const ElementType type = format.element;
  return std::max(0.1, type.is_float() ? std::ldexp(1, -type.mantissa_bits) : 0.5);
}

std::optional<Fault> find_fault(const OpReport& op) {
  if (op.overflows > 0) return Fault::overflow;
  if (op.new_nans > 0) return Fault::new_nan;
  if (op.underflows > 0 && op.own_error > tolerated_error(op.format)) return Fault::underflow;
  if (2 * op.lost_updates > op.updates) return Fault::lost_update;
  return std::nullopt;
}

}  // namespace

Record empty_record(Builder& b) {
  const Expr zeros(b, b.full({F64, {kFigureCount}}, 0));
  return {select(is_summed_figure(b), zeros, -kUnbounded).op(), empty_exponents(b)};
}

Record observe(const Record& record, const Instruction& op, const FormattedOp& formatted,
               const Observation& seen, Expr clock, Combiners& combiners) {
  Builder& b = clock.builder();
  const Expr now = Probe(op, formatted, seen, combiners).figures(clock);
  if (record.figures == nullptr) return {now.op(), add_exponents(empty_exponents(b), seen.own)};
  const Expr before(b, record.figures);
  return {select(is_summed_figure(b), before + now, max(before, now)).op(),
          add_exponents(record.exponents, seen.own)};
}

Instruction* measure_error(Expr own, Expr low, Combiners& combiners) {
  Tally tally(combiners);
  Figures figures;
  tally_error(tally, kOwnSquares, kTotalErrorSquares, in_machine_type(own), in_machine_type(low));
  tally.finish(figures);
  return own.builder().concatenate(
      {figures[kOwnSquares]->reshape({1}).op(), figures[kTotalErrorSquares]->reshape({1}).op()}, 0);
}

double read_error(const Literal& measured) {
  const std::span squares = span_of<const double>(measured);
  return relative_error(squares[0], squares[1]);
}

double read_record(const Literal& figures, const Literal& exponents, OpReport& op) {
  const std::span figure = span_of<const double>(figures);
  const auto count = [&](Figure which) { return static_cast<int64_t>(figure[which]); };
  const auto peak = [&](Figure which) { return std::isinf(figure[which]) ? NAN : figure[which]; };
  op.count = count(kCount);
  op.min = 0 - peak(kMinusMin);
  op.max = peak(kMax);
  op.min_magnitude = -peak(kMinusMinMagnitude);
  op.exponents = to_vector<int64_t>(exponents);
  op.overflows = count(kOverflows);
  op.underflows = count(kUnderflows);
  op.new_nans = count(kNewNans);
  op.updates = count(kUpdates);
  op.lost_updates = count(kLostUpdates);
  op.own_error = relative_error(figure[kIdealSquares], figure[kOwnErrorSquares]);
  op.total_error = relative_error(figure[kOwnSquares], figure[kTotalErrorSquares]);
  op.fault = find_fault(op);
  return -figure[op.overflows + op.new_nans > 0 ? kMinusFirstBreak : kMinusFirstLoss];
}

}  // namespace ulpine::audit
