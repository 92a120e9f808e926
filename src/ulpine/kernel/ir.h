// The kernel IR: structured loops over explicit vectors of machine scalars, for any target.
//
// It knows no narrow format. Every op means exactly what its comment says; a back end neither
// contracts nor reassociates.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ulpine/support/format.h"

namespace ulpine::kernel {

// f16 is only for `cast` to and from f32, `bitcast`, and memory, on machines that convert it.
enum class Scalar : uint8_t {
  none,
  boolean,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  f16,
  f32,
  f64,
  pointer
};

int bits_of(Scalar scalar);
bool is_float(Scalar scalar);
bool is_signed(Scalar scalar);  // Of integers.
Scalar integer_scalar(int bits, bool is_signed);

struct Type {
  Scalar scalar = Scalar::none;
  int lanes = 1;  // A power of two. One lane is a plain scalar.

  friend bool operator==(const Type&, const Type&) = default;
};

// Operands are a, b and c. Those of a lane-wise op all have its lane count. `data` is Node::data.
enum class Opcode : uint8_t {
  // Sources.
  constant,  // data: the bits of each lane, or one entry for all lanes.
  buffer,    // The pointer buffers[data[0]].
  begin,     // The first unit of work of this call: an i64.
  end,       // One past the last.
  scratch,   // A pointer to this thread's scratch memory, plus data[0] bytes.
  table,     // A pointer to read-only memory that holds `data`, aligned to 64 bytes.

  // Lane-wise arithmetic. Integers wrap. Signedness comes from the operands' type.
  add,
  sub,
  mul,
  div,
  rem,  // Integers: toward zero; undefined for a zero divisor or overflow. rem is theirs only.
  min,
  max,  // a < b ? a : b and a > b ? a : b, so with a NaN or two zeros they give b.
  bit_and,
  bit_or,
  bit_xor,  // Integers and booleans.
  shl,
  shr,  // Undefined unless 0 <= b < width.
  neg,
  abs,
  sqrt,
  floor,
  ceil,
  trunc,
  round_even,
  fma,    // a * b + c, rounded once.
  scale,  // a * 2^b for a whole float b, rounded once. Only on machines that scale floats.
  count_leading_zeros,
  popcount,
  eq,
  ne,
  lt,
  le,      // Give booleans. With a NaN, only ne is true.
  select,  // a ? b : c. `a` may also be one boolean for all lanes.
  // Converts each lane's value. To a float it rounds to nearest-even. Integers extend or wrap.
  // Float
  // to integer truncates, and out of range gives any value. From boolean it gives 0 or 1.
  cast,
  // c plus the products of the lanes of a and b within each 32-bit word. They are both i16, for an
  // i32
  // c. Where the Machine says so they may be u8 and i8, or for an f32 c the u16 codes of bf16
  // values;
  // those are added as by two FMAs, the upper pair first, except that subnormals count as zero.
  dot_words,

  // Across lanes.
  bitcast,  // The same bits as another type, lane 0 lowest. A boolean is one bit.
  splat,    // The scalar a in every lane.
  shuffle,  // Lane i is lane data[i] of a followed by b, which may be absent.
  lookup,   // Lane i is lane (b[i] mod the lanes of a) of a. b's lanes are as wide as a's.
  any,      // Whether some lane of the booleans a is true.

  // Memory. Nothing needs alignment. Only the first data[0] lanes touch memory; the others read 0.
  offset,    // The pointer a plus b bytes, an i64.
  load,      // From the pointer a.
  store,     // b to the pointer a.
  gather,    // Lane i from element b[i] of the array at a. b holds i32 or i64.
  scatter,   // c[i] to element b[i] of the array at a, in lane order.
  prefetch,  // The line at a, which may be any address.
  invoke,    // Calls the `bool (*)(void*)` that is stored at a, on a. For CPUs only.

  // Variables.
  variable,  // Declares one of this node's type.
  read,      // The variable a.
  write,     // b to the variable a.

  // Control. Each of the first three opens a region that a `close` ends. A value can be used only
  // in its own region and those inside it.
  loop,       // For the i64 values a, a + 1, ... below b. This node is the counter.
  repeat,     // Until an `exit_if`.
  branch,     // If the boolean a is true. data[0] is a Likelihood.
  otherwise,  // Within a branch: starts the region that runs if a is false.
  exit_if,    // Leaves the `repeat` whose region it is directly in, if the boolean a is true.
  close,

  // Calls the C maths function named by `data`, such as "fmod", on each lane of a and b, which may
  // be absent. It has no effect but its result.
  call,
};

bool opens_region(Opcode opcode);

enum class Likelihood : uint8_t { unknown, likely, rare };

using NodeId = int32_t;
inline constexpr NodeId kNoNode = -1;

struct Node {
  Opcode opcode = Opcode::constant;
  Type type;                                                     // Of its result.
  std::array<NodeId, 3> operands = {kNoNode, kNoNode, kNoNode};  // Positions of earlier nodes.
  std::vector<uint64_t> data;

  // For `call`, which holds one character in each entry of `data`.
  std::string function_name() const { return {data.begin(), data.end()}; }

  friend bool operator==(const Node&, const Node&) = default;
};

// The body of a function of the type `Function`. A kernel's work is cut into units that may run in
// any order and on any thread; one call does the units from `begin` up to `end`.
struct Kernel {
  using Function = void (*)(void* const* buffers, int64_t begin, int64_t end, void* scratch);

  std::vector<Node> nodes;    // In the order in which they run.
  int64_t scratch_bytes = 0;  // Each thread's, aligned to 64 bytes.
};

std::string_view to_string(Scalar scalar);
std::string_view to_string(Opcode opcode);
std::string to_string(Type type);
std::string to_string(const Kernel& kernel);

}  // namespace ulpine::kernel
