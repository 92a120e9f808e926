#include "ulpine/schedule/index.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace ulpine {
namespace {

using kernel::Scalar;
using kernel::Value;

// The quotient, if it is the same throughout the range.
std::optional<int64_t> only_quotient(Range range, int64_t divisor) {
  const int64_t quotient = floor_div(range.low, divisor);
  if (quotient != floor_div(range.high, divisor)) return std::nullopt;
  return quotient;
}

Value quotient_value(const Atom& atom, kernel::Builder& builder) {
  const auto divisor = static_cast<uint64_t>(atom.divisor);
  if (std::has_single_bit(divisor))
    return atom.dividend.value(builder) >> std::countr_zero(divisor);
  // Unsigned division is quicker, and rounds down.
  const int64_t least = std::min<int64_t>(atom.range.low, 0);
  const Value dividend = (atom.dividend - least * atom.divisor).value(builder);
  const Scalar as_unsigned = kernel::integer_scalar(bits_of(dividend.scalar()), false);
  return cast(cast(dividend, as_unsigned) / divisor, dividend.scalar()) + least;
}

}  // namespace

std::strong_ordering Index::Term::operator<=>(const Term& other) const {
  return std::pair(atom->number, factor) <=> std::pair(other.atom->number, other.factor);
}

template <typename Predicate>
Index Index::terms_where(Predicate keep) const {
  Index result;
  std::ranges::copy_if(terms_, std::back_inserter(result.terms_), keep);
  return result;
}

Range Index::range() const {
  Range range = {constant_, constant_};
  for (const auto& [atom, factor] : terms_) {
    range.low += factor * (factor > 0 ? atom->range.low : atom->range.high);
    range.high += factor * (factor > 0 ? atom->range.high : atom->range.low);
  }
  return range;
}

Index Index::uniform() const {
  return terms_where([](const Term& term) { return !term.atom->varies; }) + constant_;
}

Index Index::varying() const {
  return terms_where([](const Term& term) { return term.atom->varies; });
}

bool Index::varies() const {
  return std::ranges::any_of(terms_, [](const Term& term) { return term.atom->varies; });
}

std::optional<int64_t> Index::in_lane(int lane) const {
  int64_t sum = constant_;
  for (const auto& [atom, factor] : terms_) {
    if (atom->is_lane) {
      sum += factor * lane;
      continue;
    }
    const auto dividend = atom->value.defined() ? std::nullopt : atom->dividend.in_lane(lane);
    if (!dividend) return std::nullopt;
    sum += factor * floor_div(*dividend, atom->divisor);
  }
  return sum;
}

int64_t Index::step() const {
  int64_t step = 0;
  for (const Term& term : terms_) step = std::gcd(step, term.factor);
  return step;
}

int64_t Index::factor_of(const Index& variable) const {
  if (variable.terms_.empty()) return 0;
  const auto found = std::ranges::find(terms_, variable.terms_[0].atom, &Term::atom);
  return found == terms_.end() ? 0 : found->factor;
}

bool Index::is_inside(Value counter) const {
  return std::ranges::any_of(terms_, [&](const Term& term) {
    const Atom& atom = *term.atom;
    return atom.value.defined() ? counter.builder().is_inside(atom.value, counter)
                                : atom.dividend.is_inside(counter);
  });
}

Value Index::value(kernel::Builder& builder) const {
  // Older atoms belong to outer loops as a rule, so adding them first lets partial sums be hoisted.
  // A sum may wrap on the way, as long as the whole fits.
  const auto sum = [&](const Index& part, Value total) {
    for (const auto& [atom, factor] : part.terms_) {
      const Value term = atom->value.defined() ? atom->value : quotient_value(*atom, builder);
      total = total + cast(term, total.scalar()) * factor;
    }
    return total + part.constant_;
  };
  const Value scalar = sum(uniform(), builder.index(0));
  if (!varies()) return scalar;
  const bool small = range().low >= INT32_MIN && range().high <= INT32_MAX;
  const Scalar type = small ? Scalar::i32 : Scalar::i64;
  return sum(varying(), builder.constant(type, 0)) + cast(scalar, type);
}

Index operator+(const Index& a, const Index& b) {
  Index sum = a.constant_ + b.constant_;
  sum.terms_.reserve(a.terms_.size() + b.terms_.size());
  auto other = b.terms_.begin();
  for (Index::Term term : a.terms_) {
    while (other != b.terms_.end() && other->atom->number < term.atom->number)
      sum.terms_.push_back(*other++);
    if (other != b.terms_.end() && other->atom == term.atom) term.factor += other++->factor;
    if (term.factor != 0) sum.terms_.push_back(term);
  }
  sum.terms_.insert(sum.terms_.end(), other, b.terms_.end());
  return sum;
}

Index operator*(Index a, int64_t factor) {
  if (factor == 0) return 0;
  for (Index::Term& term : a.terms_) term.factor *= factor;
  a.constant_ *= factor;
  return a;
}

Index operator/(const Index& a, int64_t divisor) {
  // With a = n * whole + rest, this is `whole`.
  const auto whole_part = [](const Index& x, int64_t n) {
    Index whole = x.terms_where([&](const Index::Term& term) { return term.factor % n == 0; });
    for (Index::Term& term : whole.terms_) term.factor /= n;
    return whole;
  };
  const Index whole = whole_part(a, divisor) + floor_div(a.constant_, divisor);
  const Index rest = a - whole * divisor;
  if (const auto only = only_quotient(rest.range(), divisor)) return whole + *only;

  // (n * x + y) / (n * m) is (x + y / n) / m, which drops y if y / n is constant. This is how the
  // lane number leaves the index of a scale that a block of elements shares.
  std::vector<Index::Term> by_size = rest.terms_;
  std::ranges::sort(by_size, std::greater(),
                    [](const Index::Term& term) { return std::abs(term.factor); });
  int64_t n = divisor;
  for (const Index::Term& term : by_size) {
    n = std::gcd(n, term.factor);
    if (n == 1) break;
    const Index x = whole_part(rest, n);
    if (const auto only = only_quotient((rest - x * n).range(), n))
      return whole + (x + *only) / (divisor / n);
  }

  const auto& [atom, factor] = rest.terms_[0];
  if (rest.terms_.size() == 1 && factor == 1 && atom->divisor != 0) {
    return whole + (atom->dividend + rest.constant_ * atom->divisor) / (atom->divisor * divisor);
  }
  return whole + atom->owner->quotient(rest, divisor);
}

Index Atoms::intern(const Index& key, int64_t tag, Atom atom) {
  const Atom*& known = known_[{tag, key}];
  if (known == nullptr) {
    atom.owner = this;
    atom.number = atoms_.size();
    known = &atoms_.emplace_back(std::move(atom));
  }
  return Index(known);
}

Index Atoms::variable(Value value, Range range) {
  if (range.low == range.high) return range.low;
  if (const auto bits = value.constant_bits(); bits && value.scalar() == Scalar::i64)
    return static_cast<int64_t>(*bits);
  // A counter may be given a narrower range in one branch than in another.
  return intern(range.high, -value.id() - 1,
                {.range = range, .value = value, .varies = value.lanes() > 1});
}

Index Atoms::lane(Lanes lanes) {
  if (lanes.count == 1) return 0;
  const Value numbers = builder_.iota({Scalar::i32, lanes.width});
  return intern(lanes.width * 1024 + lanes.count, 0,
                {.range = {0, lanes.count - 1}, .value = numbers, .is_lane = true, .varies = true});
}

Index Atoms::quotient(const Index& dividend, int64_t divisor) {
  const Range range = dividend.range();
  return intern(dividend, divisor,
                {.range = {floor_div(range.low, divisor), floor_div(range.high, divisor)},
                 .varies = dividend.varies(),
                 .dividend = dividend,
                 .divisor = divisor});
}

Index flatten(const Position& position, const Dims& sizes) {
  Index index;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] > 1) index = index * sizes[dim] + position[dim];
  }
  return index;
}

Position unflatten(const Index& index, const Dims& sizes) {
  Position position(sizes.size());
  int64_t stride = product(sizes);
  Index outer;
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (sizes[dim] == 1) continue;
    stride /= sizes[dim];
    const Index through = index / stride;
    position[dim] = through - outer * sizes[dim];
    outer = through;
  }
  return position;
}

// Each run of dimensions that has the same size on both sides is mapped by itself, so an index
// never mixes with one that it has nothing to do with.
Position reshape(const Position& position, const Dims& from, const Dims& to) {
  Position result;
  size_t i = 0;
  while (result.size() < to.size()) {
    Dims run = {to[result.size()]};
    Index index;
    for (int64_t size = 1; size != product(run);) {
      if (size > product(run)) {
        run.push_back(to[result.size() + run.size()]);
      } else {
        if (from[i] > 1) index = index * from[i] + position[i];
        size *= from[i++];
      }
    }
    result = joined(std::move(result), unflatten(index, run));
  }
  return result;
}

}  // namespace ulpine
