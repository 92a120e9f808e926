// Reads the words, numbers and brackets of HLO text, or of one of its annotations.
#pragma once

#include <string>
#include <string_view>

#include "ulpine/support/error.h"
#include "ulpine/support/integers.h"

namespace ulpine {

// Every method first passes over white space and comments. One that does not find what it must
// throws InvalidInput with the line and column. To look ahead, read from a copy.
class Scanner {
 public:
  // `text` must outlive the scanner and the views that it returns.
  Scanner(std::string_view text, std::string_view file_name);

  Location location();
  std::string_view rest();
  bool at_end() { return rest().empty(); }
  // What follows the last thing read, white space included.
  std::string_view adjacent() const { return text_.substr(position_); }

  bool next_is(std::string_view symbol) { return rest().starts_with(symbol); }
  bool accept(std::string_view symbol);
  void expect(std::string_view symbol);

  // A word is letters, digits and any of "_.-+", so a number is one too.
  std::string_view peek_word();  // Empty if none follows.
  bool accept_word(std::string_view word);
  std::string_view word(std::string_view what);
  std::string_view name();  // A word, after an optional '%'.

  int64_t integer();
  Dims integers(std::string_view open = "{", std::string_view close = "}");
  std::string quoted();  // Without its quotes and escapes.
  // An attribute's value as written: up to a comma or space that no bracket or string holds.
  std::string_view raw_value();

  // Calls `read_item` for each item of a list that commas divide.
  template <typename ReadItem>
  void list(std::string_view open, std::string_view close, ReadItem read_item) {
    expect(open);
    if (accept(close)) return;
    for (read_item(); !accept(close); read_item()) {
      if (!accept(",")) fail_expecting(fmt::format("',' or '{}'", close));
    }
  }

  [[noreturn]] void fail_expecting(std::string_view what);

 private:
  void skip_blanks();
  size_t end_of_string(size_t opening_quote);

  std::string_view text_;
  size_t position_ = 0;
  // Lines are counted on demand, from where they were last asked for.
  Location location_;
  size_t located_ = 0;
};

// `text` as a string in HLO text. The inverse of Scanner::quoted.
std::string quote(std::string_view text);

}  // namespace ulpine
