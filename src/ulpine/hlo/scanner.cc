#include "ulpine/hlo/scanner.h"

#include <charconv>

namespace ulpine {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
// The characters that are escaped by name, and those names.
constexpr std::string_view kEscaped = "\"\\'\n\r\t\a\b\f\v", kEscapeNames = "\"\\'nrtabfv";

bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

bool is_word_character(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '.' ||
         c == '_' || c == '-' || c == '+';
}

// Takes what follows a backslash from the front of `text`, which is not empty.
char take_escape(std::string_view& text) {
  const bool is_hex = text[0] == 'x';
  const std::string_view digits = is_hex ? text.substr(1, 2) : text.substr(0, 3);
  unsigned code = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), code, is_hex ? 16 : 8);
  if (error == std::errc{}) {
    text.remove_prefix(end - text.begin());
    return static_cast<char>(code);
  }
  const char name = text[0];
  text.remove_prefix(1);
  const size_t known = kEscapeNames.find(name);
  return known == std::string_view::npos ? name : kEscaped[known];
}

}  // namespace

Scanner::Scanner(std::string_view text, std::string_view file_name)
    : text_(text.starts_with(kByteOrderMark) ? text.substr(kByteOrderMark.size()) : text),
      location_{std::make_shared<const std::string>(file_name), 1, 1} {}

void Scanner::skip_blanks() {
  while (position_ < text_.size()) {
    if (is_blank(text_[position_])) {
      ++position_;
    } else if (adjacent().starts_with("//")) {
      position_ = std::min(text_.find('\n', position_), text_.size());
    } else if (adjacent().starts_with("/*")) {
      // A comment with no end stays, to be reported by whatever is expected here.
      const size_t end = text_.find("*/", position_ + 2);
      if (end == std::string_view::npos) return;
      position_ = end + 2;
    } else {
      return;
    }
  }
}

Location Scanner::location() {
  skip_blanks();
  const std::string_view passed = text_.substr(located_, position_ - located_);
  const size_t last_break = passed.rfind('\n');
  location_.line += static_cast<int>(std::ranges::count(passed, '\n'));
  location_.column =
      static_cast<int>(last_break == std::string_view::npos ? location_.column + passed.size()
                                                            : passed.size() - last_break);
  located_ = position_;
  return location_;
}

std::string_view Scanner::rest() {
  skip_blanks();
  return adjacent();
}

bool Scanner::accept(std::string_view symbol) {
  if (!next_is(symbol)) return false;
  position_ += symbol.size();
  return true;
}

void Scanner::expect(std::string_view symbol) {
  if (!accept(symbol)) fail_expecting(fmt::format("'{}'", symbol));
}

std::string_view Scanner::peek_word() {
  const std::string_view text = rest();
  return {text.begin(), std::ranges::find_if_not(text, is_word_character)};
}

bool Scanner::accept_word(std::string_view word) { return peek_word() == word && accept(word); }

std::string_view Scanner::word(std::string_view what) {
  const std::string_view result = peek_word();
  if (result.empty()) fail_expecting(what);
  position_ += result.size();
  return result;
}

std::string_view Scanner::name() {
  accept("%");
  return word("a name");
}

int64_t Scanner::integer() {
  const std::string_view text = rest();
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{}) {
    fail_expecting(error == std::errc::result_out_of_range ? "an integer of at most 64 bits"
                                                           : "an integer");
  }
  position_ += end - text.begin();
  return value;
}

Dims Scanner::integers(std::string_view open, std::string_view close) {
  Dims values;
  list(open, close, [&] { values.push_back(integer()); });
  return values;
}

size_t Scanner::end_of_string(size_t opening_quote) {
  for (size_t i = opening_quote + 1; i < text_.size(); i += text_[i] == '\\' ? 2 : 1) {
    if (text_[i] == '"') return i + 1;
  }
  position_ = opening_quote;
  throw InvalidInput(location(), "this string is never closed");
}

std::string Scanner::quoted() {
  if (!next_is("\"")) fail_expecting("a string");
  const size_t end = end_of_string(position_);
  std::string_view escaped = text_.substr(position_ + 1, end - position_ - 2);
  position_ = end;
  std::string result;
  while (!escaped.empty()) {
    const char c = escaped[0];
    escaped.remove_prefix(1);
    result += c == '\\' ? take_escape(escaped) : c;
  }
  return result;
}

std::string_view Scanner::raw_value() {
  skip_blanks();
  size_t end = position_;
  int64_t depth = 0;
  while (end < text_.size()) {
    const char c = text_[end];
    const bool opens = c == '{' || c == '(' || c == '[', closes = c == '}' || c == ')' || c == ']';
    if (depth == 0 && (closes || c == ',' || c == '/' || is_blank(c))) break;
    depth += static_cast<int>(opens) - static_cast<int>(closes);
    end = c == '"' ? end_of_string(end) : end + 1;
  }
  if (depth > 0) throw InvalidInput(location(), "a bracket in this value is never closed");
  if (end == position_) fail_expecting("a value");
  const size_t begin = std::exchange(position_, end);
  return text_.substr(begin, end - begin);
}

void Scanner::fail_expecting(std::string_view what) {
  constexpr size_t shown = 40;
  std::string found = "the end of the text";
  if (next_is("/*")) {
    found = "a comment that is never closed";
  } else if (!at_end()) {
    const std::string text =
        quote(rest().substr(0, std::clamp<size_t>(peek_word().size(), 1, shown)));
    found = fmt::format("'{}'", text.substr(1, text.size() - 2));
  }
  throw InvalidInput(location(), "expected {}, found {}", what, found);
}

std::string quote(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (const size_t known = kEscaped.find(c); known != std::string_view::npos) {
      result += {'\\', kEscapeNames[known]};
    } else if (c >= ' ' && c <= '~') {
      result += c;
    } else {
      result += fmt::format("\\{:03o}", static_cast<unsigned>(static_cast<unsigned char>(c)));
    }
  }
  return result + '"';
}

}  // namespace ulpine
