// A probe: the HLO that reduces what one op did to a few numbers, and the reading of them.
//
// It is ordinary HLO, so it fuses with the op and no value outlives its last use.
#pragma once

#include <map>

#include "ulpine/audit/report.h"
#include "ulpine/passes/apply_formats.h"

namespace ulpine::audit {

// The operands and results of one run of an op.
struct Observation {
  Expr own;                    // The result in the program as it was written.
  Expr ideal;                  // The result in the op's own types, on `operands`.
  Expr low;                    // The result in the format, on `operands`.
  std::vector<Expr> operands;  // As the program in the format gives them.
  Dims weights;                // The operands that the op updates, if it is a sum.
};

// What a probe has gathered, as instructions.
struct Record {
  Instruction* figures = nullptr;
  Instruction* exponents = nullptr;
};

// The combiners that the probes of one module share, by what they compute.
using Combiners = std::map<std::string, Computation*>;

Record empty_record(Builder& b);

// Adds to `record`, which is null at first. `clock` is an f64 that counts turns of loops.
Record observe(const Record& record, const Instruction& op, const FormattedOp& formatted,
               const Observation& seen, Expr clock, Combiners& combiners);

// An f64[2] from which read_error() tells how far `low` is from `own`.
Instruction* measure_error(Expr own, Expr low, Combiners& combiners);
double read_error(const Literal& measured);

// Fills in what was measured and judges it. Returns the clock when the fault, if any, first showed.
double read_record(const Literal& figures, const Literal& exponents, OpReport& op);

}  // namespace ulpine::audit
