#include "fuzz/programs/shrink.h"

#include "ulpine/eval/evaluator.h"
#include "ulpine/hlo/rewrite.h"
#include "ulpine/hlo/sharding_annotation.h"

namespace ulpine::fuzz {
namespace {

// Each changes the program at one instruction, or returns false.
using Edit = bool (*)(Program&, Computation&, Instruction&);

bool replace(Computation& computation, const Instruction& old, const Rewriter& make) {
  return rewrite(computation,
                 [&](Builder& b, Instruction& op) { return &op == &old ? make(b, op) : nullptr; });
}

bool return_it_alone(Program& program, Computation& computation, Instruction& op) {
  if (&computation != program.module->entry || &op == computation.root) return false;
  computation.root = &op;
  return true;
}

bool stop_returning_it(Program& program, Computation& computation, Instruction& op) {
  Instructions results = program.module->entry->root->operands;
  if (!program.module->entry->root->is(Op::tuple) || std::erase(results, &op) == 0) return false;
  computation.root = Builder(computation).tuple(results);
  return true;
}

bool pass_it_as_an_argument(Program& program, Computation& computation, Instruction& op) {
  if (&computation != program.module->entry || op.is(Op::parameter) || !op.shape.is_array()) {
    return false;
  }
  Instruction* root = std::exchange(computation.root, &op);
  program.arguments.push_back(evaluate(computation, program.arguments).clone());
  computation.root = root;
  return replace(computation, op, [&](Builder& b, Instruction&) {
    Instruction* parameter = b.parameter(op.shape);
    parameter->annotations = op.annotations;
    return parameter;
  });
}

bool skip_it(Program&, Computation& computation, Instruction& op) {
  const auto same = std::ranges::find(op.operands, op.shape, &Instruction::shape);
  if (same == op.operands.end()) return false;
  return replace(computation, op, [&](Builder&, Instruction&) { return *same; });
}

bool make_it_constant(Program& program, Computation& computation, Instruction& op) {
  if (&computation == program.module->entry || op.operands.empty() || !op.shape.is_array() ||
      op.is(Op::broadcast)) {
    return false;
  }
  return replace(computation, op, [&](Builder& b, Instruction&) { return b.full(op.shape, 1); });
}

// A call, one turn of a loop, or the last branch.
bool inline_it(Program&, Computation& computation, Instruction& op) {
  if (kind_of(op.op) != OpKind::control || op.is(Op::map)) return false;
  const Instructions operands =
      op.is(Op::conditional) ? Instructions{op.operands.back()} : op.operands;
  return replace(computation, op, [&](Builder& b, Instruction&) {
    return b.inline_call(*op.called.back(), operands);
  });
}

Program without_unused_arguments(const Program& program) {
  const Computation& entry = *program.module->entry;
  const std::vector<Instructions> users = find_users(entry);
  Program result;
  result.module->entry = result.module->add_computation("main");
  write_device_counts(*result.module, read_device_counts(*program.module));
  Builder b(*result.module->entry);
  Instructions parameters;
  for (const Instruction* old : entry.parameters()) {
    const bool is_used = !users[old->id].empty() || old == entry.root;
    parameters.push_back(is_used ? b.parameter(old->shape) : b.full(old->shape, 0));
    parameters.back()->annotations = old->annotations;
    if (is_used) result.arguments.push_back(program.arguments[old->index()]);
  }
  b.computation().root = b.inline_call(entry, parameters);
  remove_dead_code(b.computation());
  return result;
}

// Comparators count too. An edit could make the result depend on the order of their calls.
bool is_combiner(const Computation& computation) {
  return computation.name != "main" && !computation.name.starts_with("called");
}

// Tries `edit` at each instruction of each computation, last first.
bool sweep(Program& program, Edit edit, const std::function<bool(const Program&)>& still_fails) {
  bool has_shrunk = false;
  for (int64_t number = std::ssize(program.module->computations()) - 1; number >= 0; --number) {
    for (int64_t id = program.module->computations()[number]->size() - 1; id >= 0; --id) {
      Program smaller = {program.module->clone(), program.arguments};
      Computation& computation = *smaller.module->computations()[number];
      if (id >= computation.size() || is_combiner(computation)) continue;
      if (!edit(smaller, computation, *computation.instructions()[id])) continue;
      remove_dead_code(computation);
      if (!still_fails(smaller)) continue;
      const bool renumbers =
          smaller.module->computations().size() != program.module->computations().size();
      program = std::move(smaller);
      if (renumbers) return true;
      has_shrunk = true;
    }
  }
  return has_shrunk;
}

}  // namespace

Program shrink(Program program, const std::function<bool(const Program&)>& still_fails) {
  for (bool has_shrunk = true; has_shrunk;) {
    has_shrunk = false;
    for (const Edit edit : {return_it_alone, stop_returning_it, pass_it_as_an_argument, inline_it,
                            skip_it, make_it_constant}) {
      has_shrunk |= sweep(program, edit, still_fails);
    }
  }
  Program tidy = without_unused_arguments(program);
  return still_fails(tidy) ? std::move(tidy) : std::move(program);
}

}  // namespace ulpine::fuzz
