#include "ulpine/passes/sharding/collectives.h"

#include <map>

#include "ulpine/hlo/combiner.h"
#include "ulpine/hlo/rewrite.h"
#include "ulpine/hlo/sharding_annotation.h"
#include "ulpine/passes/driver.h"
#include "ulpine/passes/helpers.h"
#include "ulpine/passes/scalar_computations.h"
#include "ulpine/passes/sharding/shards.h"

namespace ulpine::spmd {
namespace {

using Groups = std::vector<Dims>;

// From this size on, each device of an all-reduce sums only its part, and then gathers the others.
// For two devices that moves no fewer bytes.
constexpr int64_t kScatteredSumBytes = 16 << 10;

// Without a channel, groups list replicas. With one they list partitions, except in the three ops
// that have use_global_device_ids, where they still list replicas unless it is set.
Groups device_groups(const Instruction& op, DeviceCounts counts) {
  const auto& attrs = op.attrs<CollectiveAttrs>();
  const bool has_channel = attrs.channel_id >= 0;
  const bool has_global_ids = op.is(Op::all_gather) || !op.called.empty();
  const bool spans_partitions = has_channel && has_global_ids && !attrs.use_global_device_ids;
  const int64_t count = attrs.use_global_device_ids      ? counts.total()
                        : has_channel && !has_global_ids ? counts.partitions
                                                         : counts.replicas;
  Groups groups = attrs.groups;
  if (groups.empty() && !op.is(Op::collective_permute)) groups = {dims_between(0, count)};
  int64_t members = 0;
  for (const Dims& group : groups) {
    members += std::ssize(group);
    if (std::ranges::max(group) < count) continue;
    throw InvalidInput(op.location, "{}: there is no {} {}: the module has {}", op.op,
                       has_channel && !spans_partitions ? "device" : "replica",
                       std::ranges::max(group), count);
  }
  if (members < count && !op.is(Op::collective_permute) && !op.is(Op::collective_broadcast)) {
    throw InvalidInput(op.location, "{}: its groups hold {} of {} devices", op.op, members, count);
  }
  if (count == counts.total()) return groups;

  // The groups speak of the kind of which there is only one.
  if (spans_partitions) return {dims_between(0, counts.total())};
  Groups alone;
  for (int64_t device = 0; !groups.empty() && device < counts.total(); ++device) {
    alone.emplace_back(groups[0].size(), device);
  }
  return alone;
}

// The ops of one collective, among groups of one size.
class Exchange {
 public:
  Exchange(Builder& b, const Instruction& op, Groups groups)
      : b_(b), op_(op), groups_(std::move(groups)), size_(std::ssize(groups_[0])) {}

  Instructions run() {
    if (op_.is(Op::all_to_all) && op_.attrs<CollectiveAttrs>().dims.empty())
      return trade_operands();
    Instructions results;
    for (const Shape& shape : op_.shape.leaves()) {
      results.push_back(run(op_.operand(std::ssize(results)), shape));
    }
    return results;
  }

 private:
  Instruction* run(Instruction* x, const Shape& result) {
    if (x->shape.size() == 0) return zeros(b_, result);
    if (op_.is(Op::all_reduce)) return all_reduce(x);
    const int64_t dim = op_.attrs<CollectiveAttrs>().dims[0];
    if (op_.is(Op::all_gather)) {
      check_size(x->shape.dim(dim), result.dim(dim));
      return from_rows(move(Op::all_gather, b_.reshape(x, {1, x->shape.size()})), result, dim);
    }
    check_size(op_.is(Op::all_to_all) ? result.dim(dim) / size_ : result.dim(dim),
               x->shape.dim(dim));
    Instruction* rows = move(Op::all_to_all, to_rows(x, dim));
    if (op_.is(Op::all_to_all)) return from_rows(rows, result, dim);
    return b_.reshape(fold(rows), result.dims());
  }

  void check_size(int64_t part, int64_t whole) const {
    if (part * size_ == whole) return;
    throw InvalidInput(op_.location, "{}: {} parts of size {} do not make {}", op_.op, size_, part,
                       whole);
  }

  Instruction* all_reduce(Instruction* x) {
    const int64_t count = x->shape.size();
    Instruction* row = b_.reshape(x, {1, count});
    if (size_ <= 2 || x->shape.nbytes() < kScatteredSumBytes) {
      return b_.reshape(fold(move(Op::all_gather, row)), x->shape.dims());
    }
    const int64_t padded = round_up(count, size_);
    Instruction* parts = b_.reshape(resize_rows(row, padded), {size_, padded / size_});
    Instruction* sums = move(Op::all_gather, fold(move(Op::all_to_all, parts)));
    return b_.reshape(resize_rows(b_.reshape(sums, {1, padded}), count), x->shape.dims());
  }

  // The form of all-to-all that has an operand for each device.
  Instructions trade_operands() {
    const Shape shape = op_.operand(0)->shape;
    check_size(1, std::ssize(op_.operands));
    Instructions parts;
    for (Instruction* x : op_.operands) parts.push_back(b_.reshape(x, {1, shape.size()}));
    Instruction* rows = move(Op::all_to_all, b_.concatenate(parts, 0));
    for (int64_t i = 0; i < size_; ++i) parts[i] = b_.reshape(row_of(rows, i), shape.dims());
    return parts;
  }

  // Sends each row to its device, or the one row to all. Rows of packed types are padded, so that
  // each starts on a byte.
  Instruction* move(Op kind, Instruction* rows) {
    if (size_ == 1) return rows;
    const int64_t width = rows->shape.dim(1);
    const int64_t padded = rows->type().is_sub_byte() ? round_up(width, 8) : width;
    Instruction* moved = b_.add(kind, Shape(rows->type(), {size_, padded}),
                                {resize_rows(rows, padded)}, CollectiveAttrs{groups_, {0}, 1});
    moved->name = op_.name;
    return resize_rows(moved, width);
  }

  // Combines the rows from first to last. Sums and products of floats round once.
  Instruction* fold(Instruction* rows) {
    const Computation& combiner = *op_.called[0];
    const ElementType type = rows->type();
    const bool widens = type.is_float() && is_sum_or_product(combiner);
    rows = b_.convert(rows, widens ? compute_type(type) : type);
    Instruction* total = row_of(rows, 0);
    for (int64_t i = 1; i < size_; ++i) {
      Instruction* row = row_of(rows, i);
      total = widens ? b_.binary(*combining_op(combiner), total, row)
                     : map_elementwise(b_, combiner, {total, row}, row->shape.dims());
    }
    return b_.convert(total, type);
  }

  Instruction* row_of(Instruction* rows, int64_t i) {
    return b_.slice(rows, {i, 0}, {i + 1, rows->shape.dim(1)});
  }

  Instruction* resize_rows(Instruction* rows, int64_t width) {
    const int64_t extra = width - rows->shape.dim(1);
    if (extra <= 0) return b_.slice(rows, {0, 0}, {rows->shape.dim(0), width});
    return b_.pad(rows, b_.scalar(rows->type(), 0), {{0, 0}, {0, extra}});
  }

  // Cuts `dim` into a piece for each device, and makes each piece a row.
  Instruction* to_rows(Instruction* x, int64_t dim) {
    const int64_t outer = product(std::span(x->shape.dims()).first(dim));
    const int64_t width = x->shape.size() / size_;
    return b_.reshape(b_.transpose(b_.reshape(x, {outer, size_, width / outer}), {1, 0, 2}),
                      {size_, width});
  }

  Instruction* from_rows(Instruction* rows, const Shape& shape, int64_t dim) {
    const int64_t outer = product(std::span(shape.dims()).first(dim));
    const Dims sizes = {size_, outer, rows->shape.dim(1) / outer};
    return b_.reshape(b_.transpose(b_.reshape(rows, sizes), {1, 0, 2}), shape.dims());
  }

  Builder& b_;
  const Instruction& op_;
  Groups groups_;
  int64_t size_;
};

// Only an all-reduce can have groups of several sizes. Each size then has its own exchange.
Instructions exchange_by_size(Builder& b, const Instruction& op, const Groups& groups,
                              int64_t devices) {
  std::map<size_t, Groups> by_size;
  for (const Dims& group : groups) by_size[group.size()].push_back(group);
  Instructions results;
  for (const auto& [size, alike] : by_size) {
    const Instructions own = Exchange(b, op, alike).run();
    if (results.empty()) {
      results = own;
      continue;
    }
    Dims is_member(devices);
    for (const Dims& group : alike) {
      for (const int64_t device : group) is_member[device] = 1;
    }
    for (size_t i = 0; i < own.size(); ++i) {
      results[i] = b.select(device_value(b, PRED, is_member), own[i], results[i]);
    }
  }
  return results;
}

Instruction* expand_collective(Builder& b, const Instruction& op, DeviceCounts counts) {
  const Groups groups = device_groups(op, counts);
  Instructions results;
  if (op.is(Op::collective_permute) || op.is(Op::collective_broadcast)) {
    for (Instruction* x : op.operands) {
      results.push_back(b.add(op.op, {x}, CollectiveAttrs{groups, {}, 1}));
    }
  } else {
    results = exchange_by_size(b, op, groups, counts.total());
  }
  return op.shape.is_tuple() ? b.tuple(results) : results[0];
}

bool expand_all_collectives(Module& module) {
  const DeviceCounts counts = read_device_counts(module);
  const bool changed = rewrite(module, [&](Builder& b, Instruction& op) -> Instruction* {
    if (kind_of(op.op) == OpKind::collective) return expand_collective(b, op, counts);
    if (op.is(Op::partition_id)) return counts.partitions > 1 ? nullptr : zeros(b, op.shape);
    if (!op.is(Op::replica_id)) return nullptr;
    return counts.replicas > 1 ? b.add(Op::partition_id, Instructions{}) : zeros(b, op.shape);
  });
  module.annotations.erase("replica_count");
  write_device_counts(module, {.partitions = counts.total()});
  return changed;
}

}  // namespace
}  // namespace ulpine::spmd

void ulpine::expand_collectives(Module& module) {
  static const Pass kPasses[] = {{"expand-collectives", spmd::expand_all_collectives}};
  PassDriver(module).run(kPasses);
}
