#include "ulpine/schedule/array_access.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "ulpine/schedule/packing.h"
#include "ulpine/schedule/shuffles.h"

namespace ulpine {
namespace {

using kernel::lane_list;
using kernel::Scalar;
using kernel::Value;

constexpr int64_t kCacheLine = 64;

// In instructions for each lane, as measured on Zen 5.
constexpr double kGatherCost = 4;

int power_of_two_from(int64_t n) {
  return static_cast<int>(std::bit_ceil(static_cast<uint64_t>(n)));
}

// What memory is addressed in: elements, or bytes if elements are smaller.
Scalar unit_of(ElementType type) {
  return kernel::integer_scalar(std::max(type.storage_bits(), 8), false);
}
int64_t bytes_of(Scalar scalar) { return bits_of(scalar) / 8; }

// The constant is added last, so that it becomes the displacement of an address that others share.
Value address(Emitter& e, Value pointer, const Index& bytes) {
  return offset(offset(pointer, e.value(bytes - bytes.constant())), bytes.constant());
}

// How far each lane in use is from the uniform part of `index`, if that is known.
std::optional<Dims> lane_offsets(const Index& index, Lanes lanes) {
  const Index varying = index.varying();
  Dims offsets;
  for (int lane = 0; lane < lanes.count; ++lane) {
    const std::optional<int64_t> offset = varying.in_lane(lane);
    if (!offset) return std::nullopt;
    offsets.push_back(*offset);
  }
  return offsets;
}

// The distance between neighbouring lanes, or zero if it is not one number.
int64_t stride_of(const std::optional<Dims>& offsets) {
  if (!offsets || (*offsets)[0] != 0) return 0;
  if (offsets->size() == 1) return 1;
  for (int64_t lane = 0; lane < std::ssize(*offsets); ++lane) {
    if ((*offsets)[lane] != lane * (*offsets)[1]) return 0;
  }
  return (*offsets)[1];
}

class Load {
 public:
  Load(Emitter& e, const Array& array, const Index& index, Lanes lanes, Bounds bounds)
      : e_(e),
        array_(array),
        index_(index - array.origin),
        lanes_(lanes),
        bits_(array.type.storage_bits()),
        unit_(unit_of(array.type)),
        guarded_(bounds == Bounds::unknown && !index_.within(array.size)) {}

  Value codes() {
    if (!index_.varies()) return one_by_one();
    const std::optional<Dims> offsets = lane_offsets(index_, lanes_);
    const int64_t stride = stride_of(offsets);
    if (const std::optional<int64_t> field = field_of_records(stride)) {
      const int64_t record_bits = stride * bits_;
      if (record_bits == 8 || record_bits == 16 || record_bits == 32)
        return from_words(stride, *field);
      if (stride <= 4) return from_span(*offsets, -*field, stride * lanes_.count);
    }
    if (offsets) {
      const auto [least, most] = std::ranges::minmax(*offsets);
      if (most - least < 4 * lanes_.width) return from_span(*offsets, least, most - least + 1);
    }
    if (const Value entries = from_small_array(); entries.defined()) return entries;
    if (const Value column = from_transposed_tile(stride); column.defined()) return column;
    if (stride != 0 && !guarded_) e_.tally.strided.push_back(index_);
    e_.charge_irregular(kGatherCost * lanes_.count);
    return one_by_one();
  }

 private:
  Value units_at(Value positions) {
    kernel::Builder& b = e_.builder;
    if (positions.lanes() > 1)
      return b.gather(unit_, array_.pointer, positions, array_.memory, lanes_.count);
    return b.load({unit_}, offset(array_.pointer, positions * bytes_of(unit_)), array_.memory);
  }

  Value one_by_one() {
    if (!index_.varies() && !guarded_ && bits_ >= 8) {
      return e_.builder.load({unit_}, address(e_, array_.pointer, index_ * bytes_of(unit_)),
                             array_.memory);
    }
    Value position = e_.value(index_);
    if (array_.size * 8 > INT32_MAX) position = cast(position, Scalar::i64);
    if (guarded_) position = min(max(position, 0), array_.size - 1);
    if (bits_ >= 8) return units_at(position);
    const Value start = position * bits_;
    Value word = cast(units_at(start >> 3), Scalar::u32);
    if (8 % bits_ != 0) word = word | cast(units_at((start + (bits_ - 1)) >> 3), Scalar::u32) << 8;
    return word >> cast(start & 7, Scalar::u32);
  }

  // Every n-th element is one field of consecutive records. Loading those whole lets the other
  // fields share the load.
  std::optional<int64_t> field_of_records(int64_t stride) const {
    if (stride < 2 || guarded_ || index_.step() % stride != 0 || array_.size % stride != 0)
      return std::nullopt;
    return index_.constant() - floor_div(index_.constant(), stride) * stride;
  }

  Value from_words(int64_t stride, int64_t field) {
    const Array words = {array_.pointer, integer_type(static_cast<int>(stride * bits_), false),
                         array_.size / stride, array_.memory};
    const Value codes =
        cast(load_codes(e_, words, index_ / stride, lanes_), Scalar::u32) >> field * bits_;
    return array_.type == PRED ? codes & 1 : codes;
  }

  // Lanes that lie within `span` elements from the one at offset `least`.
  Value from_span(const Dims& offsets, int64_t least, int64_t span) {
    const Index first = index_.uniform() + least;
    const auto position = [&](int lane) {
      return lane < lanes_.count ? offsets[lane] - least : lane % span;
    };
    const bool in_order = stride_of(offsets) == 1;
    e_.tally.cost += 1;
    if (!in_order) e_.charge_irregular(1 + static_cast<double>(span) / lanes_.width);
    if (bits_ >= 8) {
      return with_units(first, span, guarded_, [&](Value units) {
        return in_order ? slice_lanes(units, 0, lanes_.width)
                        : shuffle(units, lane_list(lanes_.width, position));
      });
    }

    // If the first field's place in its byte is not known, the span may need a byte more than is
    // there.
    const Index start = first * bits_;
    const bool placed = start.step() % 8 == 0;
    const int64_t lead = placed ? (start % 8).constant() : 0;
    const Value shift = placed ? Value() : e_.value(start) & 7;
    const auto starts =
        lane_list(lanes_.width, [&](int lane) { return lead + position(lane) * bits_; });
    if (!placed) e_.charge_irregular(4);
    return with_units(start / 8, ceil_div((placed ? lead : 7) + span * bits_, 8),
                      guarded_ || !placed,
                      [&](Value bytes) { return unpack_fields(bytes, starts, bits_, shift); });
  }

  // `arrange` of `count` consecutive units. Where they may pass an end of the array, that is
  // tested.
  Value with_units(const Index& first, int64_t count, bool may_pass_end,
                   const std::function<Value(Value)>& arrange) {
    kernel::Builder& b = e_.builder;
    const kernel::Type type = {unit_, power_of_two_from(count)};
    const auto plain = [&] {
      return b.load(type, address(e_, array_.pointer, first * bytes_of(unit_)), array_.memory,
                    static_cast<int>(count));
    };
    if (e_.lookahead) {
      const int64_t ahead =
          index_.factor_of(e_.lookahead->variable) * e_.lookahead->distance * bits_ / 8;
      for (int64_t line = 0; ahead != 0 && line < count * bytes_of(unit_); line += kCacheLine) {
        b.prefetch(address(e_, array_.pointer, first * bytes_of(unit_) + ahead + line));
      }
    }
    if (!may_pass_end) return arrange(plain());

    const int64_t total = ceil_div(array_.size * bits_, bits_of(unit_));
    const Value start = e_.value(first);
    const kernel::Variable units(splat(b.constant(unit_, 0), type.lanes));
    const auto clamped = [&] {
      const Value copy = b.scratch(type.lanes * bytes_of(unit_));
      b.loop(count, [&](Value i) {
        b.store(offset(copy, i * bytes_of(unit_)), units_at(min(max(start + i, 0), total - 1)));
      });
      units.set(b.load(type, copy, kernel::Memory::changing));
    };
    const Value fits = cast(start, Scalar::u64) < std::max<int64_t>(total - count + 1, 0);
    b.branch(fits, [&] { units.set(plain()); }, clamped, kernel::Likelihood::likely);
    return arrange(units.get());
  }

  // A codebook, say, stays in a few registers.
  Value from_small_array() {
    const Scalar lane = bits_ == 16 ? Scalar::u32 : unit_;
    if (bits_ < 8 || array_.size * bits_of(lane) > 4 * e_.machine().vector_bits || array_.size < 2)
      return {};
    const kernel::Type whole = {unit_, power_of_two_from(array_.size)};
    const Value table =
        e_.builder.load(whole, array_.pointer, array_.memory, static_cast<int>(array_.size));
    e_.charge_irregular(3);
    return lookup(cast(table, lane), cast(e_.value(index_), lane));
  }

  Value from_transposed_tile(int64_t stride) {
    if (stride == 0 || guarded_ || !e_.transposed || array_.memory != kernel::Memory::fixed)
      return {};
    const auto [counter, count] = *e_.transposed;
    const Index corner = index_.uniform() - counter;
    const Value loop = e_.value(counter);
    if (corner.is_inside(loop)) return {};

    Array tile;
    e_.builder.before_loop(loop, [&] {
      const Lanes along = {count, count};
      Values rows;
      for (int lane = 0; lane < lanes_.width; ++lane) {
        const Index row = array_.origin + corner + stride * std::min(lane, lanes_.count - 1);
        rows.push_back(load_codes(e_, array_, row + e_.atoms.lane(along), along));
      }
      tile = scratch_array(e_, rows[0].scalar(), int64_t{count} * lanes_.width);
      const Lanes across = {lanes_.width, lanes_.width};
      Index place = e_.atoms.lane(across);
      for (const Value column : transpose(rows)) {
        store_codes(e_, tile, place, across, column);
        place = place + lanes_.width;
      }
    });
    const Lanes whole = {lanes_.width, lanes_.width};
    return load_codes(e_, tile, counter * lanes_.width + e_.atoms.lane(whole), whole);
  }

  Emitter& e_;
  const Array& array_;
  Index index_;
  Lanes lanes_;
  int bits_;
  Scalar unit_;
  bool guarded_;
};

// The slow way to store packed codes, at any index: each changes its own bits of a byte or two.
void store_each_field(Emitter& e, const Array& array, const Index& index, Lanes lanes,
                      Value codes) {
  const Lanes whole = {lanes.width, lanes.width};
  const Array staged_codes = scratch_array(e, Scalar::u8, lanes.width);
  const Array positions = scratch_array(e, Scalar::i64, lanes.width);
  store_codes(e, staged_codes, e.atoms.lane(whole), whole, codes);
  store_value(e, positions, e.atoms.lane(whole), whole, cast(e.value(index), Scalar::i64));
  e.loop(lanes.count, [&](const Index& lane) {
    const int bits = array.type.storage_bits();
    store_field(array.pointer, load_value(e, positions, lane, {}) * bits,
                load_codes(e, staged_codes, lane, {}), bits);
  });
}

void store_packed(Emitter& e, const Array& array, const Index& index, Lanes lanes, Value codes) {
  const int bits = array.type.storage_bits();
  const Index start = index.uniform() * bits;
  if (stride_of(lane_offsets(index, lanes)) != 1 || !start.is_multiple_of(8)) {
    e.shares_bytes = true;
    e.charge_irregular(8 * lanes.count);
    return store_each_field(e, array, index, lanes, codes);
  }
  const int per_group = 8 / std::gcd(bits, 8);  // So many codes fill whole bytes.
  const int whole = lanes.count / per_group * per_group;
  if (whole > 0)
    e.builder.store(address(e, array.pointer, start / 8), pack_fields(codes, bits),
                    whole * bits / 8);
  for (int lane = whole; lane < lanes.count; ++lane) {
    store_field(array.pointer, e.value(start + int64_t{lane} * bits), slice_lanes(codes, lane, 1),
                bits);
  }
}

}  // namespace

Array Array::sealed() const {
  return {kernel::Variable(pointer).get(), type, size, kernel::Memory::fixed, origin};
}

Value load_codes(Emitter& e, const Array& array, const Index& index, Lanes lanes, Bounds bounds) {
  return Load(e, array, index, lanes, bounds).codes();
}

void store_codes(Emitter& e, const Array& array, const Index& index, Lanes lanes, Value codes) {
  const Index position = index - array.origin;
  const Scalar unit = unit_of(array.type);
  // Lanes may also all name one element, of which the first holds the code.
  if (!position.varies()) lanes = {};
  codes = slice_lanes(codes, 0, lanes.width);
  e.tally.cost += 1;
  if (array.type.is_sub_byte()) return store_packed(e, array, position, lanes, codes);

  codes = cast(codes, unit);
  if (!array.type.is_boolean()) codes = codes & low_bits(array.type.bits);
  const int64_t stride = stride_of(lane_offsets(position, lanes));
  if (stride != 1 && stride != -1) {
    e.charge_irregular(2 * lanes.count);
    return e.builder.scatter(array.pointer, e.value(position), codes, lanes.count);
  }
  Index first = position.uniform();
  if (stride == -1) {
    first = first - (lanes.count - 1);
    codes = shuffle(codes, lane_list(lanes.width, [&](int lane) {
                      return std::max(lanes.count - 1 - lane, 0);
                    }));
  }
  e.builder.store(address(e, array.pointer, first * bytes_of(unit)), codes, lanes.count);
}

Array array_of(Scalar scalar, int64_t size, Value pointer) {
  const ElementType number = is_float(scalar) ? (scalar == Scalar::f32 ? F32 : F64)
                                              : integer_type(bits_of(scalar), is_signed(scalar));
  return {pointer, scalar == Scalar::boolean ? PRED : number, size, kernel::Memory::changing};
}

Array scratch_array(Emitter& e, Scalar scalar, int64_t size) {
  return array_of(scalar, size, e.builder.scratch(size * ceil_div(bits_of(scalar), 8)));
}

Value load_value(Emitter& e, const Array& array, const Index& index, Lanes lanes) {
  return kernel::decode(array.type, load_codes(e, array, index, lanes));
}

void store_value(Emitter& e, const Array& array, const Index& index, Lanes lanes, Value value) {
  store_codes(e, array, index, lanes, kernel::element_from_value(array.type, value).code);
}

}  // namespace ulpine
