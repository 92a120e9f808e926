// Moves chosen instructions into fusions.
#pragma once

#include <string>
#include <vector>

#include "ulpine/hlo/module.h"

namespace ulpine {

struct Cluster {
  Instructions members;  // In an order in which they can run. Clusters may share members.
  Instructions results;  // The members that something outside reads. No two clusters share one.
  const Instruction* place = nullptr;  // The fusion goes where this is now.
  std::string kind;
  Annotations annotations;
};

// Whether the operand at `position` is an array that `op` returns with some elements changed.
bool updates_operand(const Instruction& op, int64_t position);

// Makes a fusion of each cluster, and removes the members that nothing needs any longer. An operand
// that a member updates gets a parameter to itself.
void outline(Computation& computation, const std::vector<Cluster>& clusters);

}  // namespace ulpine
