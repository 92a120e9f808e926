// The errors that ulpine throws. Each public boundary translates them once.
#pragma once

#include <fmt/core.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

namespace ulpine {

// A place in a text. Lines and columns count from 1; line 0 means unknown.
struct Location {
  std::shared_ptr<const std::string> file;
  int line = 0;
  int column = 0;
};

// The base of every error. The message starts with "file:line:column: " where that is known.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(describe({}, format, fmt::make_format_args(args...))) {}

  template <typename... Args>
  Error(const Location& where, fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(describe(where, format, fmt::make_format_args(args...))) {}

 private:
  static std::string describe(const Location& where, fmt::string_view format,
                              fmt::format_args args);
};

// The caller's program, file or argument is wrong.
class InvalidInput : public Error {
 public:
  using Error::Error;
};

// The input is valid, but ulpine cannot do what it asks.
class Unsupported : public Error {
 public:
  using Error::Error;
};

// The system refused something: memory, a file, a library.
class SystemError : public Error {
 public:
  using Error::Error;
};

// A fault in ulpine itself.
class InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace ulpine
