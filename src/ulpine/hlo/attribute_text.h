// How each op's attributes are spelled in text. One description serves the parser and the printer.
#pragma once

#include <array>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "ulpine/hlo/module.h"
#include "ulpine/hlo/scan.h"
#include "ulpine/hlo/scanner.h"

namespace ulpine {

// One "name=value", bound to the place where the value is kept.
struct Field {
  std::string_view name;
  bool required = false;
  std::function<void(Scanner&)> read;
  std::function<std::string()> write;  // Empty text means that the field is left out.
};

// The fields point into their argument. An instruction must have its opcode, operands and the
// right kind of attributes.
std::vector<Field> fields_of(Instruction& op);
std::vector<Field> fields_of(ScanAttrs& attrs);

// The attributes that name an op's called computations: one each, or one for a list of them all.
struct CalleeNames {
  std::vector<std::string_view> each;
  std::string_view all;
};
CalleeNames callee_names(const Instruction& op);

// Whether an attribute that is no field is kept as text. Any other is taken for a misspelling,
// since ignoring it could change a result.
bool is_annotation(Op op, std::string_view name);

// The tables after a module's header. Each is kept whole, as an annotation of the module.
inline constexpr std::array<std::string_view, 4> kStackFrameTables = {
    "FileNames", "FunctionNames", "FileLocations", "StackFrames"};

}  // namespace ulpine
