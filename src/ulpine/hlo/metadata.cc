#include "ulpine/hlo/metadata.h"

#include <algorithm>
#include <array>
#include <vector>

#include "ulpine/hlo/scanner.h"

namespace ulpine {
namespace {

// A scanner at the value of one field in `{name="text" line=3}`, if the field is there.
std::optional<Scanner> find_metadata_field(std::string_view record, std::string_view name) {
  Scanner scanner(record, "metadata");
  scanner.expect("{");
  while (!scanner.accept("}")) {
    const bool found = scanner.word("a field") == name;
    scanner.expect("=");
    if (found) return scanner;
    scanner.raw_value();
    scanner.accept(",");
  }
  return std::nullopt;
}

std::string text_field(std::string_view record, std::string_view name) {
  std::optional<Scanner> value = find_metadata_field(record, name);
  return value ? value->quoted() : "";
}

int integer_field(std::string_view record, std::string_view name) {
  std::optional<Scanner> value = find_metadata_field(record, name);
  return value ? static_cast<int>(value->integer()) : 0;
}

std::string_view metadata_of(const Instruction& op) {
  const std::string* metadata = op.annotations.find("metadata");
  return metadata != nullptr ? std::string_view(*metadata) : "{}";
}

// What `read_row` makes of each row of a stack frame table, by the row's number.
template <typename ReadRow>
std::unordered_map<int64_t, Location> read_frame_table(const Module& module, std::string_view name,
                                                       ReadRow read_row) {
  std::unordered_map<int64_t, Location> rows;
  const std::string* text = module.annotations.find(name);
  if (text == nullptr) return rows;
  for (Scanner scanner(*text, name); !scanner.at_end();) {
    const int64_t number = scanner.integer();
    rows[number] = read_row(scanner.raw_value());
  }
  return rows;
}

}  // namespace

std::string op_name_of(const Instruction& op) try {
  return text_field(metadata_of(op), "op_name");
} catch (const InvalidInput& error) {
  throw InvalidInput(op.location, "{}", error.what());
}

void set_op_name(Instruction& op, std::string_view name) {
  if (name.empty()) return op.annotations.erase("metadata");
  op.annotations.set("metadata", fmt::format("{{op_name={}}}", quote(name)));
}

std::string scope_in(std::string_view op_name) {
  constexpr auto kAddedByJax = std::to_array<std::string_view>(
      {"jit(", "jvp(", "pjit(", "transpose(", "vmap(", "while/body/", "closed_call/"});
  // A call is named for its function alone, which is a scope of all that it holds.
  if (!op_name.ends_with(')')) op_name = op_name.substr(0, op_name.rfind('/') + 1);
  std::string scope;
  std::vector<bool> is_wrapper;  // For each open bracket.
  for (size_t i = 0; i < op_name.size(); ++i) {
    const char c = op_name[i];
    const bool starts_name = scope.empty() || scope.back() == '/';
    const auto* added = std::ranges::find_if(kAddedByJax, [&](std::string_view text) {
      return starts_name && op_name.substr(i).starts_with(text);
    });
    if (added != kAddedByJax.end()) {
      if (added->ends_with('(')) is_wrapper.push_back(true);
      i += added->size() - 1;
      continue;
    }
    const bool closes = c == ')' && !is_wrapper.empty();
    if (!(closes && is_wrapper.back()) && !(c == '/' && starts_name)) scope += c;
    if (closes) is_wrapper.pop_back();
    if (c == '(') is_wrapper.push_back(false);
  }
  if (scope.ends_with('/')) scope.pop_back();
  return scope;
}

SourceLines::SourceLines(const Module& module) {
  auto files = read_frame_table(module, "FileNames", [](std::string_view row) {
    return Location{std::make_shared<const std::string>(Scanner(row, "FileNames").quoted())};
  });
  auto places = read_frame_table(module, "FileLocations", [&](std::string_view row) {
    const auto file = files[integer_field(row, "file_name_id")].file;
    return file ? Location{file, integer_field(row, "line"), integer_field(row, "column") + 1}
                : Location{};
  });
  frames_ = read_frame_table(module, "StackFrames", [&](std::string_view row) {
    return places[integer_field(row, "file_location_id")];
  });
}

Location SourceLines::of(const Instruction& op) const try {
  const std::string_view metadata = metadata_of(op);
  if (const int line = integer_field(metadata, "source_line"); line > 0) {
    return {std::make_shared<const std::string>(text_field(metadata, "source_file")), line, 1};
  }
  const auto frame = frames_.find(integer_field(metadata, "stack_frame_id"));
  return frame != frames_.end() ? frame->second : Location{};
} catch (const InvalidInput& error) {
  throw InvalidInput(op.location, "{}", error.what());
}

}  // namespace ulpine
