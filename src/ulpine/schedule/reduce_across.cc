#include <algorithm>

#include "ulpine/schedule/reduction.h"

namespace ulpine {
namespace {

using kernel::Value;

// Up to this many terms, a total stays in a register from its first term to its last.
constexpr int64_t kShallow = 64;
// Past that, so many rows of the operand stream by at once: few enough for the prefetcher to
// follow.
constexpr int64_t kStreams = 8;

LoopChoices across_choices(const Reduction& r) {
  const int64_t spare = r.e.machine().vector_registers / 2 / r.rows;
  return {.lanes = r.stage.lanes(),
          .widening = spare >= 4   ? 4
                      : spare >= 2 ? 2
                                   : 1,
          .repeatable = false,
          .weight = r.depth};
}

// The totals of every row at one vector of positions.
class RowTotals {
 public:
  RowTotals(const Reduction& r, Position result, Lanes lanes,
            const std::function<Values(int64_t row)>& start)
      : r_(r), result_(std::move(result)), lanes_(lanes) {
    for (int64_t row = 0; row < r.rows; ++row) totals_.emplace_back(start(row), lanes.width);
  }

  void add(const Position& combined) const {
    Elements elements(r_.stage, lanes_);
    for (int64_t row = 0; row < r_.rows; ++row) {
      const Values terms = r_.terms(elements, r_.with_row(result_, row), combined);
      totals_[row].update([&](const Values& total) { return r_.combiner.add(total, terms); },
                          {lanes_.width, lanes_.width});
    }
  }

  Values get(int64_t row) const { return totals_[row].get(); }

 private:
  const Reduction& r_;
  Position result_;
  Lanes lanes_;
  std::vector<Accumulator> totals_;
};

void emit_in_registers(const Reduction& r, const VectorLoops& loops, const Work& work) {
  const bool unroll = r.depth * r.rows * r.stage.body.size() <= 128;
  emit_vector_loops(r.e, loops, work, [&](const Position& result, Lanes lanes) {
    const RowTotals totals(r, result, lanes, [&](int64_t) { return r.combiner.empty_total(); });
    if (unroll) {
      for (int64_t k = 0; k < r.depth; ++k) totals.add(unflatten(k, r.nest.combined));
    } else {
      r.e.loop(r.nest.combined, [&](const Position& combined) { totals.add(combined); });
    }
    for (int64_t row = 0; row < r.rows; ++row)
      r.finish(r.with_row(result, row), lanes, totals.get(row));
  });
}

// A block of totals stays in L1 while the operand goes by in the order in which it lies in memory.
void emit_streaming(const Reduction& r, const VectorLoops& loops, const Work& work,
                    const Splitter& split) {
  Emitter& e = r.e;
  const int64_t extent = product(loops.inner());
  const int64_t blocks = ceil_div(extent * r.rows * 4, e.machine().l1_bytes / 2);
  const int64_t block = std::min(extent, round_up(ceil_div(extent, blocks), loops.lanes));
  const Dims tiles = {product(loops.outer()), ceil_div(extent, block)};
  const int64_t for_threads =
      std::min({16 / product(tiles), r.depth / 128, r.depth * block / 32768});
  const Parts parts = split(std::max(for_threads, r.depth / kLongestRun));

  work.loop(joined(Dims{parts.count}, tiles), [&](const Position& unit) {
    const Index first = e.tile_start(unit[2], block, extent);
    const auto result_at = [&](const Index& i) {
      return joined(unflatten(unit[1], loops.outer()), unflatten(first + i, loops.inner()));
    };
    const int64_t pitch = round_up(block, loops.lanes);
    const TotalArray stored(e, r.combiner, r.rows * pitch);
    stored.fill(r.combiner.empty_total(), r.stage.lanes());

    Work::share(e, unit[0], parts.count).loop(ceil_div(r.depth, kStreams), [&](const Index& band) {
      emit_vector_loops(e, {.sizes = {block}, .lanes = loops.lanes}, Work::serial(e),
                        [&](const Position& at, Lanes lanes) {
                          const RowTotals totals(r, result_at(at[0]), lanes, [&](int64_t row) {
                            return stored.load(at[0] + row * pitch, lanes);
                          });
                          const Value start = e.value(band * kStreams);
                          e.loop(start, min(start + kStreams, r.depth), r.depth,
                                 [&](const Index& k) {
                                   if (r.depth * extent >= 1 << 17) e.lookahead = {k, kStreams};
                                   totals.add(unflatten(k, r.nest.combined));
                                   e.lookahead.reset();
                                 });
                          for (int64_t row = 0; row < r.rows; ++row)
                            stored.store(at[0] + row * pitch, lanes, totals.get(row));
                        });
    });

    e.loop(r.rows, [&](const Index& row) {
      for_each_vector(e, {block}, {r.stage.lanes()}, Work::serial(e),
                      [&](const Position& at, Lanes lanes) {
                        parts.finish(unit[0], r.with_row(result_at(at[0]), row), lanes,
                                     stored.load(row * pitch + at[0], lanes));
                      });
    });
  });
}

}  // namespace

VectorLoops plan_across(const Reduction& r) {
  Dims sizes = r.nest.result;
  for (const int64_t loop : r.nest.rows) sizes[loop] = 1;
  return plan_vector_loops(r.e, sizes, across_choices(r), [&](const Position& result, Lanes lanes) {
    Position combined;
    for (const int64_t size : r.nest.combined) combined.push_back(r.e.unknown(size));
    Elements elements(r.stage, lanes);
    r.terms(elements, r.with_row(result, r.e.unknown(r.rows)), combined);
    r.e.tally.cost += static_cast<double>(r.nest.reads.size());
    // With few terms, the rest of the stage weighs as much as they do.
    if (r.depth <= kShallow) r.finish(r.with_row(result, 0), lanes, r.combiner.empty_total());
  });
}

void emit_across(const Reduction& r, const VectorLoops& loops, const Work& work,
                 const Splitter& split) {
  const bool reads_again = r.stage.hero->is(Op::reduce_window) || r.stage.hero->is(Op::convolution);
  if (r.depth <= kShallow || (reads_again && product(loops.sizes) >= 64))
    return emit_in_registers(r, loops, work);
  emit_streaming(r, loops, work, split);
}

}  // namespace ulpine
