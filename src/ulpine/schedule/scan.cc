#include "ulpine/schedule/scan.h"

#include <algorithm>

#include "ulpine/schedule/combiner.h"
#include "ulpine/schedule/elements.h"
#include "ulpine/schedule/vector_loops.h"

namespace ulpine {
namespace {

using kernel::Value;

// The running totals within one vector, by doubling the distance that each lane has covered.
Values scan_lanes(const Combiner& combiner, Values total, int lanes) {
  for (int distance = 1; distance < lanes; distance *= 2) {
    const auto sources = kernel::lane_list(
        lanes, [&](int lane) { return lane >= distance ? lane - distance : lanes; });
    Values earlier;
    for (size_t i = 0; i < total.size(); ++i)
      earlier.push_back(shuffle(total[i], splat(combiner.empty_total()[i], lanes), sources));
    total = combiner.merge(earlier, total);
  }
  return total;
}

}  // namespace

void emit_scan(Stage& stage, const Work& work) {
  Emitter& e = stage.emitter;
  const Instruction& scan = *stage.hero;
  const Window& window = scan.attrs<WindowAttrs>().window;
  const Dims& sizes = scan.operand(0)->shape.dims();
  const int64_t dim =
      std::ranges::find_if(window, [](const WindowDim& w) { return w.size > 1; }) - window.begin();
  const Combiner combiner(stage);
  Dims others = sizes;
  others[dim] = 1;

  const auto at_step = [&](Position position, const Index& step) {
    position[dim] = window[dim].pad_low > 0 ? step : Index(sizes[dim] - 1) - step;
    return position;
  };
  const auto add_terms = [&](const Values& total, const Position& position, Lanes lanes) {
    Elements elements(stage, lanes);
    Values terms;
    for (int64_t i = 0; i < std::ssize(total); ++i)
      terms.push_back(splat(elements.value_at(*scan.operand(i), position), lanes.width));
    // A combiner that does not commute must see the elements in their order.
    const bool prepends = window[dim].pad_high > 0 && !combiner.any_order();
    return prepends ? combiner.merge(terms, total) : combiner.add(total, terms);
  };
  const auto store = [&](const Position& position, Lanes lanes, const Values& total) {
    Elements(stage, lanes).store_results(flatten(position, sizes), combiner.result(total));
  };

  if (product(std::span(sizes).subspan(dim + 1)) > 1 || sizes[dim] < 4 || !combiner.any_order()) {
    const LoopChoices choices = {
        .lanes = stage.lanes(), .widening = 4, .repeatable = false, .weight = sizes[dim]};
    return for_each_vector(e, others, choices, work, [&](const Position& start, Lanes lanes) {
      const Accumulator running(combiner.empty_total(), lanes.width);
      e.loop(sizes[dim], [&](const Index& step) {
        running.update(
            [&](const Values& total) { return add_terms(total, at_step(start, step), lanes); },
            {lanes.width, lanes.width});
        store(at_step(start, step), lanes, running.get());
      });
    });
  }

  work.loop(others, [&](const Position& start) {
    const Accumulator carry(combiner.empty_total(), stage.lanes());
    emit_vector_loops(e, {.sizes = {sizes[dim]}, .lanes = stage.lanes()}, Work::serial(e),
                      [&](const Position& step, Lanes lanes) {
                        const Position position = at_step(start, step[0]);
                        const Values own =
                            scan_lanes(combiner, add_terms(combiner.empty_total(), position, lanes),
                                       lanes.width);
                        const Values last = each(own, [&](Value part) {
                          return shuffle(part, std::vector(lanes.width, lanes.width - 1));
                        });
                        carry.update(
                            [&](const Values& before) {
                              store(position, lanes, combiner.merge(before, own));
                              return combiner.merge(before, last);
                            },
                            {lanes.width, lanes.width});
                      });
  });
}

}  // namespace ulpine
