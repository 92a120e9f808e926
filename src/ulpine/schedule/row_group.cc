#include "ulpine/schedule/row_group.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "ulpine/passes/fusion/row_groups.h"
#include "ulpine/schedule/map.h"
#include "ulpine/schedule/reduction.h"

namespace ulpine {
namespace {

// A tile of this many f32 values, with its operands and results, fits in L1.
constexpr int64_t kTileElements = 4096;

// The sizes of `tile` rows, each of `length` elements, keeping the last dimensions of the whole.
Dims tile_sizes(const Dims& whole, int64_t tile, int64_t length) {
  Dims sizes;
  for (auto size = whole.rbegin(); size != whole.rend() && length > 1; ++size) {
    sizes.push_back(std::gcd(*size, length));
    length /= sizes.back();
    if (sizes.back() != *size) break;
  }
  sizes.push_back(length);
  sizes.push_back(tile);
  return {sizes.rbegin(), sizes.rend()};
}

int64_t rows_in_a_tile(const Computation& body, int64_t rows) {
  int64_t length = 1;
  for (const Instruction* op : body.instructions()) {
    if (op->is(Op::fusion)) length = std::max(length, extent_of(*op) / rows);
  }
  if (rows * length <= 2 * kTileElements) return rows;
  return std::min(
      rows,
      static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(kTileElements / length, 1))));
}

}  // namespace

void emit_row_group(Emitter& e, const Instruction& group, const std::vector<Array>& inputs,
                    const std::vector<Array>& outputs, const Work& work) {
  const Computation& body = *group.called[0];
  const int64_t rows = rows_of(group);
  const int64_t tile = rows_in_a_tile(body, rows);

  // The leaves of each instruction, by id. Those that stay inside the group get scratch memory.
  std::vector<std::vector<Array>> arrays(body.size());
  for (const Instruction* op : body.instructions()) {
    if (op->is(Op::fusion)) arrays[op->id].resize(op->shape.leaves().size());
    if (op->is(Op::parameter)) arrays[op->id] = {inputs[op->index()]};
  }
  const auto array_for = [&](const Instruction& op) -> Array& {
    return op.is(Op::get_tuple_element) ? arrays[op.operand(0)->id][op.index()] : arrays[op.id][0];
  };
  const Instructions results = results_of(body);
  for (size_t i = 0; i < results.size(); ++i) array_for(*results[i]) = outputs[i];

  work.loop(ceil_div(rows, tile), [&](const Index& number) {
    const Index row = e.tile_start(number, tile, rows);
    for (const Instruction* op : body.instructions()) {
      if (!op->is(Op::fusion)) continue;
      const std::vector<Shape> leaves = op->shape.leaves();
      const int64_t length = leaves[0].size() / rows;
      for (size_t i = 0; i < leaves.size(); ++i) {
        if (arrays[op->id][i].pointer.defined()) continue;
        const Shape local(leaves[i].type(), {tile * length});
        arrays[op->id][i] = {e.builder.scratch(local.nbytes()), local.type(), local.size(),
                             kernel::Memory::changing, row * length};
      }
      std::vector<Array> operands;
      for (const Instruction* operand : op->operands) operands.push_back(array_for(*operand));

      Stage stage(e, *op->called[0], operands, arrays[op->id]);
      stage.first = row * length;
      if (tile < rows) stage.sizes = tile_sizes(stage.sizes, tile, length);
      if (stage.hero == nullptr) {
        emit_map(stage, Work::serial(e));
      } else {
        const Reduction reduction(stage);
        emit_reduction(reduction, Work::serial(e), unsplit(reduction));
      }
      for (Array& array : arrays[op->id]) array = array.sealed();
    }
  });
}

}  // namespace ulpine
