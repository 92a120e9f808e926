#include "ulpine/schedule/panel.h"

namespace ulpine {

using kernel::Scalar;
using kernel::Value;

Factors::Factors(const Reduction& r) : r_(r), depth_(r.nest.combined) {
  per_word_ = r.multiplies_words() ? 32 / r.nest.reads[0].array->type().bits : 1;
  if (depth_.empty()) depth_ = {1};
  depth_.back() /= per_word_;
}

Scalar Factors::scalar() const {
  return per_word_ > 1 ? Scalar::u32 : r_.combiner.empty_total()[0].scalar();
}

Value Factors::codes(int64_t read, const Position& result, Position depth, const Index& within,
                     Lanes lanes) const {
  depth.back() = depth.back() * per_word_ + within;
  Elements elements(r_.stage, lanes);
  const kernel::Element element = r_.term(elements, read, result, depth);
  return per_word_ == 1 ? element.value
                        : cast(element.code, kernel::integer_scalar(32 / per_word_, false));
}

Value Factors::across(int64_t read, const Position& result, const Position& depth,
                      Lanes lanes) const {
  if (per_word_ == 1) return codes(read, result, depth, 0, lanes);
  Value word = r_.e.builder.constant(Scalar::u32, 0);
  for (int i = 0; i < per_word_; ++i)
    word = word | cast(codes(read, result, depth, i, lanes), Scalar::u32) << 32 / per_word_ * i;
  return word;
}

Value Factors::along(int64_t read, const Position& result,
                     const std::function<Position(const Index&)>& depth, Lanes lanes) const {
  const Lanes narrow = {lanes.width * per_word_, lanes.count * per_word_};
  const Index lane = r_.e.atoms.lane(narrow);
  const Value vector =
      splat(codes(read, result, depth(lane / per_word_), lane % per_word_, narrow), narrow.width);
  return bitcast(vector, scalar());
}

Value Factors::multiply_add(Value a, Value b, Value total) const {
  if (per_word_ == 1) return r_.combiner.add({total}, {a, b})[0];
  const auto elements = [&](int64_t read, Value words) {
    const ElementType type = r_.nest.reads[read].array->type();
    return bitcast(splat(words, total.lanes()),
                   kernel::integer_scalar(type.bits, type.is_integer() && type.is_signed));
  };
  const Value x = elements(0, a);
  const Value y = elements(1, b);
  return y.scalar() == Scalar::u8 ? dot_words(y, x, total) : dot_words(x, y, total);
}

void pack_panel(const Reduction& r, const Factors& factors, const PanelSource& source,
                const Array& panel, int64_t pitch, int lanes) {
  Emitter& e = r.e;
  const int64_t steps = product(source.slab);
  const Lanes whole = {lanes, lanes};
  const auto column_at = [&](const Index& j) {
    return r.place(source.batch, 0, source.column + j);
  };
  const VectorBody by_rows = [&](Position at, Lanes vector) {
    const Index j = at.back();
    at.pop_back();
    store_value(e, panel, flatten(at, source.slab) * pitch + j, vector,
                factors.across(1, column_at(j), source.depth_at(at), vector));
  };
  const auto down_column = [&](const Index& j, const Index& step) {
    return factors.along(
        1, column_at(j),
        [&](const Index& lane) { return source.depth_at(unflatten(step + lane, source.slab)); },
        whole);
  };
  const auto lies_along_depth = [&] {
    return e.measure([&] {
              down_column(e.unknown(source.columns), e.unknown(steps / lanes) * lanes);
            }).irregular < lanes;
  };
  const VectorLoops loops =
      plan_vector_loops(e, joined(source.slab, Dims{source.columns}), {lanes}, by_rows);
  if (loops.regular || std::min(steps, source.columns) < lanes || !lies_along_depth()) {
    return emit_vector_loops(e, loops, Work::serial(e), by_rows);
  }

  // The weights are decoded in the order in which they lie, and transposed a square at a time.
  const Index lane = e.atoms.lane(whole);
  const Array square = scratch_array(e, factors.scalar(), int64_t{lanes} * lanes);
  e.loop(Dims{ceil_div(source.columns, lanes), ceil_div(steps, lanes)}, [&](const Position& tile) {
    const Index j = e.tile_start(tile[0], lanes, source.columns);
    const Index step = e.tile_start(tile[1], lanes, steps);
    e.loop(lanes, [&](const Index& i) {
      store_value(e, square, i * lanes + lane, whole, down_column(j + i, step));
    });
    Values rows;
    for (int64_t i = 0; i < lanes; ++i)
      rows.push_back(load_value(e, square, lane + i * lanes, whole));
    int64_t i = 0;
    for (const Value vector : transpose(rows))
      store_value(e, panel, (step + i++) * pitch + j + lane, whole, vector);
  });
}

}  // namespace ulpine
