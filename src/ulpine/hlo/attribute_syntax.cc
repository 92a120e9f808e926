#include "ulpine/hlo/attribute_syntax.h"

#include <array>

#include "ulpine/array/sharding.h"
#include "ulpine/hlo/join.h"

namespace ulpine::syntax {
namespace {

// A few characters of the iota form stand for this many numbers.
constexpr int64_t kMaxDevices = 16384;

// The parts of a window that are one number in each dimension.
constexpr std::array<std::pair<std::string_view, int64_t WindowDim::*>, 4> kWindowNumbers = {{
    {"size", &WindowDim::size},
    {"stride", &WindowDim::stride},
    {"lhs_dilate", &WindowDim::base_dilation},
    {"rhs_dilate", &WindowDim::window_dilation},
}};

void read_window_value(Scanner& scanner, std::string_view part, WindowDim& dim) {
  if (part == "pad") {
    dim.pad_low = scanner.integer();
    scanner.expect("_");
    dim.pad_high = scanner.integer();
    return;
  }
  if (part == "rhs_reversal") {
    dim.reversed = scanner.integer() != 0;
    return;
  }
  for (const auto& [name, member] : kWindowNumbers) {
    if (name != part) continue;
    dim.*member = scanner.integer();
    return;
  }
  throw InvalidInput(scanner.location(), "a window has no '{}'", part);
}

// An 'x' after a space starts the next instruction's name.
bool accept_next_dimension(Scanner& scanner) {
  return scanner.adjacent().starts_with('x') && scanner.accept("x");
}

// One operand's labels: `letters` stand for `first` and `second`, and digits for spatial
// dimensions.
void read_labels(Scanner& scanner, std::string_view letters, int64_t& first, int64_t& second,
                 Dims& spatial) {
  const std::string_view word = scanner.peek_word();
  const std::string_view labels = word.substr(0, word.find_first_of("_-"));
  const std::string roles = std::string(letters) + "0123456789";
  const std::string_view wanted = std::string_view(roles).substr(0, labels.size());
  if (labels.size() < 2 || !std::ranges::is_permutation(labels, wanted)) {
    scanner.fail_expecting(fmt::format(
        "labels that name '{}', '{}' and each spatial dimension once", letters[0], letters[1]));
  }
  const auto position = [&](char role) { return static_cast<int64_t>(labels.find(role)); };
  first = position(wanted[0]);
  second = position(wanted[1]);
  for (const char digit : wanted.substr(2)) spatial.push_back(position(digit));
  scanner.accept(labels);
}

std::string write_labels(std::string_view letters, int64_t first, int64_t second,
                         const Dims& spatial) {
  std::string labels(spatial.size() + 2, '?');
  labels[first] = letters[0];
  labels[second] = letters[1];
  for (size_t i = 0; i < spatial.size(); ++i) labels[spatial[i]] = static_cast<char>('0' + i);
  return labels;
}

int64_t count_devices(const Location& where, const Dims& sizes) {
  int64_t total = 1;
  for (const int64_t size : sizes) {
    if (size < 1 || size > kMaxDevices / total) {
      throw InvalidInput(where, "groups must hold from 1 to {} devices", kMaxDevices);
    }
    total *= size;
  }
  return total;
}

std::vector<Dims> read_iota_groups(Scanner& scanner) {
  const Location where = scanner.location();
  const Dims rows = scanner.integers("[", "]");
  if (rows.size() != 2) throw InvalidInput(where, "groups [{}] are not rows", join(rows, ","));
  const Dims devices = read_iota_devices(scanner, where, rows);
  std::vector<Dims> groups(rows[0]);
  for (int64_t i = 0; i < std::ssize(devices); ++i) groups[i / rows[1]].push_back(devices[i]);
  return groups;
}

}  // namespace

Dims read_iota_devices(Scanner& scanner, const Location& where, const Dims& groups) {
  scanner.expect("<=");
  const Dims mesh = scanner.integers("[", "]");
  const Dims identity = dims_between(0, std::ssize(mesh));
  const Dims order = scanner.accept("T(") ? scanner.integers("", ")") : identity;
  if (count_devices(where, groups) != count_devices(where, mesh) ||
      !std::ranges::is_permutation(order, identity)) {
    throw InvalidInput(where, "cannot arrange devices [{}], transposed by ({}), as groups [{}]",
                       join(mesh, ","), join(order, ","), join(groups, ","));
  }
  return transposed_grid(dims_between(0, product(mesh)), mesh, order);
}

void read(Scanner& scanner, SliceAttrs& slice) {
  scanner.list("{", "}", [&] {
    scanner.expect("[");
    slice.starts.push_back(scanner.integer());
    scanner.expect(":");
    slice.limits.push_back(scanner.integer());
    slice.strides.push_back(scanner.accept(":") ? scanner.integer() : 1);
    scanner.expect("]");
  });
}

std::string write(const SliceAttrs& slice) {
  const auto range = [&](int64_t dim) {
    const std::string stride =
        slice.strides[dim] == 1 ? "" : fmt::format(":{}", slice.strides[dim]);
    return fmt::format("[{}:{}{}]", slice.starts[dim], slice.limits[dim], stride);
  };
  return "{" + join(dims_between(0, std::ssize(slice.starts)), ", ", range) + "}";
}

void read(Scanner& scanner, PadAttrs& padding) {
  // XLA prints nothing after the '=' for a scalar.
  if (scanner.adjacent().find_first_of(",\r\n") == 0) return;
  do {
    padding.low.push_back(scanner.integer());
    scanner.expect("_");
    padding.high.push_back(scanner.integer());
    const bool has_interior = scanner.adjacent().starts_with('_') && scanner.accept("_");
    padding.interior.push_back(has_interior ? scanner.integer() : 0);
  } while (accept_next_dimension(scanner));
}

std::string write(const PadAttrs& padding) {
  return join(dims_between(0, std::ssize(padding.low)), "x", [&](int64_t dim) {
    const int64_t interior = padding.interior[dim];
    return fmt::format("{}_{}{}", padding.low[dim], padding.high[dim],
                       interior == 0 ? "" : fmt::format("_{}", interior));
  });
}

void read(Scanner& scanner, Window& window) {
  scanner.expect("{");
  while (!scanner.accept("}")) {
    const Location where = scanner.location();
    const std::string_view part = scanner.word("a part of a window, such as size");
    scanner.expect("=");
    const size_t rank = window.size();
    size_t count = 0;
    do {
      if (count == window.size()) window.emplace_back();
      read_window_value(scanner, part, window[count++]);
    } while (accept_next_dimension(scanner));
    if (rank != 0 && count != rank) {
      throw InvalidInput(where, "the window has {} dimensions, but its {} has {}", rank, part,
                         count);
    }
  }
}

std::string write(const Window& window) {
  std::string text;
  const auto add_part = [&](std::string_view name, const auto& value_of) {
    const std::string values = join(window, "x", value_of);
    if (name != "size" && values == join(Window(window.size()), "x", value_of)) return;
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, values);
  };
  if (window.empty()) return "{}";
  for (const auto& number : kWindowNumbers) {
    add_part(number.first,
             [&](const WindowDim& dim) { return std::to_string(dim.*number.second); });
  }
  add_part("pad",
           [](const WindowDim& dim) { return fmt::format("{}_{}", dim.pad_low, dim.pad_high); });
  add_part("rhs_reversal", [](const WindowDim& dim) { return dim.reversed ? "1" : "0"; });
  return "{" + text + "}";
}

void read(Scanner& scanner, ConvolutionAttrs& convolution) {
  ConvolutionAttrs& c = convolution;
  read_labels(scanner, "bf", c.input_batch, c.input_feature, c.input_spatial);
  scanner.expect("_");
  read_labels(scanner, "io", c.kernel_input, c.kernel_output, c.kernel_spatial);
  scanner.expect("->");
  read_labels(scanner, "bf", c.output_batch, c.output_feature, c.output_spatial);
}

std::string write(const ConvolutionAttrs& convolution) {
  const ConvolutionAttrs& c = convolution;
  return fmt::format("{}_{}->{}",
                     write_labels("bf", c.input_batch, c.input_feature, c.input_spatial),
                     write_labels("io", c.kernel_input, c.kernel_output, c.kernel_spatial),
                     write_labels("bf", c.output_batch, c.output_feature, c.output_spatial));
}

void read(Scanner& scanner, std::vector<Dims>& groups) {
  if (scanner.next_is("[")) {
    groups = read_iota_groups(scanner);
  } else {
    scanner.list("{", "}", [&] { groups.push_back(scanner.integers()); });
  }
}

std::string write(const std::vector<Dims>& groups) {
  return "{" + join(groups, ",", [](const Dims& group) { return "{" + join(group, ",") + "}"; }) +
         "}";
}

}  // namespace ulpine::syntax
