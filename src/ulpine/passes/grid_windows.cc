// Kernels for GPUs often take an output whole and store to a window of it. The window can be the
// block instead, and the steps may then prove to be independent.
#include "ulpine/hlo/rewrite.h"
#include "ulpine/passes/grid_plan.h"
#include "ulpine/passes/helpers.h"
#include "ulpine/passes/specialize.h"

namespace ulpine {
namespace {

// The dynamic-update-slice that gives an output's next block, if nothing else reaches past it.
Instruction* only_store(const GridCall& grid, const Computation& kernel, int64_t output) {
  Instruction* store = kernel.root->operand(output);
  const Instruction* block = kernel.parameters()[grid.first_output + output];
  if (!store->is(Op::dynamic_update_slice) || store->operand(0) != block) return nullptr;
  const auto starts = std::span(store->operands).subspan(2);
  const auto stays_in_window = [&](const Instruction* user) {
    return user == store ||
           (user->is(Op::dynamic_slice) && user->shape == store->operand(1)->shape &&
            std::ranges::equal(std::span(user->operands).subspan(1), starts));
  };
  const std::vector<Instructions> users = find_users(kernel);
  const bool is_alone = std::ranges::all_of(users[block->id], stays_in_window) &&
                        users[store->id].size() == 1 &&
                        std::ranges::count(kernel.root->operands, store) == 1;
  return is_alone && !starts.empty() && starts[0]->type() == S32 ? store : nullptr;
}

// The kernel cut down to where `store` starts, or null if that depends on a block or on scratch.
Computation* window_starts(const GridCall& grid, const Computation& kernel,
                           const Instruction& store) {
  Computation* copy = kernel.module().add_copy(kernel);
  const Instructions& operands = copy->instructions()[store.id]->operands;
  copy->root = Builder(*copy).tuple({operands.begin() + 2, operands.end()});
  remove_dead_code(*copy);
  const Dims read = parameters_read(*copy);
  return read.empty() || read.back() < grid.first_output ? copy : nullptr;
}

// Makes the window of `store` all that the kernel takes and gives.
void cut_to_window(Computation& kernel, Instruction& store) {
  Instruction* block = store.operand(0);
  block->shape = store.operand(1)->shape;
  Instructions results = kernel.root->operands;
  std::ranges::replace(results, &store, store.operand(1));
  kernel.root = Builder(kernel).tuple(results);
  remove_dead_code(kernel);
  rewrite(kernel, [&](Builder&, Instruction& op) {
    return op.is(Op::dynamic_slice) && op.operand(0) == block ? block : nullptr;
  });
}

Instruction* use_window(Builder& b, Instruction& op, int64_t output) {
  const GridCall grid(op);
  const int64_t results = std::ssize(op.operands) - grid.first_output;
  const std::unique_ptr<Module> simplified = specialize(grid.kernel, dims_between(0, results));
  Computation& kernel = *simplified->entry;
  Instruction* store = only_store(grid, kernel, output);
  const Computation* window = store ? window_starts(grid, kernel, *store) : nullptr;
  if (window == nullptr) return &op;

  // The window's start replaces the block's, which is right where the block spans the array.
  const Shape &block = grid.block(output), &array = grid.array(output);
  Dims narrower = dims_between(0, block.rank());
  std::erase_if(narrower,
                [&](int64_t d) { return store->operand(1)->shape.dim(d) == block.dim(d); });
  if (pick(block.dims(), narrower) != pick(array.dims(), narrower)) return &op;
  const auto starts = [&](Builder& inner, const Instructions& arguments) {
    Instructions all = elements_of(inner, inner.inline_call(grid.index_map, arguments));
    const Instructions own = elements_of(inner, inline_on_first(inner, *window, arguments));
    for (const int64_t dim : narrower) all[grid.start_positions(output)[dim]] = own[dim];
    return tuple_unless_single(inner, all);
  };
  Computation* index_map =
      build_computation(b.module(), grid.index_map.name, parameter_shapes(grid.index_map), starts);
  cut_to_window(kernel, *store);
  if (results == 1) kernel.root = kernel.root->operand(0);
  return b.add(Op::grid_call, op.shape, op.operands, op.attributes,
               {index_map, b.module().add_copy(kernel)});
}

}  // namespace

Instruction* use_windows_as_blocks(Builder& b, Instruction& grid_call) {
  const auto stores = [](const Instruction* op) { return op->is(Op::dynamic_update_slice); };
  Instruction* result = &grid_call;
  const GridCall grid(grid_call);
  if (grid_call.has_side_effect() || std::ranges::none_of(grid.kernel.instructions(), stores)) {
    return result;
  }
  for (int64_t output = 0; output < grid.outputs; ++output) result = use_window(b, *result, output);
  return result;
}

}  // namespace ulpine
