// The HLO IR: a module of computations, each a list of instructions.
//
// A computation's list is always in an order in which it can run, and instructions do not know
// their users. Passes sweep the list once (see rewrite.h), so they take linear time.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ulpine/array/shape.h"
#include "ulpine/hlo/attributes.h"
#include "ulpine/hlo/opcode.h"
#include "ulpine/support/error.h"

namespace ulpine {

class Computation;
class Module;

// Attributes that are kept as the text after "name=": metadata, sharding, backend_config,
// frontend_attributes and the like.
class Annotations {
 public:
  const std::string* find(std::string_view name) const;
  void set(std::string_view name, std::string text);
  void erase(std::string_view name);
  const std::vector<std::pair<std::string, std::string>>& entries() const { return entries_; }

 private:
  std::vector<std::pair<std::string, std::string>> entries_;
};

struct Instruction {
  Op op = Op::parameter;
  Shape shape;
  std::vector<Instruction*> operands;
  Attributes attributes;
  // while: condition, body. conditional: its branches, true before false. select-and-scatter:
  // select, scatter.
  std::vector<Computation*> called;
  std::vector<Instruction*> control_predecessors;
  Annotations annotations;
  std::string name;  // May be empty or repeated; the printer makes names unique.
  Location location;
  int id = -1;  // The position in its computation, for side tables.

  bool is(Op other) const { return op == other; }
  ElementType type() const { return shape.type(); }
  Instruction* operand(int64_t i) const { return operands[i]; }

  template <typename Attrs>
  const Attrs& attrs() const {
    return std::get<Attrs>(attributes);
  }
  int64_t index() const { return attrs<IndexAttrs>().index; }
  const Dims& dims() const { return attrs<DimsAttrs>().dims; }
  const Literal& literal() const { return attrs<ConstantAttrs>().literal; }

  // Whether it must run even if nothing uses its result. Looks inside called computations.
  bool has_side_effect() const;
};

using Instructions = std::vector<Instruction*>;

class Computation {
 public:
  Computation(Module& module, std::string name) : name(std::move(name)), module_(&module) {}

  Module& module() const { return *module_; }
  const Instructions& instructions() const { return instructions_; }
  int64_t size() const { return std::ssize(instructions_); }
  const Instructions& parameters() const { return parameters_; }  // By number.

  // Adds an instruction at the end, unchecked. Builder is the checked way.
  Instruction* append(Instruction instruction);
  // Keeps only `order`, in that order, and frees the rest. It must hold the parameters and root.
  void reorder(Instructions order);

  std::string name;
  Instruction* root = nullptr;

 private:
  Module* module_;
  std::vector<std::unique_ptr<Instruction>> owned_;
  Instructions instructions_;
  Instructions parameters_;
};

// Computations point at their module, so it stays where it is made.
class Module {
 public:
  Module() = default;
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  Computation* add_computation(std::string name);
  // Copies `source`, of any module, into this one. What it calls is copied only if it is foreign.
  Computation* add_copy(const Computation& source);
  // Those that the entry reaches, each after all that it calls. The entry is last.
  std::vector<Computation*> computations() const;
  void remove_unreachable_computations();
  std::unique_ptr<Module> clone() const;

  std::string name;
  Computation* entry = nullptr;
  Annotations annotations;  // The header's: input_output_alias, num_partitions and the like.

 private:
  std::vector<std::unique_ptr<Computation>> computations_;
};

}  // namespace ulpine
