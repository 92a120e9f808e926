#include <algorithm>
#include <bit>

#include "ulpine/schedule/reduction.h"

namespace ulpine {
namespace {

using kernel::Value;

// How far ahead weights are prefetched: enough to cover the latency of memory at 4 bits each.
constexpr int64_t kWeightsAhead = 8192;

// Whether the contracted dimensions are blocks, fields of a word, and words (see kernel_forms.cc).
// Each block is then unrolled, so that its fields share their load and their table.
bool is_interleaved(const Reduction& r) {
  const Dims& sizes = r.nest.combined;
  return r.stage.hero->is(Op::dot) && sizes.size() == 3 && sizes[1] <= 8 && sizes[2] == 16;
}

// Whether the weights of one column lie together for all batches, as blocks of a row do.
bool batches_lie_together(const Reduction& r) {
  const std::vector<LoopNest::Subscript>& subscripts = r.nest.reads.back().subscripts;
  return !subscripts.empty() && !subscripts[0].empty() &&
         contains(r.nest.columns, subscripts[0][0].loop);
}

// From vectors of partial totals, one vector whose lane i is the total of vector i.
Values fold_vectors(const Combiner& combiner, std::vector<Values> vectors) {
  vectors.resize(std::bit_ceil(vectors.size()), vectors.back());
  const auto merge_neighbours = [&](const Values& a, const Values* b) {
    std::array<Values, 2> halves;
    for (const int parity : {0, 1}) {
      for (size_t i = 0; i < a.size(); ++i)
        halves[parity].push_back(alternate_lanes(a[i], b != nullptr ? (*b)[i] : Value(), parity));
    }
    return combiner.merge(halves[0], halves[1]);
  };
  for (int lanes_each = vectors[0][0].lanes(); lanes_each > 1; lanes_each /= 2) {
    std::vector<Values> merged;
    for (size_t i = 0; i < vectors.size(); i += 2) {
      merged.push_back(
          merge_neighbours(vectors[i], vectors.size() > 1 ? &vectors[i + 1] : nullptr));
    }
    vectors = std::move(merged);
  }
  Values total;
  for (size_t i = 0; i < vectors[0].size(); ++i) {
    Values pieces;
    for (const Values& vector : vectors) pieces.push_back(vector[i]);
    total.push_back(concat_lanes(pieces));
  }
  return total;
}

// A unit of work is a block of columns for a tile of rows. A few columns at a time keep their
// totals in registers, sharing what they load. The block's totals then leave together, as one
// vector a row.
class Along {
 public:
  Along(const Reduction& r, const VectorLoops& loops)
      : r_(r), e_(r.e), loops_(loops), lanes_{loops.lanes, loops.lanes} {
    const kernel::Machine& machine = e_.machine();
    tile_rows_ = ceil_div(r.rows, ceil_div(r.rows, 8));
    // Totals get three quarters of the registers, and each column a few more for decoding.
    const int64_t registers = machine.vector_registers / std::max(loops.lanes / r.stage.lanes(), 1);
    const int64_t room =
        std::min(registers * 3 / 4 / tile_rows_, std::max<int64_t>(registers / 5, 2));
    tile_columns_ = is_contraction(*r.stage.hero) ? std::clamp<int64_t>(room, 1, r.columns) : 1;
    // The rows' operand is read again for each tile, so it goes in slabs that stay in L1.
    if (r.rows > 1 && r.columns >= 8 * tile_columns_)
      slabs_ = ceil_div(tile_rows_ * r.depth * 4, machine.l1_bytes * 3 / 4);
    // The hardware's prefetcher starts anew on each row of weights, and loses track of several.
    // A model's matrices come from memory even if each would fit in the cache.
    if (tile_columns_ > 1 && r.batches * r.columns * r.depth >= 1 << 16)
      tiles_ahead_ = ceil_div(kWeightsAhead, tile_columns_ * r.depth);
    const bool quick_totals = r.depth < 32 * r.stage.lanes() && r.columns > 1;
    const int64_t block =
        quick_totals || slabs_ > 1 ? std::min<int64_t>(r.stage.lanes(), r.columns) : 1;
    block_ = std::max<int64_t>(block / tile_columns_, 1) * tile_columns_;
  }

  void emit(const Work& work, const Splitter& split) {
    const Dims tiles = {r_.batches, ceil_div(r_.columns, block_), ceil_div(r_.rows, tile_rows_)};
    const int64_t for_threads = std::min(32 / product(tiles), r_.depth / 16384);
    const Parts parts = split(std::max(for_threads, r_.depth / lanes_.width / kLongestRun));
    const Dims order = batches_lie_together(r_) ? Dims{0, 2, 1, 3} : Dims{0, 1, 2, 3};
    work.loop(pick(joined(Dims{parts.count}, tiles), order), [&](const Position& turn) {
      const Position unit = pick(turn, order);
      const Index column = e_.tile_start(unit[2], block_, r_.columns);
      const Index row = e_.tile_start(unit[3], tile_rows_, r_.rows);
      const TotalArray totals(e_, r_.combiner, tile_rows_ * block_ * lanes_.width);
      if (slabs_ > 1) totals.fill(r_.combiner.empty_total(), lanes_.width);
      e_.loop(Dims{slabs_, block_ / tile_columns_}, [&](const Position& step) {
        const Work terms = Work::share(e_, unit[0] * slabs_ + step[0], parts.count * slabs_);
        const Index first = step[1] * tile_columns_;
        const auto tile = [&](const Index& start) {
          emit_tile(terms, totals, unit[1], row, start, first);
        };
        e_.looking_ahead(column + first, {tile_columns_, r_.columns, tiles_ahead_}, tile);
      });
      e_.loop(tile_rows_, [&](const Index& i) {
        std::vector<Values> vectors;
        for (int64_t j = 0; j < block_; ++j) vectors.push_back(totals.load(slot(i, j), lanes_));
        const Lanes lanes = lanes_for(block_, 64);
        const Position result = r_.place(unit[1], row + i, column + e_.atoms.lane(lanes));
        parts.finish(unit[0], result, lanes, fold_vectors(r_.combiner, vectors));
      });
    });
  }

 private:
  Index slot(const Index& row, const Index& column) const {
    return (row * block_ + column) * lanes_.width + e_.atoms.lane(lanes_);
  }

  void sweep(const Work& work, const VectorBody& body) const {
    if (!is_interleaved(r_)) return emit_vector_loops(e_, loops_, work, body);
    const Dims& sizes = r_.nest.combined;
    work.loop(sizes[0], [&](const Index& block) {
      for (int64_t first = 0; first < sizes[2]; first += lanes_.width) {
        for (int64_t field = 0; field < sizes[1]; ++field)
          body({block, field, e_.atoms.lane(lanes_) + first}, lanes_);
      }
    });
  }

  // The tile at (row, column), which is `first` columns into its block.
  void emit_tile(const Work& terms, const TotalArray& totals, const Index& batch, const Index& row,
                 const Index& column, const Index& first) const {
    struct Point {
      Position result;
      Index slot;
      Accumulator total;
    };
    std::vector<Point> points;
    for (int64_t i = 0; i < tile_rows_; ++i) {
      for (int64_t j = 0; j < tile_columns_; ++j) {
        const Index at = slot(i, first + j);
        const Values start = slabs_ > 1 ? totals.load(at, lanes_) : r_.combiner.empty_total();
        points.push_back(
            {r_.place(batch, row + i, column + j), at, Accumulator(start, lanes_.width)});
      }
    }
    sweep(terms, [&](const Position& combined, Lanes lanes) {
      Elements elements(r_.stage, lanes);
      for (const Point& point : points) {
        const Values values = r_.terms(elements, point.result, combined);
        point.total.update([&](const Values& total) { return r_.combiner.add(total, values); },
                           lanes);
      }
    });
    for (const Point& point : points) totals.store(point.slot, lanes_, point.total.get());
  }

  const Reduction& r_;
  Emitter& e_;
  const VectorLoops& loops_;
  Lanes lanes_;
  int64_t tile_rows_, tile_columns_, block_, slabs_ = 1;
  int64_t tiles_ahead_ = 0;
};

}  // namespace

VectorLoops plan_along(const Reduction& r) {
  const int lanes = r.stage.lanes();
  if (is_interleaved(r))
    return {.sizes = r.nest.combined, .first_inner = 2, .lanes = lanes, .cost = 0, .regular = true};
  // One row's totals need several registers, or each add waits for the one before. Bytes also
  // decode fastest a whole register at a time.
  const int widest = is_contraction(*r.stage.hero) ? r.e.machine().vector_registers / 8 : 2;
  const LoopChoices choices = {.lanes = lanes,
                               .widening = r.rows == 1 && r.depth >= 8 * lanes ? widest : 1,
                               .repeatable = false};
  return plan_vector_loops(
      r.e, r.nest.combined, choices, [&](const Position& combined, Lanes vector) {
        Elements elements(r.stage, vector);
        r.terms(elements,
                r.place(r.e.unknown(r.batches), r.e.unknown(r.rows), r.e.unknown(r.columns)),
                combined);
        r.e.tally.cost += static_cast<double>(r.nest.reads.size());
      });
}

void emit_along(const Reduction& r, const VectorLoops& loops, const Work& work,
                const Splitter& split) {
  Along(r, loops).emit(work, split);
}

}  // namespace ulpine
