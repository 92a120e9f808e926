#include "ulpine/schedule/packing.h"

#include <algorithm>

#include "ulpine/kernel/builder.h"
#include "ulpine/support/integers.h"

namespace ulpine {

using kernel::lane_list;
using kernel::Scalar;
using kernel::Value;

Value unpack_fields(Value bytes, const std::vector<int>& starts, int bits, Value shift) {
  const auto byte_at = [&](int next) {
    const auto source = [&](int lane) {
      return std::min(starts[lane] / 8 + next, bytes.lanes() - 1);
    };
    return cast(shuffle(bytes, lane_list(static_cast<int>(starts.size()), source)), Scalar::u32);
  };
  const bool straddles = shift.defined() || std::ranges::any_of(starts, [&](int start) {
                           return start % 8 + bits > 8;
                         });
  Value words = straddles ? byte_at(0) | byte_at(1) << 8 : byte_at(0);
  // A field that starts late in its byte, and is then shifted, can reach a third.
  if (shift.defined() && 8 % bits != 0) words = words | byte_at(2) << 16;
  std::vector<uint64_t> within;
  for (const int start : starts) within.push_back(start % 8);
  const Value shifts = bytes.builder().constant_bits(Scalar::u32, within);
  return words >> (shift.defined() ? shifts + cast(shift, Scalar::u32) : shifts);
}

Value pack_fields(Value codes, int bits) {
  Value words =
      cast(slice_lanes(codes, 0, std::max(codes.lanes(), 8)), Scalar::u8) & low_bits(bits);
  // Neighbours merge, in lanes twice as wide each time, until a lane holds whole bytes.
  int width = 8;
  for (; bits % 8 != 0; bits *= 2, width *= 2) {
    const Value pairs = bitcast(words, kernel::integer_scalar(2 * width, false));
    words = (pairs & low_bits(width)) | (pairs >> width) << bits;
  }
  if (bits == 8) return cast(words, Scalar::u8);
  const Value bytes = bitcast(words, Scalar::u8);
  const int used = bits / 8;
  return shuffle(bytes, lane_list(bytes.lanes(), [&](int i) {
                   return (i / used * (width / 8) + i % used) % bytes.lanes();
                 }));
}

void store_field(Value pointer, Value start, Value code, int bits) {
  kernel::Builder& b = pointer.builder();
  const Value shift = cast(start & 7, Scalar::u32);
  const Value mask = b.constant(Scalar::u32, low_bits(bits)) << shift;
  const Value field = (cast(code, Scalar::u32) << shift) & mask;
  const auto merge = [&](Value byte, Value skipped) {
    const Value address = offset(pointer, byte);
    const Value old = b.load({Scalar::u8}, address, kernel::Memory::changing);
    b.store(address,
            (old & ~cast(mask >> skipped, Scalar::u8)) | cast(field >> skipped, Scalar::u8));
  };
  merge(start >> 3, b.constant(Scalar::u32, 0));
  // If the field ends in the byte where it starts, this writes that byte again.
  if (8 % bits != 0) merge((start + (bits - 1)) >> 3, (shift + (bits - 1)) & 8);
}

}  // namespace ulpine
