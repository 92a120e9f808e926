#include "ulpine/runtime/lower.h"

#include <deque>
#include <set>
#include <unordered_map>

#include "ulpine/hlo/aliasing.h"
#include "ulpine/hlo/grid_call.h"
#include "ulpine/runtime/instruction_order.h"
#include "ulpine/runtime/sort.h"
#include "ulpine/runtime/threads.h"

namespace ulpine {
namespace {

// Where a value is: a buffer, or a place for each element of a tuple.
struct Place {
  bool is_tuple = false;
  BufferId buffer = kEmptyBuffer;
  std::vector<const Place*> elements;
};
using Places = std::vector<const Place*>;

void append_copy(BufferId from, BufferId to, Steps& steps) {
  if (to != kEmptyBuffer) steps.push_back({CopyStep{}, {from}, {to}});
}

class Lowering {
 public:
  explicit Lowering(const kernel::Machine& machine) : machine_(machine) {}

  Program run(const Module& module) && {
    Places parameters;
    for (const Instruction* parameter : module.entry->parameters()) {
      parameters.push_back(new_place(parameter->shape));
    }
    program_.arguments = buffers_of(parameters);
    for (const BufferId argument : program_.arguments) program_.buffers[argument].read_only = true;

    const BufferIds values = buffers_of({lower(*module.entry, parameters, program_.steps)});
    const Place* result = new_place(module.entry->root->shape);
    program_.results = buffers_of({result});
    for (size_t i = 0; i < values.size(); ++i) {
      append_copy(values[i], program_.results[i], program_.steps);
    }
    offer_donations(read_aliasing(module), parameters, result);
    aliases_.apply(program_);
    return std::move(program_);
  }

 private:
  const Place* lower(const Computation& computation, const Places& parameters, Steps& steps) {
    Places places(computation.size());
    const auto updated = [this](const Instruction& op) { return updated_operands(op); };
    for (const Instruction* op : order_for_updates(computation, updated)) {
      Places operands;
      for (const Instruction* operand : op->operands) operands.push_back(places[operand->id]);
      places[op->id] =
          op->is(Op::parameter) ? parameters[op->index()] : lower(*op, operands, steps);
    }
    return places[computation.root->id];
  }

  const Place* lower(const Instruction& op, const Places& operands, Steps& steps) {
    if (is_view(op)) return operands[0];
    if (is_host_call(op))
      return lower_host_call(op, bind_host_call(op, parallel_for), operands, steps);
    switch (op.op) {
      case Op::constant: return lower_constant(op.literal());
      case Op::tuple: return &places_.emplace_back(Place{.is_tuple = true, .elements = operands});
      case Op::get_tuple_element: return operands[0]->elements[op.index()];
      case Op::add_dependency:
      case Op::domain:
      case Op::opt_barrier: return operands[0];
      case Op::after_all: return new_place(op.shape);
      case Op::fusion: return lower_fusion(op, operands, steps);
      case Op::sort: return lower_host_call(op, bind_sort(op), operands, steps);
      case Op::topk: return lower_host_call(op, bind_topk(op), operands, steps);
      case Op::while_: return lower_while(op, operands[0], steps);
      case Op::conditional: return lower_conditional(op, operands, steps);
      default: throw Unsupported(op.location, "the cpu back end cannot run {}", op.op);
    }
  }

  const Place* lower_constant(const Literal& literal) {
    const Place* place = new_place(literal.shape());
    const std::vector<Literal> leaves = literal.leaves();
    const BufferIds buffers = buffers_of({place});
    for (size_t i = 0; i < buffers.size(); ++i) {
      if (buffers[i] == kEmptyBuffer) continue;
      program_.buffers[buffers[i]].read_only = true;
      program_.constants.emplace_back(buffers[i], leaves[i]);
    }
    return place;
  }

  const Place* lower_fusion(const Instruction& op, const Places& operands, Steps& steps) {
    const std::shared_ptr<const Schedule>& schedule = schedule_of(op);
    const Place* result = new_place(op.shape);
    Step step = {KernelStep{schedule}, buffers_of(operands), buffers_of({result})};
    for (const auto [operand, leaf] : schedule->updates) {
      append_copy(step.reads[operand], step.writes[leaf], steps);
    }
    for (const auto [operand, leaf] : schedule->updates) step.reads[operand] = step.writes[leaf];
    for (const int64_t bytes : schedule->temporaries) step.writes.push_back(new_buffer(bytes));
    if (!schedule->launches.empty()) steps.push_back(std::move(step));
    return result;
  }

  const Place* lower_host_call(const Instruction& op, HostFunction function, const Places& operands,
                               Steps& steps) {
    HostStep call = {.function = std::move(function), .result_shapes = row_major_leaves(op.shape)};
    for (const Instruction* operand : op.operands) {
      call.operand_shapes =
          joined(std::move(call.operand_shapes), row_major_leaves(operand->shape));
    }
    const Place* result = new_place(op.shape);
    steps.push_back({std::move(call), buffers_of(operands), buffers_of({result})});
    return result;
  }

  const Place* lower_while(const Instruction& op, const Place* start, Steps& steps) {
    const Place* place = new_place(op.shape);
    const std::string* turns = op.annotations.find(kIndependentTurns);
    Step loop = {.action = LoopStep{.independent_turns = turns ? std::stoll(*turns) : 0},
                 .regions = std::vector<Steps>(2)};
    Steps& body = loop.regions[1];
    loop.reads = buffers_of({lower(*op.called[0], {place}, loop.regions[0])});
    const BufferIds next = buffers_of({lower(*op.called[1], {place}, body)});
    const BufferIds first = buffers_of({start}), state = buffers_of({place});

    // The next state may be the last one in another order, so all is read before any is written.
    BufferIds staged;
    for (size_t i = 0; i < state.size(); ++i) {
      if (next[i] == state[i]) {
        aliases_.redirect(state[i], first[i]);
        continue;
      }
      append_copy(first[i], state[i], steps);
      staged.push_back(copy_of(next[i], body));
      loop.writes.push_back(state[i]);
    }
    for (size_t i = 0; i < staged.size(); ++i) append_copy(staged[i], loop.writes[i], body);
    steps.push_back(std::move(loop));
    return place;
  }

  const Place* lower_conditional(const Instruction& op, const Places& operands, Steps& steps) {
    Step branch = {BranchStep{.on_pred = op.operand(0)->type() == PRED}, buffers_of({operands[0]})};
    std::vector<BufferIds> values;
    for (size_t i = 0; i < op.called.size(); ++i) {
      Steps& region = branch.regions.emplace_back();
      values.push_back(buffers_of({lower(*op.called[i], {operands[i + 1]}, region)}));
    }
    const Place* place = new_place(op.shape);
    const BufferIds results = buffers_of({place});
    for (size_t leaf = 0; leaf < results.size(); ++leaf) {
      const auto agrees = [&](const BufferIds& value) { return value[leaf] == values[0][leaf]; };
      if (std::ranges::all_of(values, agrees)) {
        aliases_.redirect(results[leaf], values[0][leaf]);
        continue;
      }
      for (size_t i = 0; i < values.size(); ++i) {
        append_copy(values[i][leaf], results[leaf], branch.regions[i]);
      }
    }
    steps.push_back(std::move(branch));
    return place;
  }

  void offer_donations(const Aliasing& aliasing, const Places& parameters, const Place* result) {
    const auto buffers_at = [&](const Place* place, const Dims& path) {
      for (const int64_t index : path) place = place->elements[index];
      return buffers_of({place});
    };
    std::set<std::pair<int64_t, BufferId>> spare_results;  // By size.
    for (const BufferId buffer : program_.results) spare_results.emplace(bytes_of(buffer), buffer);
    const auto offer = [&](BufferId argument, BufferId taker) {
      if (argument == kEmptyBuffer) return;
      program_.buffers[argument].read_only = false;
      if (spare_results.erase({bytes_of(argument), taker}) == 0) return;
      program_.donations.emplace_back(argument, taker);
    };
    for (const OutputAlias& alias : aliasing.aliases) {
      const BufferIds sources = buffers_at(parameters[alias.source.parameter], alias.source.path);
      const BufferIds takers = buffers_at(result, alias.output_path);
      for (size_t i = 0; i < std::min(sources.size(), takers.size()); ++i) {
        offer(sources[i], takers[i]);
      }
    }
    for (const ParameterPart& donor : aliasing.donors) {
      for (const BufferId argument : buffers_at(parameters[donor.parameter], donor.path)) {
        const auto spare = spare_results.lower_bound({bytes_of(argument), 0});
        offer(argument, spare == spare_results.end() ? kEmptyBuffer : spare->second);
      }
    }
  }

  const std::shared_ptr<const Schedule>& schedule_of(const Instruction& fusion) {
    std::shared_ptr<const Schedule>& schedule = schedules_[&fusion];
    if (!schedule) schedule = std::make_shared<Schedule>(schedule_fusion(fusion, machine_));
    return schedule;
  }

  Instructions updated_operands(const Instruction& op) {
    Instructions operands;
    if (!op.is(Op::fusion)) return operands;
    for (const auto& update : schedule_of(op)->updates) {
      operands.push_back(op.operand(update.operand));
    }
    return operands;
  }

  int64_t bytes_of(BufferId buffer) const { return program_.buffers[buffer].bytes; }

  BufferId new_buffer(int64_t bytes) {
    if (bytes == 0) return kEmptyBuffer;
    program_.buffers.push_back({.bytes = bytes});
    return static_cast<BufferId>(program_.buffers.size() - 1);
  }

  BufferId copy_of(BufferId buffer, Steps& steps) {
    const BufferId copy = new_buffer(bytes_of(buffer));
    append_copy(buffer, copy, steps);
    return copy;
  }

  const Place* new_place(const Shape& shape) {
    Place place = {.is_tuple = shape.is_tuple()};
    if (shape.is_array()) place.buffer = new_buffer(shape.nbytes());
    for (const Shape& element : shape.elements()) place.elements.push_back(new_place(element));
    return &places_.emplace_back(std::move(place));
  }

  // Those of the leaves, in order.
  BufferIds buffers_of(const Places& places) {
    BufferIds buffers;
    for (const Place* place : places) {
      if (place->is_tuple) {
        buffers = joined(std::move(buffers), buffers_of(place->elements));
      } else {
        buffers.push_back(aliases_.resolve(place->buffer));
      }
    }
    return buffers;
  }

  const kernel::Machine& machine_;
  Program program_;
  BufferAliases aliases_;  // For what passes through a loop or a branch unchanged.
  std::deque<Place> places_;
  std::unordered_map<const Instruction*, std::shared_ptr<const Schedule>> schedules_;
};

}  // namespace

Program lower_to_program(const Module& module, const kernel::Machine& machine) {
  return Lowering(machine).run(module);
}

}  // namespace ulpine
