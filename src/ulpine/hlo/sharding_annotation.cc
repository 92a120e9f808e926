#include "ulpine/hlo/sharding_annotation.h"

#include "ulpine/array/physical.h"
#include "ulpine/hlo/attribute_syntax.h"
#include "ulpine/hlo/join.h"

namespace ulpine {
namespace {

// Each device is a thread, and each pair of them has a channel.
constexpr int64_t kMaxProgramDevices = 1024;

// The trailing dimensions of a grid that stand for subgroups of devices, by name.
std::vector<std::string_view> read_subgroup_names(Scanner& scanner) {
  if (scanner.accept_word("last_tile_dim_replicate")) return {"replicated"};
  std::vector<std::string_view> names;
  if (!scanner.accept_word("last_tile_dims")) return names;
  scanner.expect("=");
  scanner.list("{", "}", [&] {
    const std::string_view name = scanner.peek_word();
    if (name != "manual" && name != "unreduced" && name != "replicated") {
      scanner.fail_expecting("manual, unreduced or replicated");
    }
    names.push_back(scanner.word("a kind of subgroup"));
  });
  return names;
}

Sharding read_tiled_sharding(Scanner& scanner) {
  scanner.expect("=");
  const Location where = scanner.location();
  const Dims grid = scanner.integers("[", "]");
  Dims devices;
  if (scanner.next_is("<=")) {
    devices = syntax::read_iota_devices(scanner, where, grid);
  } else {
    for (devices = {scanner.integer()}; scanner.accept(",");) devices.push_back(scanner.integer());
  }
  const std::vector<std::string_view> names = read_subgroup_names(scanner);
  const int64_t rank = std::ssize(grid) - std::ssize(names);
  if (rank < 0 || product(Sharding::tiled(grid, devices).tiles()) != std::ssize(devices)) {
    throw InvalidInput(where, "a grid of [{}] does not fit {} devices", join(grid, ","),
                       devices.size());
  }

  Dims order = dims_between(0, rank);
  const auto take_subgroup = [&](std::string_view name) {
    int64_t size = 1;
    for (int64_t dim = rank; dim < std::ssize(grid); ++dim) {
      if (names[dim - rank] != name) continue;
      order.push_back(dim);
      size *= grid[dim];
    }
    return size;
  };
  const Sharding::Subgroups subgroups = {take_subgroup("manual"), take_subgroup("unreduced")};
  take_subgroup("replicated");
  return Sharding::tiled(Dims(grid.begin(), grid.begin() + rank),
                         transposed_grid(devices, grid, order), subgroups);
}

std::optional<Sharding> read_sharding_kind(Scanner& scanner) {
  if (scanner.accept_word("replicated")) return Sharding();
  if (scanner.accept_word("manual")) return Sharding::manual();
  if (scanner.accept_word("unknown")) return std::nullopt;
  if (scanner.accept_word("devices")) return read_tiled_sharding(scanner);
  if (!scanner.accept_word("maximal")) {
    scanner.fail_expecting("devices, replicated, manual, maximal or unknown");
  }
  scanner.expect("device");
  scanner.expect("=");
  return Sharding::on_device(scanner.integer());
}

// After the opening brace.
std::optional<Sharding> read_one_sharding(Scanner& scanner) {
  std::optional<Sharding> sharding = read_sharding_kind(scanner);
  // These only guide XLA's own propagation, or say where the sharding came from.
  if (scanner.accept_word("shard_as") || scanner.accept_word("shard_like")) scanner.integer();
  if (scanner.accept("metadata=")) scanner.raw_value();
  scanner.expect("}");
  return sharding;
}

int64_t read_device_count(const Module& module, std::string_view name) {
  const std::string* text = module.annotations.find(name);
  if (text == nullptr) return 1;
  const int64_t count = Scanner(*text, name).integer();
  if (count < 1 || count > kMaxProgramDevices) {
    throw InvalidInput("{} is {}, but must be from 1 to {}", name, count, kMaxProgramDevices);
  }
  return count;
}

}  // namespace

std::vector<std::optional<Sharding>> parse_shardings(std::string_view text) {
  Scanner scanner(text, "sharding");
  scanner.expect("{");
  if (!scanner.next_is("{") && !scanner.next_is("}")) return {read_one_sharding(scanner)};
  std::vector<std::optional<Sharding>> leaves;
  scanner.list("", "}", [&] {
    scanner.expect("{");
    leaves.push_back(read_one_sharding(scanner));
  });
  return leaves;
}

std::vector<std::optional<Sharding>> read_shardings(const Instruction& op) {
  const size_t count = op.shape.leaves().size();
  const std::string* text = op.annotations.find("sharding");
  if (text == nullptr || count == 0) return std::vector<std::optional<Sharding>>(count);
  std::vector<std::optional<Sharding>> leaves;
  try {
    leaves = parse_shardings(*text);
  } catch (const InvalidInput& error) {
    throw InvalidInput(op.location, "{}: {}", op.op, error.what());
  }
  if (leaves.size() == 1) leaves.resize(count, std::optional(leaves[0]));
  if (leaves.size() != count) {
    throw InvalidInput(op.location, "{}: {} shardings are given for {}", op.op, leaves.size(),
                       op.shape);
  }
  return leaves;
}

void write_shardings(Instruction& op, const std::vector<Sharding>& leaves) {
  const std::string list = join(leaves, ", ", [](const Sharding& it) { return to_string(it); });
  op.annotations.set("sharding", op.shape.is_tuple() ? "{" + list + "}" : list);
}

void check_trailing_dims_are_whole(const Instruction& op, int64_t trailing_rank) {
  const std::vector<std::optional<Sharding>> shardings = read_shardings(op);
  try {
    if (!shardings.empty() && shardings[0]) logical_sharding(*shardings[0], trailing_rank);
  } catch (const InvalidInput& error) {
    throw InvalidInput(op.location, "{}: {}", op.op, error.what());
  }
}

Dims read_open_dims(const Instruction& op) {
  constexpr std::string_view kKey = "unspecified_dims=";
  const std::string* config = op.annotations.find("backend_config");
  const size_t position = config != nullptr ? config->find(kKey) : std::string::npos;
  if (position == std::string::npos) return {};
  const std::string_view list = std::string_view(*config).substr(position + kKey.size());
  return Scanner(list, "unspecified_dims").integers("[", "]");
}

DeviceCounts read_device_counts(const Module& module) {
  const DeviceCounts counts = {read_device_count(module, "replica_count"),
                               read_device_count(module, "num_partitions")};
  if (counts.replicas > 1 && counts.partitions > 1) {
    throw Unsupported("{} has both replicas and partitions, but may have only one kind",
                      module.name);
  }
  return counts;
}

void write_device_counts(Module& module, DeviceCounts counts) {
  if (counts.replicas > 1) module.annotations.set("replica_count", std::to_string(counts.replicas));
  module.annotations.set("num_partitions", std::to_string(counts.partitions));
}

}  // namespace ulpine
