// Says where values live, in HLO's terms, whether the program used those or Shardy's.
//
// A constraint becomes a custom-call to Sharding. A shard_map becomes a call on local shapes,
// between custom-calls to SPMDFullToShardShape and SPMDShardToFullShape.
#pragma once

#include <functional>
#include <optional>

#include "ulpine/hlo/builder.h"
#include "ulpine/stablehlo/bytecode.h"
#include "ulpine/stablehlo/shardy.h"

namespace ulpine::stablehlo {

class Annotator {
 public:
  // `op` is an sdy.mesh.
  void add_mesh(const Operation& op);

  // Copies the sharding and the frontend attributes that a dictionary holds.
  void annotate(const std::optional<Attribute>& dictionary, Annotations& annotations) const;

  // Any Shardy op with one operand and one result.
  Instruction* translate_constraint(Builder& builder, const Operation& op,
                                    Instruction* value) const;

  // Returns the results. `make_body` is given the shapes of the local operands.
  Instructions translate_manual(
      Builder& builder, const Operation& op, const Instructions& operands,
      const std::function<Computation*(const std::vector<Shape>&)>& make_body);

 private:
  Meshes meshes_;
  AxisNames manual_axes_;  // Those of every shard_map that is being translated.
};

}  // namespace ulpine::stablehlo
