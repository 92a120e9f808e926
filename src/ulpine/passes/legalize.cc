#include "ulpine/passes/legalize.h"

#include <unordered_set>

#include "ulpine/hlo/combiner.h"
#include "ulpine/hlo/double_rounding.h"
#include "ulpine/hlo/rewrite.h"
#include "ulpine/passes/bit_exact.h"
#include "ulpine/passes/expr.h"
#include "ulpine/passes/helpers.h"
#include "ulpine/passes/retype.h"

namespace ulpine {
namespace {

// What a target does with one array that an op reads or writes.
struct Decision {
  Verdict verdict;
  ElementType type;  // In which the op handles it.
};

bool is_contraction(Op op) {
  return op == Op::dot || op == Op::convolution || op == Op::ragged_dot || op == Op::scaled_dot;
}

// Whether a combiner only compares and picks values of `type`, which is exact in a wider type.
bool only_picks(const Computation& combiner, ElementType type) {
  constexpr Op kPicking[] = {Op::parameter, Op::constant, Op::tuple,   Op::get_tuple_element,
                             Op::select,    Op::maximum,  Op::minimum, Op::clamp,
                             Op::and_,      Op::or_,      Op::xor_};
  return std::ranges::all_of(combiner.instructions(), [&](const Instruction* op) {
    if (op->is(Op::compare)) return !op->attrs<CompareAttrs>().total_order || !type.is_float();
    return std::ranges::count(kPicking, op->op) > 0 || (op->is(Op::not_) && op->type() == PRED);
  });
}

// Whether `op` can run in a wider type together with its combiner.
bool widens_whole(const Instruction& op, ElementType type) {
  if (op.is(Op::scatter) && only_overwrites(op)) return false;
  return std::ranges::all_of(op.called, [&](const Computation* combiner) {
    return only_picks(*combiner, type) || (!op.is(Op::sort) && is_sum_or_product(*combiner));
  });
}

Verdict verdict_for(const Target& target, const Instruction& op, int64_t position,
                    ElementType type) {
  const Verdict verdict = target.lookup(op.op, type, position);
  if (verdict.support != Support::native || !calls_on_scalars(op)) return verdict;
  // Widening only the add inside a native reduce would make it round at each step.
  const std::optional<Op> step = combining_op(*op.called.back());
  return step ? target.lookup(*step, type) : verdict;
}

// The first type to try for an array that must be widened.
ElementType first_wide_type(const Instruction& op, ElementType type) {
  if (is_contraction(op.op)) return accumulator_type(op);
  // Counting in f32 would round a first time.
  if (op.is(Op::iota) && type.is_float() && op.shape.dim(op.index()) > (1 << 24)) return S64;
  // A format with no zero takes a result that underflowed to zero for NaN.
  if (!type.has_zero && (op.is(Op::multiply) || op.is(Op::divide))) return F64;
  return compute_type(type);
}

std::optional<ElementType> next_wide_type(ElementType type) {
  if (type == F32) return F64;
  if (type.is_integer() && type.bits < 64) return integer_type(2 * type.bits, type.is_signed);
  return std::nullopt;
}

Decision decide(const Target& target, const Instruction& op, int64_t position, ElementType type) {
  const Verdict verdict = verdict_for(target, op, position, type);
  if (verdict.support != Support::widened) return {verdict, type};
  if (!can_retype(op.op) || !widens_whole(op, type)) return {{}, type};
  for (std::optional wide = first_wide_type(op, type); wide; wide = next_wide_type(*wide)) {
    if (verdict_for(target, op, position, *wide).support == Support::native)
      return {verdict, *wide};
  }
  return {{Support::refused, verdict.assumed}, type};
}

// A convert that the target lacks goes through a 32- or 64-bit type: the one that holds its source,
// or if that is where it starts, an integer on the way to a narrow one.
Decision decide_convert(const Target& target, const Instruction& op) {
  const ElementType from = op.operand(0)->type(), to = op.type();
  const Verdict verdict = target.lookup_convert(from, to);
  if (verdict.support != Support::widened) return {verdict, from};
  const ElementType wide = from.is_integer() && from.bits < 32 ? S32 : compute_type(from);
  if (wide != from && wide != to) return {verdict, wide};
  if (from.is_float() && to.is_integer() && to.bits < 32) return {verdict, S32};
  return {{Support::refused, verdict.assumed}, from};
}

Instruction* split_convert(Builder& b, const Instruction& op, const Target& target) {
  const Decision decision = decide_convert(target, op);
  if (decision.verdict.support != Support::widened) return nullptr;
  const Rounding rounding = op.attrs<ConvertAttrs>().rounding;
  if (op.operand(0)->type().is_float() && decision.type.is_integer()) {
    // The first step rounds, and the clamp saturates as a convert from a float does.
    const Expr whole(b, b.convert(op.operand(0), decision.type, rounding));
    return min(max(whole, op.type().lowest_finite()), op.type().max_finite()).to(op.type()).op();
  }
  // The first step is exact.
  return b.convert(b.convert(op.operand(0), decision.type), op.type(), rounding);
}

// A sum's combiner keeps its plain add, by which it is known to accumulate in a wider type.
bool expand_precise_arithmetic(Module& module) {
  std::unordered_set<const Computation*> sums;
  const std::vector<Computation*> computations = module.computations();
  for (const Computation* computation : computations) {
    for (const Instruction* op : computation->instructions()) {
      const bool combines = calls_on_scalars(*op) && !op->is(Op::sort) && !op->is(Op::map);
      if (combines && is_sum_or_product(*op->called.back())) sums.insert(op->called.back());
    }
  }
  bool changed = false;
  for (Computation* computation : computations) {
    if (sums.contains(computation)) continue;
    changed |= rewrite(*computation, [](Builder& b, Instruction& op) {
      return rounds_twice_in_f64(op.op, op.type()) ? expand_bit_exact_op(b, op) : nullptr;
    });
  }
  return changed;
}

// Calls visit(type, decision) for each array that `op` reads or writes.
template <typename Visit>
void for_each_decision(const Target& target, const Instruction& op, Visit visit) {
  if (op.is(Op::convert)) return visit(op.operand(0)->type(), decide_convert(target, op));
  for (int64_t i = 0; i < std::ssize(op.operands); ++i) {
    const ElementType type = op.operand(i)->type();
    if (type.is_array()) visit(type, decide(target, op, i, type));
  }
  if (op.shape.is_array()) visit(op.type(), decide(target, op, kResultPosition, op.type()));
}

void add_findings(std::vector<Finding>& findings, const Target& target, const Instruction& op) {
  std::vector<ElementType> counted;
  for_each_decision(target, op, [&](ElementType type, Decision decision) {
    if (decision.verdict.support == Support::native || std::ranges::count(counted, type) > 0)
      return;
    counted.push_back(type);
    const auto same = std::ranges::find_if(findings, [&](const Finding& finding) {
      return finding.op == op.op && finding.type == type && finding.verdict == decision.verdict &&
             finding.wide_type == decision.type;
    });
    if (same != findings.end()) {
      ++same->count;
    } else {
      findings.push_back({op.op, type, decision.verdict, decision.type, 1, op.name, op.location});
    }
  });
}

// An op that came from JAX has no name, but has a place in a Python file.
std::string first_place(const Finding& finding) {
  const Location& location = finding.first_location;
  if (location.line == 0) return finding.first_name;
  const bool by_file = finding.first_name.empty() && location.file != nullptr;
  return fmt::format("{}, line {}", by_file ? *location.file : finding.first_name, location.line);
}

}  // namespace

std::vector<Finding> report_legalization(const Module& module, const Target& target) {
  std::vector<Finding> findings;
  for (const Computation* computation : module.computations()) {
    for (const Instruction* op : computation->instructions()) add_findings(findings, target, *op);
  }
  return findings;
}

std::string format_findings(const std::vector<Finding>& findings, const Target& target) {
  if (findings.empty()) return fmt::format("{} runs every op natively\n", target.name());
  const auto row = [](const auto&... cells) {
    return fmt::format("{:<24} {:<14} {:<26} {:>5}  {}\n", cells...);
  };
  std::string table = row("op", "type", "on " + target.name(), "count", "first");
  for (const Finding& finding : findings) {
    std::string action(to_string(finding.verdict.support));
    if (finding.verdict.support == Support::widened)
      action += " to " + to_string(finding.wide_type);
    if (finding.verdict.assumed) action += " (assumed)";
    table += row(to_string(finding.op), to_string(finding.type), action, finding.count,
                 first_place(finding));
  }
  return table;
}

bool legalize(Module& module, const Target& target) {
  const std::vector<Finding> findings = report_legalization(module, target);
  for (const Finding& finding : findings) {
    if (finding.verdict.support != Support::refused) continue;
    throw Unsupported(finding.first_location, "{} cannot run {} on {}{}", target.name(), finding.op,
                      finding.type, finding.verdict.assumed ? " (assumed)" : "");
  }
  const bool expanded = expand_precise_arithmetic(module);
  if (findings.empty()) return expanded;

  rewrite(module, [&](Builder& b, Instruction& op) -> Instruction* {
    if (!op.is(Op::compare) && !op.is(Op::reduce_precision)) return nullptr;
    const bool widened = target.lookup(op.op, op.operand(0)->type(), 0).support == Support::widened;
    return widened ? expand_bit_exact_op(b, op) : nullptr;
  });
  retype(module, [&](const Instruction& op, int64_t position, ElementType type) {
    return decide(target, op, position, type).type;
  });
  // A second sweep serves a convert whose first split leaves a step that the target also lacks.
  const auto split = [&](Builder& b, Instruction& op) {
    return op.is(Op::convert) ? split_convert(b, op, target) : nullptr;
  };
  if (rewrite(module, split)) rewrite(module, split);
  return true;
}

bool unify_dot_types(Module& module) {
  return rewrite(module, [](Builder& b, Instruction& op) -> Instruction* {
    if (!op.is(Op::dot) && !op.is(Op::convolution)) return nullptr;
    const ElementType type = accumulator_type(op);
    if (op.is(Op::dot)) std::get<DotAttrs>(op.attributes).algorithm.clear();
    if (op.type() == type && op.operand(0)->type() == type && op.operand(1)->type() == type) {
      return nullptr;
    }
    const Instructions operands = {b.convert(op.operand(0), type), b.convert(op.operand(1), type)};
    return b.convert(b.clone(op, op.shape.with_type(type), operands), op.type());
  });
}

}  // namespace ulpine
