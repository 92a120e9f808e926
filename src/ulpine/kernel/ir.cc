#include "ulpine/kernel/ir.h"

#include <bit>

namespace ulpine::kernel {
namespace {

struct ScalarRow {
  std::string_view name;
  int bits;
};

// In the order of Scalar.
constexpr auto kScalarRows = std::to_array<ScalarRow>({{"none", 0},
                                                       {"bool", 1},
                                                       {"i8", 8},
                                                       {"i16", 16},
                                                       {"i32", 32},
                                                       {"i64", 64},
                                                       {"u8", 8},
                                                       {"u16", 16},
                                                       {"u32", 32},
                                                       {"u64", 64},
                                                       {"f16", 16},
                                                       {"f32", 32},
                                                       {"f64", 64},
                                                       {"ptr", 64}});
static_assert(kScalarRows.size() == static_cast<size_t>(Scalar::pointer) + 1);

// In the order of Opcode.
constexpr auto kOpcodeNames = std::to_array<std::string_view>(
    {"constant",  "buffer",  "begin",  "end",        "scratch",  "table",     "add",
     "sub",       "mul",     "div",    "rem",        "min",      "max",       "and",
     "or",        "xor",     "shl",    "shr",        "neg",      "abs",       "sqrt",
     "floor",     "ceil",    "trunc",  "round_even", "fma",      "scale",     "count_leading_zeros",
     "popcount",  "eq",      "ne",     "lt",         "le",       "select",    "cast",
     "dot_words", "bitcast", "splat",  "shuffle",    "lookup",   "any",       "offset",
     "load",      "store",   "gather", "scatter",    "prefetch", "invoke",    "variable",
     "read",      "write",   "loop",   "repeat",     "branch",   "otherwise", "exit_if",
     "close",     "call"});
static_assert(kOpcodeNames.size() == static_cast<size_t>(Opcode::call) + 1);

}  // namespace

int bits_of(Scalar scalar) { return kScalarRows[static_cast<size_t>(scalar)].bits; }
bool is_float(Scalar scalar) { return scalar >= Scalar::f16 && scalar <= Scalar::f64; }
bool is_signed(Scalar scalar) { return scalar >= Scalar::i8 && scalar <= Scalar::i64; }

Scalar integer_scalar(int bits, bool is_signed) {
  const int first = static_cast<int>(is_signed ? Scalar::i8 : Scalar::u8);
  return static_cast<Scalar>(first + std::countr_zero(static_cast<unsigned>(bits / 8)));
}

bool opens_region(Opcode opcode) {
  return opcode == Opcode::loop || opcode == Opcode::repeat || opcode == Opcode::branch;
}

std::string_view to_string(Scalar scalar) { return kScalarRows[static_cast<size_t>(scalar)].name; }
std::string_view to_string(Opcode opcode) { return kOpcodeNames[static_cast<size_t>(opcode)]; }

std::string to_string(Type type) {
  return type.lanes == 1 ? std::string(to_string(type.scalar))
                         : fmt::format("{}x{}", type.scalar, type.lanes);
}

std::string to_string(const Kernel& kernel) {
  std::string text;
  size_t depth = 0;
  for (size_t id = 0; id < kernel.nodes.size(); ++id) {
    const Node& node = kernel.nodes[id];
    if (node.opcode == Opcode::close || node.opcode == Opcode::otherwise) --depth;
    text.append(2 * depth, ' ');
    if (node.type.scalar != Scalar::none) text += fmt::format("%{} = {} ", id, node.type);
    text += to_string(node.opcode);
    for (const NodeId operand : node.operands) {
      if (operand != kNoNode) text += fmt::format(" %{}", operand);
    }
    if (node.opcode == Opcode::call) {
      text += " " + node.function_name();
    } else {
      for (const uint64_t word : node.data) text += fmt::format(" {:#x}", word);
    }
    text += '\n';
    if (opens_region(node.opcode) || node.opcode == Opcode::otherwise) ++depth;
  }
  return text;
}

}  // namespace ulpine::kernel
