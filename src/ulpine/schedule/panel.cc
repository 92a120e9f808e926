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

PanelPacker::PanelPacker(const Reduction& r, const Factors& factors, PanelSource source,
                         const Array& panel, int64_t pitch, int lanes)
    : r_(r),
      e_(r.e),
      factors_(factors),
      source_(std::move(source)),
      panel_(panel),
      pitch_(pitch),
      steps_(product(source_.slab)),
      whole_{lanes, lanes} {
  by_rows_ = plan_vector_loops(e_, joined(source_.slab, Dims{source_.columns}), {lanes},
                               [&](const Position& at, Lanes vector) { store_row(at, vector); });
  const auto any_column = [&] {
    down_column(source_.column + e_.unknown(source_.columns), e_.unknown(steps_ / lanes) * lanes);
  };
  transposes_ = !by_rows_.regular && std::min(steps_, source_.columns) >= lanes &&
                e_.measure(any_column).irregular < lanes;
}

Value PanelPacker::along_row(const Index& column, Position at, Lanes lanes) const {
  const Position result = r_.place(source_.batch, 0, column + at.back());
  at.pop_back();
  return factors_.across(1, result, source_.depth_at(at), lanes);
}

Value PanelPacker::down_column(const Index& column, const Index& step) const {
  const auto depth = [&](const Index& lane) {
    return source_.depth_at(unflatten(step + lane, source_.slab));
  };
  return factors_.along(1, r_.place(source_.batch, 0, column), depth, whole_);
}

void PanelPacker::store_row(const Position& at, Lanes lanes) const {
  store_value(e_, panel_, flatten(at, joined(source_.slab, Dims{pitch_})), lanes,
              along_row(source_.column, at, lanes));
}

void PanelPacker::pack() const {
  if (!transposes_) {
    return emit_vector_loops(e_, by_rows_, Work::serial(e_),
                             [&](const Position& at, Lanes lanes) { store_row(at, lanes); });
  }
  // The weights are decoded in the order in which they lie, and transposed a square at a time.
  const int64_t side = whole_.width;
  const Index lane = e_.atoms.lane(whole_);
  const Array square = scratch_array(e_, factors_.scalar(), side * side);
  e_.loop(Dims{ceil_div(source_.columns, side), ceil_div(steps_, side)}, [&](const Position& tile) {
    const Index j = e_.tile_start(tile[0], side, source_.columns);
    const Index step = e_.tile_start(tile[1], side, steps_);
    e_.loop(side, [&](const Index& i) {
      store_value(e_, square, i * side + lane, whole_, down_column(source_.column + j + i, step));
    });
    Values rows;
    for (int64_t i = 0; i < side; ++i)
      rows.push_back(load_value(e_, square, lane + i * side, whole_));
    int64_t i = 0;
    for (const Value vector : transpose(rows))
      store_value(e_, panel_, (step + i++) * pitch_ + j + lane, whole_, vector);
  });
}

// The loads themselves are dropped, since nothing uses what they read.
void PanelPacker::prefetch_next(const Work& share) const {
  e_.looking_ahead(source_.column, {source_.columns, r_.columns}, [&](const Index& column) {
    if (!transposes_) {
      return emit_vector_loops(e_, by_rows_, share, [&](const Position& at, Lanes lanes) {
        along_row(column, at, lanes);
      });
    }
    share.loop(source_.columns, [&](const Index& j) {
      e_.loop(steps_ / whole_.width,
              [&](const Index& v) { down_column(column + j, v * whole_.width); });
    });
  });
}

}  // namespace ulpine
