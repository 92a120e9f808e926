// HLO on single elements: one elementwise instruction, or a whole scalar computation.
#pragma once

#include <span>
#include <vector>

#include "ulpine/hlo/module.h"
#include "ulpine/kernel/codec.h"

namespace ulpine::kernel {

// An element of some type in both its forms, of which a kernel keeps those that it uses. Moving the
// code keeps a NaN's payload, and saves decoding what is only copied.
struct Element {
  Value value;  // Of value_scalar(type).
  Value code;   // In unsigned lanes of any width that holds it, with anything above.
};

Element element_from_code(ElementType type, Value code);
// `type` must hold the value.
Element element_from_value(ElementType type, Value value);
Element constant_element(Builder& builder, const Literal& scalar);
Element select(Value condition, const Element& if_true, const Element& if_false);

// Applies an elementwise instruction or a bitcast-convert. `known` describes what a convert reads.
Element apply_instruction(const Instruction& op, std::span<const Element> operands,
                          Known known = {});

// The leaves of the result of a reducer or comparator, from the values of its parameters.
std::vector<Value> apply_computation(const Computation& computation,
                                     std::span<const Value> arguments);

}  // namespace ulpine::kernel
