#include "ulpine/schedule/shuffles.h"

#include <span>

namespace ulpine {

using kernel::Value;

Value alternate_lanes(Value a, Value b, int parity) {
  const int lanes = b.defined() ? a.lanes() : a.lanes() / 2;
  return shuffle(a, b, kernel::lane_list(lanes, [&](int lane) { return 2 * lane + parity; }));
}

// Taking the even elements of the whole matrix and then the odd ones moves the last bit of an
// element's number to the front. Doing so once for each bit of the column number transposes it.
Values transpose(const Values& rows) {
  const int height = static_cast<int>(rows.size());
  const int width = rows[0].lanes();
  Values vectors;
  for (int first = 0; first < height * width; first += height) {
    const std::span from_row = std::span(rows).subspan(first / width);
    vectors.push_back(height > width ? concat_lanes(from_row.first(height / width))
                                     : slice_lanes(from_row[0], first % width, height));
  }
  for (int round = 1; round < width; round *= 2) {
    Values next;
    for (const int parity : {0, 1}) {
      for (int i = 0; i < width; i += 2)
        next.push_back(alternate_lanes(vectors[i], vectors[i + 1], parity));
    }
    vectors = std::move(next);
  }
  return vectors;
}

}  // namespace ulpine
