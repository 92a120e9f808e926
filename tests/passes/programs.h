// Short ways to write and inspect the programs that passes are tested on.
#pragma once

#include <gmock/gmock.h>

#include "support/check.h"
#include "ulpine/hlo/verifier.h"

namespace ulpine::test {

// An entry computation with this body, after `others` and some common combiners. Every `$` in them
// stands for `type`.
inline std::unique_ptr<Module> program(const std::string& body, ElementType type = F32,
                                       const std::string& others = "") {
  const std::string both = " { a = $[] parameter(0)  b = $[] parameter(1)  ROOT r = ";
  std::string text = "HloModule test\n";
  text += "sum" + both + "$[] add(a, b) }\n";
  text += "product" + both + "$[] multiply(a, b) }\n";
  text += "larger" + both + "$[] maximum(a, b) }\n";
  text += "below" + both + "pred[] compare(a, b), direction=LT }\n";
  text += "at_least" + both + "pred[] compare(a, b), direction=GE }\n";
  text += "overwrite { a = $[] parameter(0)  ROOT b = $[] parameter(1) }\n";
  text += others + "\nENTRY main {\n" + body + "\n}";
  for (size_t at = 0; (at = text.find('$', at)) != text.npos;) text.replace(at, 1, to_string(type));
  return parse_hlo(text);
}

// The ops of a computation in order, without its parameters: "convert:f32 add:f32".
inline std::string outline(const Computation& computation) {
  std::string text;
  for (const Instruction* op : computation.instructions()) {
    if (op->is(Op::parameter)) continue;
    text += fmt::format("{}{}", text.empty() ? "" : " ", op->op);
    if (op->shape.is_array()) text += ":" + to_string(op->type());
  }
  return text;
}

// A copy of `module` after `pass`, verified.
template <typename Pass>
std::unique_ptr<Module> after(const Module& module, Pass pass) {
  std::unique_ptr<Module> result = module.clone();
  pass(*result);
  verify(*result);
  return result;
}

template <typename Exception>
auto throws(const std::string& part_of_message) {
  return testing::ThrowsMessage<Exception>(testing::HasSubstr(part_of_message));
}

}  // namespace ulpine::test
