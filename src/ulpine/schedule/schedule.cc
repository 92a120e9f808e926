#include "ulpine/schedule/schedule.h"

#include <algorithm>

#include "ulpine/passes/fusion/row_groups.h"
#include "ulpine/passes/fusion/stages.h"
#include "ulpine/schedule/map.h"
#include "ulpine/schedule/placement.h"
#include "ulpine/schedule/reduction.h"
#include "ulpine/schedule/row_group.h"
#include "ulpine/schedule/scan.h"

namespace ulpine {
namespace {

// A core runs some six vector instructions in a nanosecond.
double nanoseconds_for(const Computation& body, int lanes) {
  double instructions = 0;
  for (const Instruction* op : body.instructions()) {
    if (op->is(Op::fusion)) instructions += 6.0 * lanes * nanoseconds_for(*op->called[0], lanes);
    if (op->is(Op::parameter) || op->is(Op::fusion) || op->is(Op::tuple) ||
        op->is(Op::get_tuple_element))
      continue;
    double count = static_cast<double>(op->shape.leaves()[0].size());
    if (op->is(Op::scatter)) {
      count = static_cast<double>(op->operands.back()->shape.size());
    } else if (op->is(Op::dynamic_update_slice)) {
      count = static_cast<double>(op->operand(1)->shape.size());
    } else if (kind_of(op->op) == OpKind::accumulate) {
      count *= is_scan(*op) ? 4 : static_cast<double>(product(loop_nest_of(*op).combined)) / 3;
    }
    instructions += count * (kind_of(op->op) == OpKind::function || op->is(Op::gather) ? 24 : 4);
  }
  return instructions / lanes / 6;
}

// By number, whether each parameter is read only at the position that is being stored.
std::vector<bool> read_in_place(const Computation& body) {
  std::vector<bool> moved(body.size());
  for (int64_t id = body.size() - 1; id >= 0; --id) {
    const Instruction& op = *body.instructions()[id];
    if (!moved[id] && (keeps_positions(op) || op.is(Op::tuple))) continue;
    for (const Instruction* operand : op.operands) moved[operand->id] = true;
  }
  std::vector<bool> in_place;
  for (const Instruction* parameter : body.parameters()) in_place.push_back(!moved[parameter->id]);
  return in_place;
}

class Scheduler {
 public:
  Scheduler(const Instruction& fusion, const kernel::Machine& machine)
      : fusion_(fusion),
        body_(*fusion.called[0]),
        machine_(machine),
        results_(fusion.shape.leaves()),
        nanoseconds_(nanoseconds_for(body_, machine.lanes())) {}

  Schedule run() {
    if (fusion_.attrs<KindAttrs>().kind == kRowGroupKind) {
      launch(nanoseconds_, [&](Emitter& e, const Work& work) {
        emit_row_group(e, fusion_, inputs(e), outputs(e), work);
      });
      return std::move(schedule_);
    }
    const Instruction* hero = hero_of(body_);
    if (hero == nullptr) {
      schedule_map();
    } else if (hero->is(Op::concatenate)) {
      schedule_concatenate(*hero);
    } else if (updates_operand(*hero, 0)) {
      schedule_update(*hero);
    } else if (is_scan(*hero)) {
      launch_stage(nanoseconds_, emit_scan);
    } else {
      schedule_reduction();
    }
    return std::move(schedule_);
  }

 private:
  std::vector<Array> inputs(Emitter& e) const {
    std::vector<Array> arrays;
    for (const Instruction* operand : fusion_.operands) {
      arrays.push_back(
          {e.builder.buffer(std::ssize(arrays)), operand->type(), operand->shape.size()});
    }
    return arrays;
  }

  std::vector<Array> outputs(Emitter& e) const {
    std::vector<Array> arrays;
    for (const Shape& result : results_) {
      const int64_t buffer = std::ssize(fusion_.operands) + std::ssize(arrays);
      arrays.push_back(
          {e.builder.buffer(buffer), result.type(), result.size(), kernel::Memory::changing});
    }
    return arrays;
  }

  int64_t buffer_count() const {
    return std::ssize(fusion_.operands) + std::ssize(results_) + std::ssize(schedule_.temporaries);
  }

  void launch(double nanoseconds, const std::function<void(Emitter&, const Work&)>& emit) {
    Emitter e(machine_);
    int64_t units = 1;
    emit(e, Work::parallel(e, units));
    Launch launch = {e.builder.finish(), units, nanoseconds};
    if (e.shares_bytes && units > 1) {
      kernel::Builder serial(machine_);
      Values buffers;
      for (int64_t i = 0; i < buffer_count(); ++i) buffers.push_back(serial.buffer(i));
      serial.inline_kernel(launch.kernel, buffers, serial.index(0), serial.index(units));
      launch = {serial.finish(), 1, nanoseconds};
    }
    schedule_.launches.push_back(std::move(launch));
  }

  void launch_stage(double nanoseconds, const std::function<void(Stage&, const Work&)>& emit) {
    launch(nanoseconds, [&](Emitter& e, const Work& work) {
      Stage stage(e, body_, inputs(e), outputs(e));
      emit(stage, work);
    });
  }

  void schedule_map() {
    bool once_each = false;
    launch_stage(nanoseconds_,
                 [&](Stage& stage, const Work& work) { once_each = emit_map(stage, work); });
    if (!once_each) return;
    const std::vector<bool> in_place = read_in_place(body_);
    for (int64_t operand = 0; operand < std::ssize(in_place); ++operand) {
      for (int64_t result = 0; result < std::ssize(results_); ++result) {
        if (in_place[operand] && fusion_.operand(operand)->shape == results_[result])
          schedule_.may_overwrite.push_back({operand, result});
      }
    }
  }

  // A large piece is worth threads, and so a kernel of its own. The rest share one.
  void schedule_concatenate(const Instruction& concatenate) {
    Dims small;
    double small_time = 0;
    for (int64_t i = 0; i < std::ssize(concatenate.operands); ++i) {
      const int64_t size = concatenate.operand(i)->shape.size();
      const double time =
          nanoseconds_ * static_cast<double>(size) / static_cast<double>(results_[0].size());
      if (size >= 1 << 16) {
        launch_stage(time, [&](Stage& stage, const Work& work) { emit_piece(stage, i, work); });
      } else {
        small.push_back(i);
        small_time += time;
      }
    }
    if (small.empty()) return;
    launch_stage(small_time, [&](Stage& stage, const Work&) {
      for (const int64_t i : small) emit_piece(stage, i, Work::serial(stage.emitter));
    });
  }

  void schedule_update(const Instruction& hero) {
    for (int64_t i = 0; i < std::ssize(results_); ++i)
      schedule_.updates.push_back({hero.operand(i)->index(), i});
    launch_stage(nanoseconds_, hero.is(Op::scatter) ? emit_scatter : emit_update_slice);
  }

  void schedule_reduction() {
    const int64_t first_temporary = buffer_count();
    const int64_t size = results_[0].size();
    int64_t parts = 1;
    const auto partial_totals = [&](const Reduction& r) {
      schedule_.temporaries.clear();
      return TotalArray(r.e, r.combiner, parts * size, [&](int64_t bytes) {
        schedule_.temporaries.push_back(bytes);
        return r.e.builder.buffer(first_temporary + std::ssize(schedule_.temporaries) - 1);
      });
    };

    launch_stage(nanoseconds_, [&](Stage& stage, const Work& work) {
      const Reduction r(stage);
      emit_reduction(r, work, [&](int64_t wanted) -> Parts {
        if (wanted < 4) return unsplit(r)(wanted);
        parts = wanted;
        return {parts, [&, totals = partial_totals(r)](const Index& part, const Position& result,
                                                       Lanes lanes, const Values& total) {
                  totals.store(part * size + flatten(result, r.nest.result), lanes, total);
                }};
      });
    });
    if (parts == 1) return;

    launch_stage(static_cast<double>(parts * size) / machine_.lanes(), [&](Stage& stage,
                                                                           const Work& work) {
      const Reduction r(stage);
      const TotalArray totals = partial_totals(r);
      for_each_vector(
          r.e, r.nest.result, {stage.lanes()}, work, [&](const Position& result, Lanes lanes) {
            const Accumulator whole(r.combiner.empty_total(), lanes.width);
            r.e.loop(parts, [&](const Index& part) {
              const Values total = totals.load(part * size + flatten(result, r.nest.result), lanes);
              whole.update([&](const Values& so_far) { return r.combiner.merge(so_far, total); },
                           {lanes.width, lanes.width});
            });
            r.finish(result, lanes, whole.get());
          });
    });
  }

  const Instruction& fusion_;
  const Computation& body_;
  const kernel::Machine& machine_;
  std::vector<Shape> results_;
  double nanoseconds_;
  Schedule schedule_;
};

}  // namespace

Schedule schedule_fusion(const Instruction& fusion, const kernel::Machine& machine) {
  return Scheduler(fusion, machine).run();
}

}  // namespace ulpine
