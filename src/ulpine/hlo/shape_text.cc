#include "ulpine/hlo/join.h"
#include "ulpine/hlo/value_text.h"

namespace ulpine {
namespace {

Dims read_sizes(Scanner& scanner) {
  Dims sizes;
  scanner.list("[", "]", [&] {
    if (scanner.next_is("<=") || scanner.next_is("?")) {
      throw Unsupported(scanner.location(),
                        "dynamic shapes are not supported: give each dimension a fixed size");
    }
    sizes.push_back(scanner.integer());
  });
  return sizes;
}

// A brace after a shape may also open a computation's body.
bool next_is_layout(const Scanner& scanner) {
  const std::string_view text = scanner.adjacent();
  return text.size() > 1 && text[0] == '{' &&
         std::string_view("0123456789:}").find(text[1]) != std::string_view::npos;
}

Layout read_layout(Scanner& scanner) {
  Layout layout;
  scanner.expect("{");
  if (!scanner.next_is(":") && !scanner.next_is("}")) {
    layout.minor_to_major.push_back(scanner.integer());
    while (scanner.accept(",")) layout.minor_to_major.push_back(scanner.integer());
  }
  if (scanner.accept(":") && !scanner.next_is("}")) layout.annotations = scanner.raw_value();
  scanner.expect("}");
  return layout;
}

// A word, and for some extended types another in angle brackets: key<fry>.
std::string_view peek_type_name(Scanner scanner) {
  const std::string_view text = scanner.rest(), word = scanner.peek_word();
  scanner.accept(word);
  if (!scanner.adjacent().starts_with('<')) return word;
  scanner.accept("<");
  return text.substr(0, word.size() + scanner.peek_word().size() + 2);
}

Shape read_array_shape(Scanner& scanner) {
  const Location where = scanner.location();
  const std::string_view name = peek_type_name(scanner);
  const std::optional<ElementType> type = parse_element_type(name);
  if (!type || type == TUPLE) scanner.fail_expecting("an element type, such as f32 or f8e4m3fn");
  scanner.accept(name);
  Dims sizes = read_sizes(scanner);
  Layout layout =
      next_is_layout(scanner) ? read_layout(scanner) : Layout::row_major(std::ssize(sizes));
  try {
    return {*type, std::move(sizes), std::move(layout)};
  } catch (const InvalidInput& error) {
    throw InvalidInput(where, "{}", error.what());
  }
}

Shape read_nested_shape(Scanner& scanner, int depth) {
  if (!scanner.next_is("(")) return read_array_shape(scanner);
  if (depth == kMaxTupleDepth) {
    throw InvalidInput(scanner.location(), "tuples nest deeper than the limit of {}", depth);
  }
  std::vector<Shape> elements;
  scanner.list("(", ")", [&] { elements.push_back(read_nested_shape(scanner, depth + 1)); });
  return Shape::tuple(std::move(elements));
}

}  // namespace

bool next_is_shape(Scanner scanner) {
  return scanner.next_is("(") || (scanner.accept(peek_type_name(scanner)) && scanner.next_is("["));
}

Shape read_shape(Scanner& scanner) { return read_nested_shape(scanner, 0); }

std::string shape_text(const Shape& shape) {
  if (shape.is_tuple()) return "(" + join(shape.elements(), ", ", shape_text) + ")";
  const Layout& layout = shape.layout();
  if (layout.is_row_major() && layout.annotations.empty()) return to_string(shape);
  return fmt::format("{}{{{}{}{}}}", shape, join(layout.minor_to_major, ","),
                     layout.annotations.empty() ? "" : ":", layout.annotations);
}

}  // namespace ulpine
