// The format is described at https://mlir.llvm.org/docs/BytecodeFormat.
#include "ulpine/stablehlo/bytecode.h"

#include <fmt/ranges.h>

namespace ulpine::stablehlo {
namespace {

constexpr std::string_view kMagic = "ML\xefR";
constexpr uint64_t kFormatVersion = 6;  // StableHLO has written this one since 0.15.
constexpr int kMaxRegionDepth = 200;

enum SectionId : uint8_t {
  kStrings = 0,
  kDialects = 1,
  kEntryBytes = 2,
  kEntrySizes = 3,
  kOperations = 4,
  kProperties = 8,
  kSectionCount = 9,
};

// Which parts an operation has.
enum PartMask : uint8_t {
  kHasExtras = 0x01,
  kHasResults = 0x02,
  kHasOperands = 0x04,
  kHasSuccessors = 0x08,
  kHasRegions = 0x10,
  kHasUseOrders = 0x20,
  kHasProperties = 0x40,
};

struct Section {
  uint8_t id;
  std::string_view bytes;
};

Section read_section(Cursor& cursor) {
  constexpr uint8_t kIsAligned = 0x80;
  const uint8_t header = cursor.byte();
  const uint64_t size = cursor.number();
  if (header & kIsAligned) {
    cursor.number();
    while (cursor.rest().starts_with('\xcb')) cursor.byte();
  }
  return {static_cast<uint8_t>(header & ~kIsAligned), cursor.bytes(size)};
}

std::array<std::string_view, kSectionCount> read_sections(std::string_view bytes) {
  if (!bytes.starts_with(kMagic)) throw InvalidInput("the program is not MLIR bytecode");
  Cursor cursor(bytes.substr(kMagic.size()));
  if (const uint64_t version = cursor.number(); version != kFormatVersion) {
    throw Unsupported("MLIR bytecode of version {} is not supported, only {}", version,
                      kFormatVersion);
  }
  const std::string_view producer = cursor.bytes(cursor.rest().find('\0'));
  cursor.byte();
  // An op's attributes are known by their order, which another version may change.
  const std::string expected = fmt::format("StableHLO_v{}", fmt::join(kVersion, "."));
  if (producer != expected) {
    throw Unsupported("the program was written by {}, not {}", producer, expected);
  }
  std::array<std::string_view, kSectionCount> sections;
  while (!cursor.done()) {
    const Section section = read_section(cursor);
    if (section.id < kSectionCount) sections[section.id] = section.bytes;
  }
  return sections;
}

// The order in which a value's uses were made means nothing to HLO.
void skip_use_orders(Cursor& cursor, size_t value_count) {
  for (uint64_t left = value_count > 1 ? cursor.count() : 1; left > 0; --left) {
    if (value_count > 1) cursor.number();
    for (uint64_t indices = cursor.flagged().value; indices > 0; --indices) cursor.number();
  }
}

class BytecodeReader {
 public:
  explicit BytecodeReader(Bytecode& result) : result_(result), tables_(result.tables) {}

  void read(std::string_view bytes) {
    const auto sections = read_sections(bytes);
    read_strings(Cursor(sections[kStrings]));
    read_dialects(Cursor(sections[kDialects]));
    read_entries(Cursor(sections[kEntrySizes]), Cursor(sections[kEntryBytes]));
    read_properties(Cursor(sections[kProperties]));
    Cursor cursor(sections[kOperations]);
    Scope scope;
    read_block(cursor, scope, result_.top, 0);
  }

 private:
  struct OpName {
    std::string_view dialect, name;
  };
  // The values that an operand can name, by the number that it names them with.
  using Scope = std::vector<ValueId>;

  void read_strings(Cursor cursor) {
    std::vector<uint64_t> sizes(cursor.count());
    for (uint64_t& size : sizes) size = cursor.number();
    for (auto size = sizes.rbegin(); size != sizes.rend(); ++size) {
      tables_.strings.push_back(cursor.bytes(*size).substr(0, *size - 1));  // Each ends in a 0.
    }
  }

  void read_dialects(Cursor cursor) {
    for (uint64_t left = cursor.count(); left > 0; --left) {
      const auto [name, has_version] = cursor.flagged();
      dialects_.push_back(entry_at(tables_.strings, name));
      if (has_version) read_section(cursor);
    }
    cursor.number();  // How many names follow.
    while (!cursor.done()) {
      const std::string_view dialect = entry_at(dialects_, cursor.number());
      for (uint64_t left = cursor.count(); left > 0; --left) {
        const std::string_view name = entry_at(tables_.strings, cursor.flagged().value);
        op_names_.push_back({dialect, dialect == "vhlo" ? name.substr(0, name.rfind("_v")) : name});
      }
    }
  }

  // Attributes and then types, in runs that share a dialect.
  void read_entries(Cursor sizes, Cursor bytes) {
    const uint64_t attribute_count = sizes.count();
    sizes.number();  // How many types follow them.
    while (!sizes.done()) {
      const std::string_view name = entry_at(dialects_, sizes.number());
      const Dialect dialect = name == "vhlo"      ? Dialect::vhlo
                              : name == "builtin" ? Dialect::builtin
                              : name == "sdy"     ? Dialect::shardy
                                                  : Dialect::other;
      for (uint64_t left = sizes.count(); left > 0; --left) {
        const auto [size, is_binary] = sizes.flagged();
        (tables_.attributes.size() < attribute_count ? tables_.attributes : tables_.types)
            .push_back({is_binary ? dialect : Dialect::other, bytes.bytes(size)});
      }
    }
  }

  void read_properties(Cursor cursor) {
    if (cursor.done()) return;
    properties_.resize(cursor.count());
    for (std::string_view& bytes : properties_) bytes = cursor.blob();
  }

  // Gives the next value of the region that is being read its type.
  void define_value(uint64_t type) {
    if (next_value_ == values_end_) throw InvalidInput("a region has more values than it declares");
    result_.value_types[next_value_++] = type;
  }

  Region read_region(Cursor& cursor, Scope& scope, int depth) {
    if (depth > kMaxRegionDepth) throw Unsupported("regions nest over {} deep", kMaxRegionDepth);
    Region region = {.first_value = result_.value_types.size()};
    const uint64_t blocks = cursor.number();
    if (blocks == 0) return region;
    if (blocks > 1) throw Unsupported("a region has {} blocks, but StableHLO allows one", blocks);
    const size_t outer_size = scope.size();
    result_.value_types.resize(region.first_value + cursor.count());
    const ValueId outer_next = std::exchange(next_value_, region.first_value);
    const ValueId outer_end = std::exchange(values_end_, result_.value_types.size());
    for (ValueId value = next_value_; value < values_end_; ++value) scope.push_back(value);
    read_block(cursor, scope, region, depth);
    scope.resize(outer_size);
    next_value_ = outer_next;
    values_end_ = outer_end;
    return region;
  }

  void read_block(Cursor& cursor, Scope& scope, Region& region, int depth) {
    const auto [operation_count, has_arguments] = cursor.flagged();
    if (has_arguments) {
      region.argument_count = cursor.count();
      for (size_t i = 0; i < region.argument_count; ++i) {
        const auto [type, has_location] = cursor.flagged();
        if (has_location) cursor.number();
        define_value(type);
      }
      if (cursor.byte() != 0) skip_use_orders(cursor, region.argument_count);
    }
    region.operations.reserve(cursor.checked(operation_count));
    for (uint64_t i = 0; i < operation_count; ++i) {
      region.operations.push_back(read_operation(cursor, scope, depth));
    }
  }

  Operation read_operation(Cursor& cursor, Scope& scope, int depth) {
    const OpName& name = entry_at(op_names_, cursor.number());
    const uint8_t parts = cursor.byte();
    Operation op = {.dialect = name.dialect,
                    .name = name.name,
                    .location = Attribute(tables_, cursor.number()),
                    .first_result = next_value_,
                    .tables = &tables_};
    if (parts & kHasExtras) op.extras = Attribute(tables_, cursor.number());
    if (parts & kHasProperties) op.encoded_properties = entry_at(properties_, cursor.number());
    if (parts & kHasResults) op.result_count = cursor.count();
    for (size_t i = 0; i < op.result_count; ++i) define_value(cursor.number());
    if (parts & kHasOperands) op.operands.resize(cursor.count());
    for (ValueId& operand : op.operands) operand = entry_at(scope, cursor.number());
    if (parts & kHasSuccessors) throw Unsupported("{}.{} is a branch", op.dialect, op.name);
    if (parts & kHasUseOrders) skip_use_orders(cursor, op.result_count);
    if (parts & kHasRegions) op.regions = read_regions(cursor, scope, depth + 1);
    return op;
  }

  std::vector<Region> read_regions(Cursor& cursor, Scope& scope, int depth) {
    const auto [count, is_isolated] = cursor.flagged();
    // Regions that use no outer value have their own section and their own numbering.
    Cursor own_cursor(is_isolated ? read_section(cursor).bytes : "");
    Scope own_scope;
    std::vector<Region> regions;
    for (uint64_t i = 0; i < count; ++i) {
      regions.push_back(is_isolated ? read_region(own_cursor, own_scope, depth)
                                    : read_region(cursor, scope, depth));
    }
    return regions;
  }

  Bytecode& result_;
  Tables& tables_;
  std::vector<std::string_view> dialects_;
  std::vector<OpName> op_names_;
  std::vector<std::string_view> properties_;
  ValueId next_value_ = 0;
  ValueId values_end_ = 0;
};

}  // namespace

std::unique_ptr<Bytecode> read_bytecode(std::string_view bytes) {
  auto result = std::make_unique<Bytecode>();
  BytecodeReader(*result).read(bytes);
  return result;
}

}  // namespace ulpine::stablehlo
