#include <algorithm>
#include <numeric>

#include "ulpine/schedule/bf16_pairs.h"
#include "ulpine/schedule/panel.h"
#include "ulpine/schedule/reduction.h"

namespace ulpine {
namespace {

using kernel::Value;

// A unit of work decodes a panel of the second operand, some 64 columns by the whole depth, into
// scratch memory that stays in L2. Tiles of rows then pass over it with their totals in registers.
// The first operand is read where it lies, one factor at a time, so a convolution needs no copy of
// its windows.
class Matmul {
 public:
  explicit Matmul(const Reduction& r)
      : r_(r), e_(r.e), factors_(r), guarded_(may_meet_subnormals(r)) {
    const kernel::Machine& machine = e_.machine();
    const int bytes = std::max(bits_of(factors_.scalar()), 32) / 8;
    const int lanes = machine.vector_bits / 8 / bytes;
    lanes_ = {lanes, lanes};
    const int64_t even_share =
        ceil_div(r.columns, ceil_div(r.columns, machine.vector_registers >= 32 ? 4 * lanes : 64));
    tile_vectors_ = std::min<int64_t>(ceil_div(even_share, lanes), machine.vector_registers / 8);
    pitch_ = round_up(even_share, tile_vectors_ * lanes);
    columns_ = std::min(pitch_, r.columns);
    const int64_t most_rows =
        std::min<int64_t>((machine.vector_registers - tile_vectors_ - 1) / tile_vectors_, 8);
    tile_rows_ = ceil_div(r.rows, ceil_div(r.rows, most_rows));

    // A deeper panel is cut into slabs along the first contracted dimension, or along all as one.
    // A small result of a deep product is cut so too, since only its slabs can keep threads busy.
    const int64_t steps = product(factors_.depth());
    int64_t fitting = machine.l2_bytes / 2 / (pitch_ * bytes);
    few_tiles_ =
        r.batches * ceil_div(r.rows, 128) * ceil_div(r.columns, columns_) < 8 && steps >= 2048;
    if (few_tiles_) fitting = std::min(fitting, steps / 8);
    depth_ = steps / factors_.depth()[0] > fitting ? Dims{steps} : factors_.depth();
    slab_ = depth_;
    slab_[0] = ceil_div(depth_[0], ceil_div(steps, fitting));
    slabs_ = ceil_div(depth_[0], slab_[0]);
  }

  void emit(const Work& work, const Splitter& split) {
    const int64_t panels = ceil_div(r_.columns, columns_);
    const int64_t tiles = ceil_div(r_.rows, tile_rows_);
    // Each band of rows decodes the panel again, which takes some 32 tiles to repay.
    int64_t bands =
        std::clamp<int64_t>(ceil_div(16, r_.batches * panels), 1, std::max<int64_t>(tiles / 32, 1));
    if (slabs_ > 1) bands = std::max(bands, ceil_div(tiles, 96));
    const int64_t band_tiles = ceil_div(tiles, bands);
    // Weights too many for L2 arrive while the panel before them is in use.
    const bool prefetches =
        panels > 1 && slabs_ == 1 && r_.columns * r_.depth > e_.machine().l2_bytes / 2;

    const Parts parts = split(few_tiles_ ? std::min<int64_t>(slabs_, 16) : 1);

    work.loop(Dims{r_.batches, ceil_div(tiles, band_tiles), panels, parts.count},
              [&](const Position& unit) {
                const Value last_slab = e_.value((unit[3] + 1) * slabs_ / parts.count - 1);
                const Index column = e_.tile_start(unit[2], columns_, r_.columns);
                const TotalArray totals(e_, r_.combiner,
                                        (slabs_ > 1 ? band_tiles : 1) * tile_rows_ * pitch_);
                if (slabs_ > 1) totals.fill(r_.combiner.empty_total(), lanes_.width);

                Work::share(e_, unit[3], parts.count).loop(slabs_, [&](const Index& number) {
                  const Slab slab = pack(unit[0], column, number);
                  const Value count = min(tiles - e_.value(unit[1] * band_tiles), band_tiles);
                  e_.loop(e_.builder.index(0), count, band_tiles, [&](const Index& t) {
                    const Tile tile = {unit[0],
                                       e_.tile_start(unit[1] * band_tiles + t, tile_rows_, r_.rows),
                                       totals, slabs_ > 1 ? t * (tile_rows_ * pitch_) : 0};
                    if (prefetches) slab.packer.prefetch_next(Work::share(e_, t, band_tiles));
                    multiply(slab, tile);
                    e_.builder.branch(eq(e_.value(number), last_slab),
                                      [&] { finish(tile, column, parts, unit[3]); });
                  });
                });
              });
  }

 private:
  struct Slab {
    PanelPacker packer;
    Array panel;
    Index first;           // Along the first contracted dimension.
    Value skipped;         // The last slab overlaps the one before, and skips what that has added.
    Value least_exponent;  // If the product is guarded.
  };

  struct Tile {
    Index batch, row;
    const TotalArray& totals;
    Index slot;  // Of its first total.
  };

  using MultiplyAdd = std::function<Value(Value a, Value b, Value total)>;

  Position depth_at(const Index& first, Position within) const {
    within[0] = within[0] + first;
    return reshape(within, depth_, factors_.depth());
  }

  Slab pack(const Index& batch, const Index& column, const Index& number) const {
    const Index first = e_.tile_start(number, slab_[0], depth_[0]);
    const Array panel = scratch_array(e_, factors_.scalar(), product(slab_) * pitch_);
    const auto over_panel = [&](const VectorBody& body) {
      emit_vector_loops(e_, {.sizes = {panel.size}, .lanes = lanes_.width}, Work::serial(e_), body);
    };
    // Unused columns are computed on too, and must not hold subnormals, which are slow.
    if (columns_ < pitch_) {
      over_panel([&](const Position& at, Lanes lanes) {
        store_value(e_, panel, at[0], lanes, e_.builder.constant(factors_.scalar(), 0));
      });
    }
    const auto source_depth = [this, first](const Position& within) {
      return depth_at(first, within);
    };
    const PanelPacker packer(r_, factors_, {batch, column, columns_, slab_, source_depth}, panel,
                             pitch_, lanes_.width);
    packer.pack();

    Slab slab = {packer, panel.sealed(), first, e_.value(number * slab_[0] - first)};
    if (guarded_) {
      const LeastExponent least(e_.builder, lanes_.width);
      over_panel([&](const Position& at, Lanes lanes) {
        least.include(load_value(e_, slab.panel, at[0], lanes), lanes);
      });
      slab.least_exponent = least.get();
    }
    return slab;
  }

  Value least_exponent_of_rows(const Slab& slab, const Tile& tile) const {
    const LeastExponent least(e_.builder, lanes_.width);
    const VectorLoops loops = {
        .sizes = slab_, .first_inner = std::ssize(slab_) - 1, .lanes = lanes_.width};
    emit_vector_loops(e_, loops, Work::serial(e_), [&](const Position& within, Lanes lanes) {
      const auto depth = [&](const Index& lane) {
        Position at = within;
        at.back() = at.back().uniform() + lane;
        return depth_at(slab.first, at);
      };
      for (int64_t i = 0; i < tile_rows_; ++i)
        least.include(factors_.along(0, r_.place(tile.batch, tile.row + i, 0), depth, lanes),
                      lanes);
    });
    return least.get();
  }

  void multiply(const Slab& slab, const Tile& tile) const {
    const auto at_once = [&] {
      multiply_rows(slab, tile, 0, tile_rows_, [&](Value a, Value b, Value total) {
        return factors_.multiply_add(a, b, total);
      });
    };
    if (!guarded_) return at_once();
    // The exact way goes a few rows at a time, which keeps it quick to compile.
    const int64_t rows = tile_rows_ % 3 == 0 ? 3 : std::gcd(tile_rows_, 2);
    const auto exactly = [&] {
      e_.loop(tile_rows_ / rows, [&](const Index& i) {
        multiply_rows(slab, tile, i * rows, rows, multiply_add_pairs);
      });
    };
    e_.builder.branch(sums_stay_normal(least_exponent_of_rows(slab, tile), slab.least_exponent),
                      at_once, exactly, kernel::Likelihood::likely);
  }

  // `rows` rows of the tile from `first` on, a strip of tile_vectors_ at a time.
  void multiply_rows(const Slab& slab, const Tile& tile, const Index& first, int64_t rows,
                     const MultiplyAdd& multiply_add) const {
    e_.loop(pitch_ / (tile_vectors_ * lanes_.width), [&](const Index& strip) {
      const auto column = [&](int64_t j) {
        return (strip * tile_vectors_ + j) * lanes_.width + e_.atoms.lane(lanes_);
      };
      std::vector<kernel::Variable> sums;
      for (int64_t n = 0; n < rows * tile_vectors_; ++n)
        sums.emplace_back(splat(r_.combiner.empty_total()[0], lanes_.width));

      const auto step = [&](const Position& within) {
        for (int64_t i = 0; i < rows; ++i) {
          const auto depth = [&](const Index&) { return depth_at(slab.first, within); };
          const Value a =
              factors_.along(0, r_.place(tile.batch, tile.row + first + i, 0), depth, {});
          for (int64_t j = 0; j < tile_vectors_; ++j) {
            const kernel::Variable& sum = sums[i * tile_vectors_ + j];
            sum.set(multiply_add(
                a, load_value(e_, slab.panel, flatten(within, slab_) * pitch_ + column(j), lanes_),
                sum.get()));
          }
        }
      };
      e_.loop(slab.skipped, e_.builder.index(slab_[0]), slab_[0], [&](const Index& outer) {
        e_.loop(Dims(slab_.begin() + 1, slab_.end()),
                [&](const Position& inner) { step(joined(Position{outer}, inner)); });
      });

      for (int64_t n = 0; n < std::ssize(sums); ++n) {
        const Index slot =
            tile.slot + (first + n / tile_vectors_) * pitch_ + column(n % tile_vectors_);
        const Values sum = {sums[n].get()};
        tile.totals.store(
            slot, lanes_,
            slabs_ > 1 ? r_.combiner.merge(tile.totals.load(slot, lanes_), sum) : sum);
      }
    });
  }

  void finish(const Tile& tile, const Index& column, const Parts& parts, const Index& part) const {
    e_.loop(tile_rows_, [&](const Index& i) {
      for_each_vector(e_, {columns_}, {lanes_.width, r_.stage.widening()}, Work::serial(e_),
                      [&](const Position& at, Lanes lanes) {
                        parts.finish(part, r_.place(tile.batch, tile.row + i, column + at[0]),
                                     lanes,
                                     tile.totals.load(tile.slot + i * pitch_ + at[0], lanes));
                      });
    });
  }

  const Reduction& r_;
  Emitter& e_;
  Factors factors_;
  bool guarded_, few_tiles_;
  Lanes lanes_;
  int64_t tile_rows_, tile_vectors_;
  int64_t columns_, pitch_;  // Of a panel: those in use, and all.
  Dims depth_, slab_;        // The contracted dimensions, and as much of them as a panel holds.
  int64_t slabs_;
};

}  // namespace

void emit_matmul(const Reduction& r, const Work& work, const Splitter& split) {
  Matmul(r).emit(work, split);
}

}  // namespace ulpine
