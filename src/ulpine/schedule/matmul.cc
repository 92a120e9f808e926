#include <algorithm>

#include "ulpine/schedule/reduction.h"

namespace ulpine {
namespace {

using kernel::Scalar;
using kernel::Value;

// A unit of work decodes a panel of the second operand, some 64 columns by the whole depth, into
// scratch memory that stays in L2. Tiles of rows then pass over it with their totals in registers.
// The first operand is read where it lies, one scalar at a time, so a convolution needs no copy of
// its windows.
class Matmul {
 public:
  explicit Matmul(const Reduction& r)
      : r_(r), e_(r.e), scalar_(r.combiner.empty_total()[0].scalar()) {
    const kernel::Machine& machine = e_.machine();
    const int lanes = machine.vector_bits / std::max(bits_of(scalar_), 32);
    lanes_ = {lanes, lanes};
    const int64_t even_share =
        ceil_div(r.columns, ceil_div(r.columns, machine.vector_registers >= 32 ? 4 * lanes : 64));
    tile_vectors_ = std::min<int64_t>(ceil_div(even_share, lanes), machine.vector_registers / 8);
    width_ = round_up(even_share, tile_vectors_ * lanes);
    used_width_ = std::min(width_, r.columns);
    const int64_t most_rows =
        std::min<int64_t>((machine.vector_registers - tile_vectors_ - 1) / tile_vectors_, 8);
    tile_rows_ = ceil_div(r.rows, ceil_div(r.rows, most_rows));

    // A deeper panel is cut into slabs along the first contracted dimension, or along all as one.
    const int64_t fitting = machine.l2_bytes / 2 / (width_ * ceil_div(bits_of(scalar_), 8));
    depth_ = r.nest.combined;
    if (depth_.empty() || r.depth / depth_[0] > fitting) depth_ = {r.depth};
    slab_ = depth_;
    slab_[0] = ceil_div(depth_[0], ceil_div(r.depth, fitting));
    slabs_ = ceil_div(depth_[0], slab_[0]);
  }

  void emit(const Work& work) {
    const int64_t panels = ceil_div(r_.columns, used_width_);
    const int64_t tiles = ceil_div(r_.rows, tile_rows_);
    // Each band of rows decodes the panel again, which 16 tiles are enough to repay.
    int64_t bands =
        std::clamp<int64_t>(ceil_div(32, r_.batches * panels), 1, std::max<int64_t>(tiles / 16, 1));
    if (slabs_ > 1) bands = std::max(bands, ceil_div(tiles, 96));
    const int64_t band_tiles = ceil_div(tiles, bands);

    work.loop(Dims{r_.batches, ceil_div(tiles, band_tiles), panels}, [&](const Position& unit) {
      const Index column = e_.tile_start(unit[2], used_width_, r_.columns);
      const Array panel = scratch_array(e_, scalar_, product(slab_) * width_);
      const TotalArray totals(e_, r_.combiner, (slabs_ > 1 ? band_tiles : 1) * tile_rows_ * width_);
      if (slabs_ > 1) totals.fill(r_.combiner.empty_total(), lanes_.width);
      // Unused columns are computed on too, and must not hold subnormals, which are slow.
      if (used_width_ < width_) clear(panel);

      e_.loop(slabs_, [&](const Index& slab) {
        const Index first = e_.tile_start(slab, slab_[0], depth_[0]);
        pack(panel, unit[0], column, first);
        const Array packed = panel.sealed();
        const Value count = min(tiles - e_.value(unit[1] * band_tiles), band_tiles);
        e_.loop(e_.builder.index(0), count, band_tiles, [&](const Index& t) {
          const Index row = e_.tile_start(unit[1] * band_tiles + t, tile_rows_, r_.rows);
          const Index slot = slabs_ > 1 ? t * (tile_rows_ * width_) : 0;
          // The last slab overlaps the one before, and skips what that has added.
          const Value skipped = e_.value(slab * slab_[0] - first);
          e_.loop(width_ / (tile_vectors_ * lanes_.width), [&](const Index& strip) {
            multiply(packed, totals, slot, strip * (tile_vectors_ * lanes_.width), unit[0], row,
                     first, skipped);
          });
          e_.builder.branch(eq(e_.value(slab), slabs_ - 1),
                            [&] { finish(totals, slot, unit[0], row, column); });
        });
      });
    });
  }

 private:
  // The contracted position that lies at `within` the slab that starts at `first`.
  Position combined_at(Position within, const Index& first) const {
    within[0] = within[0] + first;
    return reshape(within, depth_, r_.nest.combined);
  }

  void clear(const Array& panel) const {
    for_each_vector(e_, {panel.size}, {lanes_.width}, Work::serial(e_),
                    [&](const Position& at, Lanes lanes) {
                      store_value(e_, panel, at[0], lanes, r_.combiner.empty_total()[0]);
                    });
  }

  void pack(const Array& panel, const Index& batch, const Index& column, const Index& first) const {
    const auto weights = [&](const Position& within, const Index& j, Lanes lanes) {
      Elements elements(r_.stage, lanes);
      return r_.term(elements, 1, r_.place(batch, 0, column + j), combined_at(within, first));
    };
    const VectorBody by_rows = [&](Position at, Lanes lanes) {
      const Index j = at.back();
      at.pop_back();
      store_value(e_, panel, flatten(at, slab_) * width_ + j, lanes, weights(at, j, lanes));
    };
    const VectorLoops loops =
        plan_vector_loops(e_, joined(slab_, Dims{used_width_}), {lanes_.width}, by_rows);
    const int64_t count = product(slab_);
    const Index lane = e_.atoms.lane(lanes_);
    const auto regular_along_depth = [&] {
      return e_.measure([&] {
                 weights(unflatten(e_.unknown(count / lanes_.width) * lanes_.width + lane, slab_),
                         e_.unknown(used_width_), lanes_);
               }).irregular < lanes_.width / 2.0;
    };
    if (loops.regular || std::min(count, used_width_) < lanes_.width || !regular_along_depth()) {
      return emit_vector_loops(e_, loops, Work::serial(e_), by_rows);
    }

    // The weights lie along the depth: they are decoded that way, and transposed a square at a
    // time.
    const Array square = scratch_array(e_, scalar_, int64_t{lanes_.width} * lanes_.width);
    e_.loop(Dims{ceil_div(used_width_, lanes_.width), ceil_div(count, lanes_.width)},
            [&](const Position& tile) {
              const Index j = e_.tile_start(tile[0], lanes_.width, used_width_);
              const Index k = e_.tile_start(tile[1], lanes_.width, count);
              e_.loop(lanes_.width, [&](const Index& i) {
                store_value(e_, square, i * lanes_.width + lane, lanes_,
                            weights(unflatten(k + lane, slab_), j + i, lanes_));
              });
              Values rows;
              for (int64_t i = 0; i < lanes_.width; ++i)
                rows.push_back(load_value(e_, square, lane + i * lanes_.width, lanes_));
              int64_t i = 0;
              for (const Value vector : transpose(rows))
                store_value(e_, panel, (k + i++) * width_ + j + lane, lanes_, vector);
            });
  }

  // One tile: tile_rows_ by tile_vectors_, from column `strip` of the panel.
  void multiply(const Array& panel, const TotalArray& totals, const Index& slot, const Index& strip,
                const Index& batch, const Index& row, const Index& first, Value skipped) const {
    const Index lane = e_.atoms.lane(lanes_) + strip;
    const auto slot_of = [&](int64_t n) {
      return slot + lane + (n / tile_vectors_ * width_ + n % tile_vectors_ * lanes_.width);
    };
    std::vector<Accumulator> tile;
    for (int64_t n = 0; n < tile_rows_ * tile_vectors_; ++n) {
      tile.emplace_back(slabs_ > 1 ? totals.load(slot_of(n), lanes_) : r_.combiner.empty_total(),
                        lanes_.width);
    }
    const auto step = [&](const Position& within) {
      Elements scalars(r_.stage, {});
      for (int64_t n = 0; n < std::ssize(tile); ++n) {
        const Value a = r_.term(scalars, 0, r_.place(batch, row + n / tile_vectors_, 0),
                                combined_at(within, first));
        const Value b = load_value(
            e_, panel, flatten(within, slab_) * width_ + lane + n % tile_vectors_ * lanes_.width,
            lanes_);
        tile[n].update([&](const Values& total) { return r_.combiner.add(total, {a, b}); }, lanes_);
      }
    };
    e_.loop(skipped, e_.builder.index(slab_[0]), slab_[0], [&](const Index& outer) {
      e_.loop(Dims(slab_.begin() + 1, slab_.end()),
              [&](const Position& inner) { step(joined(Position{outer}, inner)); });
    });
    for (int64_t n = 0; n < std::ssize(tile); ++n) totals.store(slot_of(n), lanes_, tile[n].get());
  }

  void finish(const TotalArray& totals, const Index& slot, const Index& batch, const Index& row,
              const Index& column) const {
    e_.loop(tile_rows_, [&](const Index& i) {
      for_each_vector(e_, {used_width_}, {lanes_.width}, Work::serial(e_),
                      [&](const Position& at, Lanes lanes) {
                        r_.finish(r_.place(batch, row + i, column + at[0]), lanes,
                                  totals.load(slot + i * width_ + at[0], lanes));
                      });
    });
  }

  const Reduction& r_;
  Emitter& e_;
  Scalar scalar_;
  Lanes lanes_;
  int64_t tile_rows_, tile_vectors_;
  int64_t width_, used_width_;  // Of a panel.
  Dims depth_, slab_;           // The contracted dimensions, and as much of them as a panel holds.
  int64_t slabs_;
};

}  // namespace

void emit_matmul(const Reduction& r, const Work& work) { Matmul(r).emit(work); }

}  // namespace ulpine
