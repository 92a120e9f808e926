#include "ulpine/schedule/vector_loops.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace ulpine {
namespace {

using kernel::Value;

// The elements in a unit of parallel work: enough to hide the unit's own overhead.
constexpr int64_t kUnitElements = 4096;
// What starting a row costs, in instructions.
constexpr double kRowCost = 4;
// Widening stops at a body of this many instructions.
constexpr double kLongestBody = 800;

void run_at(Emitter& e, const VectorLoops& loops, const Position& outer, const Index& first,
            Lanes lanes, const VectorBody& body) {
  body(joined(outer, unflatten(first + e.atoms.lane(lanes), loops.inner())), lanes);
}

// The outer dimension in which the most strided loads are contiguous.
std::optional<int64_t> dimension_to_transpose(const Tally& tally, const Position& outer,
                                              const Dims& sizes) {
  std::optional<int64_t> best;
  int64_t most = 0;
  for (int64_t dim = 0; dim < std::ssize(outer); ++dim) {
    const auto loads = std::ranges::count_if(
        tally.strided, [&](const Index& index) { return index.factor_of(outer[dim]) == 1; });
    if (loads <= most || sizes[dim] < 4) continue;
    best = dim;
    most = loads;
  }
  return best;
}

VectorLoops try_loops(Emitter& e, VectorLoops loops, LoopChoices choices, const VectorBody& body) {
  const int64_t extent = product(loops.inner());
  const Lanes lanes = lanes_for(extent, loops.lanes);
  loops.lanes = lanes.width;
  loops.weight = choices.weight;
  Position outer;
  const Tally tally = e.measure([&] {
    for (const int64_t size : loops.outer()) outer.push_back(e.unknown(size));
    run_at(e, loops, outer, e.unknown(extent / lanes.count) * lanes.width, lanes, body);
  });

  // A tally counts whole vectors, but gathers by the lane.
  const double registers = std::max(1, lanes.width / choices.lanes);
  double cost = (tally.cost - tally.irregular) * registers + tally.irregular + 1;
  if (choices.repeatable && lanes.width <= choices.lanes && product(loops.sizes) >= 1024) {
    loops.transposed = dimension_to_transpose(tally, outer, loops.sizes);
  }
  if (loops.transposed) cost -= 0.8 * tally.irregular;
  loops.cost = (cost * static_cast<double>(ceil_div(extent, lanes.width)) + kRowCost) /
               static_cast<double>(extent);
  loops.regular = tally.irregular == 0;
  return loops;
}

// The vectors of one row, or those of its chunk number `chunk`.
void emit_row(Emitter& e, const VectorLoops& loops, const Index& chunk, int64_t chunks,
              const std::function<void(const Index& first, Lanes)>& vector) {
  const int64_t extent = product(loops.inner());
  const int64_t whole = extent / loops.lanes;
  const auto full = [&](const Index& v) { vector(v * loops.lanes, {loops.lanes, loops.lanes}); };
  const auto last = [&] {
    vector(whole * loops.lanes, lanes_for(extent % loops.lanes, loops.lanes));
  };
  if (chunks == 1) {
    e.loop(whole, full);
    if (extent % loops.lanes != 0) last();
    return;
  }
  const int64_t per_chunk = ceil_div(whole, chunks);
  const Value first = e.value(chunk * per_chunk);
  e.loop(first, min(first + per_chunk, whole), whole, full);
  if (extent % loops.lanes != 0) e.builder.branch(eq(e.value(chunk), chunks - 1), last);
}

void emit_transposed(Emitter& e, const VectorLoops& loops, int64_t dim, const Work& work,
                     const VectorBody& body) {
  const int64_t size = loops.sizes[dim];
  const int tile =
      static_cast<int>(std::bit_floor<uint64_t>(std::min<int64_t>(size, std::max(loops.lanes, 8))));
  const int64_t extent = product(loops.inner());
  const Lanes lanes = lanes_for(extent, loops.lanes);
  Dims tiles = loops.outer();
  tiles[dim] = ceil_div(size, tile);
  work.loop(tiles, [&](Position outer) {
    const Index start = e.tile_start(outer[dim], tile, size);
    e.loop(ceil_div(extent, lanes.count), [&](const Index& v) {
      const Index first = e.tile_start(v, lanes.count, extent);
      e.loop(tile, [&](const Index& step) {
        outer[dim] = start + step;
        const auto enclosing = std::exchange(e.transposed, {{step, tile}});
        run_at(e, loops, outer, first, lanes, body);
        e.transposed = enclosing;
      });
    });
  });
}

}  // namespace

Lanes lanes_for(int64_t count, int lanes) {
  if (count >= lanes) return {lanes, lanes};
  return {static_cast<int>(std::bit_ceil<uint64_t>(count)), static_cast<int>(count)};
}

VectorLoops plan_vector_loops(Emitter& e, const Dims& sizes, LoopChoices choices,
                              const VectorBody& body) {
  if (product(sizes) == 1) return {.sizes = sizes, .cost = 1, .regular = true};
  std::optional<VectorLoops> best;
  for (int64_t first = 0; first < std::ssize(sizes) && !(best && best->regular); ++first) {
    if (sizes[first] == 1) continue;
    const VectorLoops loops = try_loops(e, {sizes, first, choices.lanes}, choices, body);
    if (!best || loops.cost < best->cost) best = loops;
  }
  const int64_t extent = product(best->inner());
  for (int widening = choices.widening; widening > 1 && best->regular; widening /= 2) {
    const int lanes = choices.lanes * widening;
    if (best->cost * lanes > kLongestBody || (extent < 4 * lanes && extent % lanes != 0)) continue;
    const VectorLoops wide = try_loops(e, {sizes, best->first_inner, lanes}, choices, body);
    if (wide.regular) return wide;
  }
  return *best;
}

void emit_vector_loops(Emitter& e, const VectorLoops& loops, const Work& work,
                       const VectorBody& body) {
  if (loops.transposed) return emit_transposed(e, loops, *loops.transposed, work, body);
  const int64_t chunk = std::max<int64_t>(kUnitElements / loops.weight, loops.lanes);
  const int64_t chunks =
      work.is_serial() ? 1 : std::max<int64_t>(1, product(loops.inner()) / chunk);
  work.loop(Dims{product(loops.outer()), chunks}, [&](const Position& unit) {
    const Position outer = unflatten(unit[0], loops.outer());
    emit_row(e, loops, unit[1], chunks,
             [&](const Index& first, Lanes lanes) { run_at(e, loops, outer, first, lanes, body); });
  });
}

void for_each_vector(Emitter& e, const Dims& sizes, LoopChoices choices, const Work& work,
                     const VectorBody& body) {
  emit_vector_loops(e, plan_vector_loops(e, sizes, choices, body), work, body);
}

}  // namespace ulpine
