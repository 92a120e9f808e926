// Which format each op of a program should run in.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ulpine/hlo/opcode.h"
#include "ulpine/types/block_format.h"

namespace ulpine {

// As users spell it. A rule holds where all of its conditions do, and an empty one always does.
struct FormatRule {
  std::string scope;   // A named scope or a jitted function, or a path of them: "layer3/norm".
  std::string op;      // An HLO opcode.
  std::string type;    // A float type.
  std::string format;  // Any format, or empty for the program's own types.
};

class FormatPolicy {
 public:
  // Throws InvalidInput if a rule names an op, type or format that does not exist.
  explicit FormatPolicy(const std::vector<FormatRule>& rules);
  static FormatPolicy parse(std::string_view text);

  // The format that replaces `type` in an op, if any. The rule with the innermost scope decides,
  // then one that names the op, then one that names the type.
  std::optional<BlockFormat> format_for(std::string_view scope, Op op, ElementType type) const;

  std::string text() const;         // What parse() reads.
  std::string description() const;  // "bf16; mxfp4 for dot; f32 under norm".

 private:
  struct Rule {
    FormatRule spelling;
    std::optional<Op> op;
    std::optional<ElementType> type;
    std::optional<BlockFormat> format;
  };

  std::vector<Rule> rules_;
};

}  // namespace ulpine
