#include "ulpine/passes/sharding/choose.h"

#include <array>

namespace ulpine::spmd {
namespace {

// Whether the op can work on each term of an unreduced sum, and leave its result unreduced.
bool keeps_sums_apart(const Instruction& op, const std::vector<Tiling>& tilings) {
  constexpr std::array kLinear = {Op::add,       Op::subtract,  Op::negate, Op::reshape,
                                  Op::transpose, Op::broadcast, Op::slice,  Op::concatenate,
                                  Op::reverse,   Op::convert};
  if (enters_manual_region(op) || leaves_manual_region(op)) return true;
  const auto agrees = [&](const Tiling& it) { return it.unreduced == tilings[0].unreduced; };
  return std::ranges::count(kLinear, op.op) > 0 && std::ranges::all_of(tilings, agrees);
}

class SplitChooser {
 public:
  // No factor may be split along the axes of `taken`.
  SplitChooser(const Rule& rule, const std::vector<Tiling>& tilings, Split taken)
      : rule_(rule), taken_(std::move(taken)) {
    for (const Factor& factor : rule.factors) chosen_.push_back(factor.given);
    for (int64_t i = 0; i < std::ssize(tilings); ++i) offers_.push_back(rule.read(i, tilings[i]));
  }

  // A reduction that every operand has split alike moves only partial results. After that the
  // results lead, since they need no more work if they get their way.
  FactorSplits choose(bool may_follow_operands) && {
    const int64_t first_result = rule_.first_result;
    for (size_t factor = 0; factor < chosen_.size(); ++factor) {
      if (kind(factor) == Factor::Kind::reduced) offer(factor, agreed_split(factor));
    }
    for (int64_t i = first_result; i < std::ssize(offers_); ++i) offer_all(i, true);
    for (int64_t i = 0; i < first_result; ++i) offer_all(i, may_follow_operands);
    while (drop_unusable()) {
    }
    return std::move(chosen_);
  }

 private:
  Factor::Kind kind(size_t factor) const { return rule_.factors[factor].kind; }

  Split agreed_split(int64_t factor) const {
    const Split* agreed = nullptr;
    for (int64_t i = 0; i < rule_.first_result; ++i) {
      const auto has_factor = [&](const Dims& factors) { return contains(factors, factor); };
      if (std::ranges::none_of(rule_.arrays[i], has_factor)) continue;
      if (agreed != nullptr && *agreed != offers_[i][factor]) return {};
      agreed = &offers_[i][factor];
    }
    return agreed != nullptr ? *agreed : Split();
  }

  void offer_all(int64_t array, bool includes_parallel) {
    for (size_t factor = 0; factor < chosen_.size(); ++factor) {
      const bool is_parallel = kind(factor) == Factor::Kind::parallel && includes_parallel;
      if (is_parallel || kind(factor) == Factor::Kind::reduced) {
        offer(factor, offers_[array][factor]);
      }
    }
  }

  void offer(size_t factor, const Split& split) {
    if (split.is_whole() || !chosen_[factor].is_whole()) return;
    Split taken = taken_ * split;
    if (!taken.is_balanced()) return;
    taken_ = std::move(taken);
    chosen_[factor] = split;
  }

  // A minor factor can be split only under major ones that are split completely.
  bool drop_unusable() {
    bool dropped = false;
    for (const std::vector<Dims>& array : rule_.arrays) {
      for (const Dims& factors : array) {
        for (size_t i = 1; i < factors.size(); ++i) {
          if (chosen_[factors[i - 1]].count() == rule_.factors[factors[i - 1]].size) continue;
          dropped |= !std::exchange(chosen_[factors[i]], {}).is_whole();
        }
      }
    }
    return dropped;
  }

  const Rule& rule_;
  Split taken_;
  FactorSplits chosen_;
  std::vector<FactorSplits> offers_;  // By array.
};

// Gathering a result is better than gathering the operands only if it is no larger.
bool result_is_no_larger(const Instruction& op) {
  int64_t operand_bytes = 0;
  for (const Instruction* operand : op.operands) operand_bytes += operand->shape.nbytes();
  return op.shape.nbytes() <= operand_bytes;
}

}  // namespace

Choice choose_tilings(const Instruction& op, const std::vector<Tiling>& tilings, int64_t devices) {
  const Rule rule = rule_for(op, devices);
  const bool keeps_sums = keeps_sums_apart(op, tilings);
  Split taken;
  for (const Tiling& tiling : tilings) {
    taken = finer_of(taken, keeps_sums ? tiling.manual * tiling.unreduced : tiling.manual);
  }
  const FactorSplits splits = SplitChooser(rule, tilings, taken).choose(result_is_no_larger(op));

  Choice choice;
  for (int64_t i = 0; i < std::ssize(tilings); ++i) {
    const bool is_operand = i < rule.first_result;
    (is_operand ? choice.operands : choice.results)
        .push_back({rule.dims_under(i, splits), tilings[i].manual,
                    keeps_sums ? tilings[i].unreduced : Split()});
  }
  for (size_t i = 0; i < splits.size(); ++i) {
    if (rule.factors[i].kind == Factor::Kind::reduced) choice.reduced = choice.reduced * splits[i];
  }
  return choice;
}

}  // namespace ulpine::spmd
