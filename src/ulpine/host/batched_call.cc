#include "ulpine/host/batched_call.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace ulpine::host {
namespace {

// Reading and writing by tiles keeps both sides in the cache.
template <int64_t kBytes>
void transpose_tiles(const std::byte* from, std::byte* to, int64_t rows, int64_t columns) {
  constexpr int64_t kTile = 8;
  for (int64_t top = 0; top < rows; top += kTile) {
    const int64_t bottom = std::min(top + kTile, rows);
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = top; row < bottom; ++row) {
        std::memcpy(to + (column * rows + row) * kBytes, from + (row * columns + column) * kBytes,
                    kBytes);
      }
    }
  }
}

void copy_bytes(const std::byte* from, std::byte* to, int64_t rows, int64_t row_bytes) {
  std::copy_n(from, rows * row_bytes, to);
}

// Copies between a slot and the items of a batch, whose matrices are row-major.
class ItemCopier {
 public:
  ItemCopier(const Literal& batch, const Literal& slot)
      : batch_(batch.data()), slot_(slot.data()), bytes_(slot.nbytes()), columns_(bytes_) {
    if (slot.shape().layout().is_row_major()) return;
    const int bits = slot.type().storage_bits();
    copy_ = bits == 32 ? transpose_tiles<4> : bits == 64 ? transpose_tiles<8> : transpose_tiles<16>;
    rows_ = slot.shape().dim(0);
    columns_ = slot.shape().dim(1);
  }

  void load(int64_t item) const { copy_(batch_ + item * bytes_, slot_, rows_, columns_); }
  void store(int64_t item) const { copy_(slot_, batch_ + item * bytes_, columns_, rows_); }

 private:
  std::byte *batch_, *slot_;
  int64_t bytes_, rows_ = 1, columns_;
  decltype(&copy_bytes) copy_ = copy_bytes;
};

struct BatchPlan {
  std::vector<Shape> shapes;
  std::vector<Slot> inputs, outputs;
  BatchedCall::Planner planner;
};

void solve_items(const BatchPlan& plan, std::span<const Literal> operands,
                 std::span<const Literal> results, int64_t begin, int64_t end) {
  Slots slots({plan.shapes.begin(), plan.shapes.end()});
  std::vector<ItemCopier> inputs, outputs;
  std::vector<std::span<std::byte>> scratch;
  for (const Slot slot : plan.inputs) inputs.emplace_back(operands[inputs.size()], slots[slot]);
  for (const Slot slot : plan.outputs) outputs.emplace_back(results[outputs.size()], slots[slot]);
  for (size_t i = 0; i < plan.shapes.size(); ++i) {
    if (std::ranges::count(plan.inputs, i, &Slot::index) != 0) continue;
    scratch.emplace_back(slots[{i}].data(), slots[{i}].nbytes());
  }
  const BatchedCall::Solver solve = plan.planner(slots);
  for (int64_t item = begin; item < end; ++item) {
    for (const std::span<std::byte> bytes : scratch) std::ranges::fill(bytes, std::byte{});
    for (const ItemCopier& input : inputs) input.load(item);
    solve();
    for (const ItemCopier& output : outputs) output.store(item);
  }
}

}  // namespace

BatchedCall::BatchedCall(const Instruction& op, std::string name, ParallelFor share,
                         int64_t problem_rank)
    : op_(&op),
      name_(std::move(name)),
      share_(std::move(share)),
      result_shapes_(op.shape.leaves()) {
  for (const Instruction* operand : op.operands) operand_shapes_.push_back(operand->shape);
  require(!op.operands.empty() && operand_shapes_[0].rank() >= problem_rank,
          fmt::format("a first operand of rank {} or more", problem_rank));
  require(type().component() == F32 || type().component() == F64, "f32, f64, c64 or c128");
  const Dims& dims = operand_shapes_[0].dims();
  batch_.assign(dims.begin(), dims.end() - problem_rank);
}

void BatchedCall::require(bool holds, std::string_view expectation) const {
  if (holds) return;
  throw InvalidInput(op_->location, "{}: expected {}, but it takes {} and gives {}", name_,
                     expectation, Shape::tuple(operand_shapes_), op_->shape);
}

int64_t BatchedCall::size_in(const std::vector<Shape>& arrays, const char* role, size_t number,
                             size_t dim) const {
  dim += batch_.size();
  require(number < arrays.size() && dim < arrays[number].dims().size(),
          fmt::format("{} {} to have a dimension {}", role, number, dim));
  return arrays[number].dims()[dim];
}

int64_t BatchedCall::operand_size(size_t operand, size_t dim) const {
  return size_in(operand_shapes_, "operand", operand, dim);
}

int64_t BatchedCall::result_size(size_t result, size_t dim) const {
  return size_in(result_shapes_, "result", result, dim);
}

void BatchedCall::expect(const std::vector<Shape>& arrays, const char* role, size_t number,
                         Slot slot) const {
  const Shape batched = shape(slot).with_dims(joined(batch_, shape(slot).dims()));
  require(number < arrays.size() && arrays[number] == batched,
          fmt::format("{} {} to be {}", role, number, batched));
}

Slot BatchedCall::scratch(ElementType type, const Dims& sizes) {
  const int64_t rank = std::ssize(sizes);
  shapes_.emplace_back(type, sizes,
                       keeps_rows_ ? Layout::row_major(rank) : Layout{dims_between(0, rank)});
  return {shapes_.size() - 1};
}

Slot BatchedCall::operand(ElementType type, const Dims& sizes) {
  const Slot slot = scratch(type, sizes);
  expect(operand_shapes_, "operand", operands_.size(), slot);
  return operands_.emplace_back(slot);
}

Slot BatchedCall::result(ElementType type, const Dims& sizes) {
  return result(scratch(type, sizes));
}

Slot BatchedCall::result(Slot slot) {
  expect(result_shapes_, "result", results_.size(), slot);
  return results_.emplace_back(slot);
}

HostFunction BatchedCall::finish(Planner planner) const {
  require(operands_.size() == operand_shapes_.size() && results_.size() == result_shapes_.size(),
          fmt::format("{} operands and {} results", operands_.size(), results_.size()));
  const int64_t count = product(batch_);
  const int64_t elements = std::ranges::max(shapes_, {}, &Shape::size).size();
  const double nanoseconds = static_cast<double>(count) * (100 + std::pow(elements, 1.5));
  return [plan = BatchPlan{shapes_, operands_, results_, std::move(planner)}, count, nanoseconds,
          share = share_](auto operands, auto results) {
    share(count, nanoseconds,
          [&](int64_t begin, int64_t end) { solve_items(plan, operands, results, begin, end); });
  };
}

}  // namespace ulpine::host
