// What an audit found, and the three ways to show it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ulpine/array/shape.h"
#include "ulpine/types/block_format.h"

namespace ulpine::audit {

enum class Fault : uint8_t { overflow, new_nan, underflow, lost_update };
std::string_view to_string(Fault fault);

// A histogram has a bin for each exponent field of f32. Bin 0 holds zeros alone, bin 1 subnormals
// too, and the last what is not finite.
inline constexpr int kExponentBins = 256, kExponentBias = 127;

// One op, over every time that it ran. Errors are relative, in the Euclidean norm.
struct OpReport {
  int64_t position = 0;  // Among the audited ops, in the program's order.
  std::string op, scope, file;
  int line = 0;
  bool backward = false;  // Whether it is part of a gradient.
  Shape shape;
  BlockFormat format;

  int64_t count = 0;  // Of elements computed.
  // Of the finite values in the program's own types. NaN if there were none.
  double min = 0, max = 0, min_magnitude = 0;
  std::vector<int64_t> exponents;  // Of the same values, sampled if there are many.

  int64_t overflows = 0, underflows = 0;  // Of its operands and results.
  int64_t new_nans = 0;
  int64_t updates = 0, lost_updates = 0;  // Additions to a weight, and those that left it alone.
  double own_error = 0;                   // Against its own types, on the same operands.
  double total_error = 0;                 // Against the whole program in its own types.
  std::optional<Fault> fault;

  std::string place() const;        // "model.py:12", without the folder.
  std::string explanation() const;  // Of its fault.
};

struct ResultReport {
  int64_t index = 0;  // Among the program's results, of which only floats are listed.
  Shape shape;
  double error = 0;
};

struct Report {
  std::string program, policy;
  // Those with faults come first, in the order in which they broke. The others keep their order.
  std::vector<OpReport> ops;
  std::vector<ResultReport> results;

  int64_t fault_count() const;
  double result_error() const;  // The largest.
  std::string verdict() const;  // One sentence.
};

inline constexpr int64_t kUsualTableRows = 15;

// For a terminal. If the ops do not all fit, it has the faults and then the largest own errors.
std::string to_table(const Report& report, int64_t max_rows = kUsualTableRows);
std::string to_json(const Report& report);
// An element with its own styles, no scripts and no links, to put in a notebook or a page.
std::string to_html_element(const Report& report);
std::string to_html(const Report& report);

// Wording that the table and the page share.
std::string error_text(double error);
std::string range_text(const OpReport& op);

}  // namespace ulpine::audit
