#include "ulpine/audit/instrument.h"

#include <span>

#include "ulpine/audit/probe.h"
#include "ulpine/audit/updates.h"
#include "ulpine/hlo/metadata.h"
#include "ulpine/hlo/rewrite.h"
#include "ulpine/passes/flatten.h"
#include "ulpine/passes/helpers.h"

namespace ulpine::audit {
namespace {

// One value in the program's own types and in the formats. They are one until a format parts them.
struct Twins {
  Instruction* own;
  Instruction* low;
};

bool holds_floats(const Shape& shape) { return shape.type().is_float() && shape.size() > 0; }

// Which of an op's results is probed: the first that holds floats.
std::optional<int64_t> probed_result(const Instruction& op) {
  if (!takes_format(op)) return std::nullopt;
  const std::vector<Shape> results =
      op.shape.is_tuple() ? op.shape.elements() : std::vector{op.shape};
  const auto found = std::ranges::find_if(results, holds_floats);
  return found == results.end() ? std::nullopt : std::optional(found - results.begin());
}

// The computations of a loop or a branch that are audited. A loop's condition only steers.
std::span<Computation* const> audited_callees(const Instruction& op) {
  if (op.is(Op::while_)) return std::span(op.called).subspan(1);
  return op.is(Op::conditional) ? op.called : std::span<Computation* const>();
}

size_t count_probes_inside(const Instruction& control) {
  size_t count = 0;
  for (const Computation* callee : audited_callees(control)) {
    for (const Instruction* op : callee->instructions()) {
      count += probed_result(*op) ? 1 : count_probes_inside(*op);
    }
  }
  return count;
}

// An indivisible call goes by the name of its function.
std::string shown_op_name(const Instruction& op, const std::string& scope) {
  return op.is(Op::call) ? scope.substr(scope.rfind('/') + 1) : std::string(to_string(op.op));
}

OpReport describe_op(const Instruction& op, const Shape& result, const FormattedOp& formatted) {
  const std::string name = op_name_of(op);
  // A product of narrow operands is in their format, even if its result stays wide.
  std::optional<BlockFormat> format = formatted.format_of(result.type());
  if (!format && !op.operands.empty()) format = formatted.format_of(op.operand(0)->type());
  return {.op = shown_op_name(op, scope_in(name)),
          .scope = scope_in(name),
          .file = op.location.file ? *op.location.file : "",
          .line = op.location.line,
          .backward = name.find("transpose(") != std::string::npos,
          .shape = result,
          .format = format.value_or(BlockFormat{result.type()})};
}

class Instrumenter {
 public:
  explicit Instrumenter(const FormatPolicy& policy) : policy_(policy) {}

  Instruction* build_entry(Builder& b, const Computation& entry, const Instructions& parameters) {
    clock_ = b.scalar(F64, 0);
    std::vector<Twins> arguments;
    for (Instruction* parameter : parameters) arguments.push_back({parameter, parameter});
    const Twins result = run(b, entry, arguments);

    Instructions outputs = arrays_in(b, {0, records_.size()});
    const Instructions own = leaves_of(b, result.own), low = leaves_of(b, result.low);
    for (int64_t i = 0; i < std::ssize(own); ++i) {
      if (!holds_floats(own[i]->shape)) continue;
      outputs.push_back(measure_error({b, own[i]}, {b, low[i]}, combiners_));
      report.results.push_back({.index = i, .shape = own[i]->shape});
    }
    return b.tuple(std::move(outputs));
  }

  Report report;

 private:
  // Probes are numbered in the program's order, so those inside a loop or a branch are a range.
  struct Probes {
    size_t first, count;
  };

  Twins run(Builder& b, const Computation& computation, const std::vector<Twins>& arguments) {
    const std::vector<Dims> updates = find_updates(computation);
    std::vector<Twins> values;
    for (const Instruction* op : computation.instructions()) {
      Instructions own, low;
      for (const Instruction* operand : op->operands) {
        own.push_back(values[operand->id].own);
        low.push_back(values[operand->id].low);
      }
      b.set_origin(op);
      values.push_back(op->is(Op::parameter)     ? arguments[op->index()]
                       : op->is(Op::while_)      ? run_loop(b, *op, {own[0], low[0]})
                       : op->is(Op::conditional) ? run_branches(b, *op, own, low)
                                                 : run_op(b, *op, own, low, updates[op->id]));
    }
    b.set_origin(nullptr);
    return values[computation.root->id];
  }

  Twins run_op(Builder& b, const Instruction& op, const Instructions& own_operands,
               const Instructions& operands, const Dims& weights) {
    Instruction* own = b.clone(op, op.shape, own_operands);
    const bool runs_once = operands == own_operands || op.has_side_effect();
    Instruction* ideal = runs_once ? own : b.clone(op, op.shape, operands);
    const FormattedOp formatted(op, policy_);
    Instruction* low = formatted.changes() ? formatted.build(b, operands) : ideal;

    if (const std::optional<int64_t> which = probed_result(op)) {
      const auto probed = [&](Instruction* value) {
        return Expr(b, elements_of(b, value)[*which]);
      };
      Observation seen = {probed(own), probed(ideal), probed(low), {}, weights};
      for (Instruction* operand : operands) seen.operands.emplace_back(b, operand);
      const size_t position = report.ops.size();
      report.ops.push_back(describe_op(op, seen.own.shape(), formatted));
      report.ops.back().position = static_cast<int64_t>(position);
      records_.resize(std::max(records_.size(), position + 1));
      b.set_origin(nullptr);  // A probe has many instructions, and each would copy the name.
      records_[position] =
          observe(records_[position], op, formatted, seen, {b, clock_}, combiners_);
    }
    return {own, low};
  }

  Twins run_loop(Builder& b, const Instruction& loop, Twins initial) {
    const Probes probes = reserve_probes(loop);
    Instruction* state = pack(b, initial, probes);
    const auto test = [&](Builder& inner, const Instructions& parameters) {
      return inner.inline_call(*loop.called[0], {inner.get_tuple_element(parameters[0], 0)});
    };
    Computation* condition = build_computation(b.module(), "condition", {state->shape}, test);
    Computation* body = build_callee(*loop.called[1], state->shape, probes, /*ticks=*/1);
    return unpack(b, b.add(Op::while_, {state}, {}, {condition, body}), probes);
  }

  Twins run_branches(Builder& b, const Instruction& op, const Instructions& own,
                     const Instructions& low) {
    const Probes probes = reserve_probes(op);
    Instructions operands = {own[0]};
    for (size_t i = 1; i < own.size(); ++i) operands.push_back(pack(b, {own[i], low[i]}, probes));
    std::vector<Computation*> branches;
    for (size_t i = 1; i < own.size(); ++i) {
      branches.push_back(build_callee(*op.called[i - 1], operands[i]->shape, probes, /*ticks=*/0));
    }
    return unpack(b, b.add(Op::conditional, operands, {}, branches), probes);
  }

  Computation* build_callee(const Computation& callee, const Shape& state, Probes probes,
                            double ticks) {
    const auto body = [&](Builder& b, const Instructions& parameters) {
      const Twins argument = unpack(b, parameters[0], probes);
      clock_ = (Expr(b, clock_) + ticks).op();
      return pack(b, run(b, callee, {argument}), probes);
    };
    return build_computation(callee.module(), callee.name, {state}, body);
  }

  Probes reserve_probes(const Instruction& control) {
    const Probes probes = {report.ops.size(), count_probes_inside(control)};
    records_.resize(std::max(records_.size(), probes.first + probes.count));
    return probes;
  }

  Instructions arrays_in(Builder& b, Probes probes) const {
    Instructions arrays;
    for (Record record : std::span(records_).subspan(probes.first, probes.count)) {
      if (record.figures == nullptr) record = empty_record(b);
      arrays.insert(arrays.end(), {record.figures, record.exponents});
    }
    return arrays;
  }

  // What enters and leaves a loop or a branch: the twins, the clock, and the records of its probes.
  Instruction* pack(Builder& b, Twins value, Probes probes) const {
    return b.tuple(joined(Instructions{value.own, value.low, clock_}, arrays_in(b, probes)));
  }

  Twins unpack(Builder& b, Instruction* packed, Probes probes) {
    const Instructions parts = elements_of(b, packed);
    clock_ = parts[2];
    for (size_t i = 0; i < probes.count; ++i) {
      records_[probes.first + i] = {parts[3 + 2 * i], parts[4 + 2 * i]};
    }
    return {parts[0], parts[1]};
  }

  const FormatPolicy& policy_;
  Combiners combiners_;
  // These belong to the computation that is being built.
  Instruction* clock_ = nullptr;
  std::vector<Record> records_;
};

}  // namespace

Report instrument(Module& module, const FormatPolicy& policy) {
  apply_format_policies(module);
  for (Computation* computation : flatten_calls(module)) remove_dead_code(*computation);
  const Computation& entry = *module.entry;
  std::vector<Shape> shapes;
  for (const Instruction* parameter : entry.parameters()) shapes.push_back(parameter->shape);

  Instrumenter instrumenter(policy);
  module.entry = build_computation(module, entry.name, shapes, [&](Builder& b, const auto& inputs) {
    return instrumenter.build_entry(b, entry, inputs);
  });
  module.annotations = {};  // They describe results and aliases that are gone.
  module.remove_unreachable_computations();
  instrumenter.report.program = module.name;
  instrumenter.report.policy = policy.description();
  return std::move(instrumenter.report);
}

}  // namespace ulpine::audit
