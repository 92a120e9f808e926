#include "ulpine/array/bits.h"

#include <array>

namespace ulpine {
namespace {

// Eight fields move at once in a 64-bit word, in three steps that each join or part neighbouring
// runs of 1, 2 and then 4 fields.
class FieldShuffle {
 public:
  explicit FieldShuffle(int width) : gap_(8 - width) {
    masks_ = {low_bits(width) * 0x0001000100010001, low_bits(2 * width) * 0x0000000100000001,
              low_bits(4 * width)};
  }

  uint64_t pack(uint64_t word) const { return join(join(join(word, 0), 1), 2); }
  uint64_t unpack(uint64_t word) const { return part(part(part(word, 2), 1), 0); }

 private:
  uint64_t odd_runs(int step) const { return masks_[step] << (8 << step); }
  uint64_t join(uint64_t word, int step) const {
    return (word & masks_[step]) | ((word & odd_runs(step)) >> (gap_ << step));
  }
  uint64_t part(uint64_t word, int step) const {
    return (word & masks_[step]) | ((word << (gap_ << step)) & odd_runs(step));
  }

  int gap_;
  std::array<uint64_t, 3> masks_{};  // The even runs at each step.
};

// A word of packed data holds up to this many fields, so words stop this far from the end.
constexpr int64_t kFieldsInWord = 64;

}  // namespace

void pack_fields(const std::byte* bytes, int64_t count, int width, std::byte* packed) {
  const FieldShuffle shuffle(width);
  int64_t i = 0;
  for (; i + kFieldsInWord <= count; i += 8) {
    store_field(packed + i / 8 * width, 0, 64, shuffle.pack(load_field(bytes + i, 0, 64)));
  }
  for (; i < count; ++i) store_field(packed, i, width, load_field(bytes, i, 8));
}

void unpack_fields(const std::byte* packed, int64_t count, int width, std::byte* bytes) {
  const FieldShuffle shuffle(width);
  int64_t i = 0;
  for (; i + kFieldsInWord <= count; i += 8) {
    store_field(bytes + i, 0, 64, shuffle.unpack(load_field(packed + i / 8 * width, 0, 64)));
  }
  for (; i < count; ++i) store_field(bytes, i, 8, load_field(packed, i, width));
}

}  // namespace ulpine
