// A target: the table of (op, type) pairs that some hardware runs natively.
//
// docs/targets.md describes the text of a table and the built-in ones.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ulpine/hlo/opcode.h"
#include "ulpine/types/element_type.h"

namespace ulpine {

enum class Support : uint8_t { native, widened, refused };
std::string_view to_string(Support support);

struct Verdict {
  Support support = Support::native;
  bool assumed = false;  // The sources of the table are silent on this entry.

  friend bool operator==(const Verdict&, const Verdict&) = default;
};

class Target {
 public:
  // Throws InvalidInput with the file, line and column of a fault.
  static Target parse(std::string_view table, std::string_view file_name = "<target>");

  const std::string& name() const { return name_; }

  // For `type` at operand number `position`, or as a result if that is negative.
  Verdict lookup(Op op, ElementType type, int64_t position = -1) const;
  Verdict lookup_convert(ElementType from, ElementType to) const;

 private:
  friend class TargetParser;

  struct TypeSet {
    std::vector<ElementType> listed;
    bool all = false;
    // Those other than f32 and f64, and other than s8 to u64.
    bool narrow_floats = false, narrow_integers = false;

    bool contains(ElementType type) const;
  };
  struct Rule {
    Verdict verdict;
    TypeSet types;
    std::optional<TypeSet> sources;  // Of a convert, whose results `types` then holds.
    std::optional<int64_t> position;
  };

  std::string name_;
  std::vector<std::vector<Rule>> rules_;  // By op. The last rule that matches decides.
};

// cpu, tpu-v4, tpu-v5e, tpu-v5p, tpu-v6e and tpu-v7.
std::vector<std::string_view> builtin_target_names();
// Throws InvalidInput, listing the names, if there is no such target.
const Target& builtin_target(std::string_view name);
// A built-in target, or else the table in the file at this path.
Target load_target(const std::string& name_or_path);

}  // namespace ulpine
